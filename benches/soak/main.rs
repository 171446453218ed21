//! Mixed load on three nodes, PostgreSQL and etcd, under random faults, with every ID checked.
//!
//! `cargo bench --bench soak --features services -- [--minutes N] [--seed N]`

mod documents;
mod mix;
mod report;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Parser;
use documents::Documents;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use report::Report;
use testkit::cluster::{Backend, Cluster, Fault, Load, Protocol};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Chooses the faults; random by default
    #[arg(long)]
    seed: Option<u64>,
    /// How many IDs to check at least; by default 1,000,000,000 for every 30 minutes
    #[arg(long)]
    ids: Option<u64>,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    if !std::env::args().any(|word| word == "--bench") {
        return ExitCode::SUCCESS;
    }
    let Options {
        minutes, seed, ids, ..
    } = Options::parse();
    let (seed, length) = (
        seed.unwrap_or_else(rand::random),
        Duration::from_mins(minutes.into()),
    );
    let goal = ids.unwrap_or(1_000_000_000 * u64::from(minutes) / 30);
    println!("{minutes} minutes, at least {goal} IDs, seed {seed}");

    let protocols = [Protocol::Http, Protocol::Cluster];
    let mut cluster = Cluster::serving(&protocols, Backend::Etcd, mix::CONFIG);
    let documents = Documents::default();
    let jobs = mix::prepare(&cluster, goal, length, &documents);
    let mut report = Report::new(&cluster, seed, goal);
    let load = cluster.load(&jobs);
    // A cluster that does not recover ends the run early, and the report is still wanted.
    let finished = catch_unwind(AssertUnwindSafe(|| {
        strike(&mut cluster, &load, &mut report, seed, length)
    }));
    if report.close(&cluster, load, &documents, finished.is_ok()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Faults for a few seconds, recovery, calm for a few seconds, and so on.
fn strike(cluster: &mut Cluster, load: &Load, report: &mut Report, seed: u64, length: Duration) {
    let (began, mut rng) = (Instant::now(), StdRng::seed_from_u64(seed));
    while began.elapsed() < length {
        for _ in 0..rng.random_range(4..=10) {
            sleep(Duration::from_secs(1));
            report.sample(cluster);
        }
        let faults = Fault::random(cluster, &mut rng);
        // Now and then for longer than a report lives.
        let seconds = if rng.random_ratio(1, 30) {
            35
        } else {
            rng.random_range(1..=6)
        };
        print!(
            "{:>5} s  {faults:?} for {seconds} s: ",
            began.elapsed().as_secs()
        );
        for &fault in &faults {
            cluster.begin(fault);
        }
        sleep(Duration::from_secs(seconds));
        for &fault in &faults {
            cluster.end(fault);
        }
        report.recovered(&faults, load.flows(), load);
    }
}
