//! Runs in which a seed decides everything: the setup, the requests and the faults.

mod database;
mod faults;
mod keys;
mod slots;
mod workload;

use std::panic::catch_unwind;

use faults::Saboteur;
use idgen::failover::Replication;
use idgen::model::{Options, Site};
use idgen::snowflake::OnRollback;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use crate::checker::History;
use crate::rig::{Backend, Cluster, Setup, ms, secs, simulate};

#[test]
fn every_seed_keeps_the_promises() {
    let variable = |name| {
        std::env::var(name)
            .ok()
            .map(|value| value.parse::<u64>().expect(name))
    };
    let (first, count) = (
        variable("SIM_FIRST_SEED").unwrap_or(0),
        variable("SIM_SEEDS").unwrap_or(500),
    );
    let log = || {
        tracing_subscriber::fmt()
            .without_time()
            .with_test_writer()
            .finish()
    };
    let _log = variable("SIM_LOG").map(|_| tracing::subscriber::set_default(log()));
    let (mut ids, mut keys) = (0, 0);
    for seed in first..first + count {
        let Ok(history) = catch_unwind(|| play(seed)) else {
            panic!(
                "seed {seed} failed; replay it with SIM_FIRST_SEED={seed} SIM_SEEDS=1 SIM_LOG=1"
            );
        };
        ids += history
            .replies
            .iter()
            .map(|reply| reply.ids.len())
            .sum::<usize>();
        keys += history.keys.answers.len();
    }
    println!("{count} seeds from {first}: {ids} IDs and {keys} answers to keys checked");
}

#[test]
fn a_seed_replays_identically() {
    for seed in 0..8 {
        let history = play(seed);
        assert!(history == play(seed), "seed {seed} took another course");
        assert!(history != play(seed + 8));
    }
}

fn play(seed: u64) -> History {
    let mut rng = SmallRng::seed_from_u64(seed);
    let machines = rng.random_range(2..=3);
    simulate(setup(&mut rng, machines), async |cluster| {
        let mut saboteur = Saboteur::new(cluster, machines, SmallRng::from_rng(&mut rng));
        if cluster.setup.has_cluster_port {
            slots::start_client(cluster);
        }
        tokio::select! {
            biased;
            () = saboteur.run() => {}
            () = keys::run(cluster, SmallRng::seed_from_u64(!seed)) => {}
            () = workload::run(cluster, &mut rng) => {}
        }
        saboteur.make_amends().await;
        service_resumes(cluster).await;
        if cluster.setup.has_cluster_port {
            slots::map_settles(cluster).await;
        }
        if !cluster.history.lock().keys.has_margin {
            cluster.audit();
        }
    })
}

fn setup(rng: &mut SmallRng, machines: usize) -> Setup {
    let backend = pick(
        rng,
        &[
            Backend::File,
            Backend::Database,
            Backend::Database,
            Backend::DatabaseAndEtcd,
        ],
    );
    let mut options = || Options {
        step: pick(rng, &[1, 3, 10, 50]),
        ..Options::default()
    };
    let mut setup = Setup::on(backend)
        .tag("plain", options())
        .tag(
            "altered",
            Options {
                start: 100,
                ..options()
            },
        )
        .tag(
            "strict",
            Options {
                strict: true,
                ..options()
            },
        )
        .tag(
            "capped",
            Options {
                max: 150,
                ..options()
            },
        );
    setup.seed = rng.random();
    setup.has_cluster_port = setup.seed.is_multiple_of(8);
    setup.node.segments.auto_create = false;
    if rng.random_ratio(1, 4) {
        setup.node.segments.max_tags = rng.random_range(1..5);
    }
    if rng.random_ratio(1, 5) {
        setup.node.segments.site = Site::new(rng.random_range(0..3), 3).unwrap();
    }
    if rng.random_ratio(1, 4) {
        setup.node.replication = Replication::Synchronous;
    }
    setup.node.snowflakes.on_rollback = pick(rng, &[OnRollback::Refuse, OnRollback::Switch]);

    // Long ticks and short sequences, so that two holders of one worker ID soon collide.
    let fields = pick(
        rng,
        &[
            "'worker:5', 'sequence:1'",
            "'worker:5', 'sequence:3'",
            "'sequence:2', 'worker:5'",
        ],
    );
    let tick = pick(rng, &["50ms", "250ms", "1s"]);
    let last_worker =
        (2 * machines as u64 + rng.random_range(0..2)) * setup.node.segments.site.stride() - 1;
    let layouts = workload::LAYOUTS.map(|name| {
        format!(
            "[{name}]\nfields = ['time:40', {fields}]\ntick = '{tick}'\nepoch = '2027-01-01T00:00:00Z'\n\
             workers = '0-{last_worker}'\nborrow = '{}'\n",
            pick(rng, &["0s", "0s", "4s"])
        )
    });
    setup.layouts(workload::LAYOUTS[0], &layouts.concat())
}

/// Ceilings and ticks that wrong clocks left in the future have to pass first.
async fn service_resumes(cluster: &Cluster) {
    let deadline = Instant::now() + secs(20 * 60);
    for process in cluster.processes() {
        for name in ["plain", "strict"] {
            process.take(name, 3).await.expect("tags are served again");
        }
        for layout in workload::LAYOUTS {
            while let Err(error) = process.snow(layout, 1).await {
                assert!(
                    Instant::now() < deadline,
                    "layout {layout} is not served again: {error}"
                );
                sleep(secs(2)).await;
            }
        }
    }
    let process = &cluster.processes()[0];
    while let Err(error) = process.raise("plain", cluster.row("plain").max_id).await {
        assert!(
            Instant::now() < deadline,
            "changes are not confirmed again: {error}"
        );
        sleep(secs(1)).await;
    }
    for process in cluster.processes() {
        process.incr("plain").await.unwrap();
    }
    // A node whose report has lapsed is bound only once it has polled the store again.
    sleep(ms(1100)).await;
    cluster.history.lock().excuse_nobody();
    for process in cluster.processes() {
        process.incr("plain").await.unwrap();
        // It may be used up, but what it does issue is held to every confirmed rule.
        let _ = process.incr("altered").await;
    }
}

fn pick<T: Clone>(rng: &mut SmallRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())].clone()
}
