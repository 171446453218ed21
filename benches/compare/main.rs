//! Measures idgen against Redis, Valkey and its own goals. `benches/run` installs what this needs.
//!
//! A missed goal is a result. Only a scenario that cannot run, or a wrong reply, fails the run.

mod catalog;
mod chart;
mod figure;
mod load;
mod machine;
mod options;
mod report;
mod results;
mod scenario;
mod server;
mod work;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use machine::Cores;
use options::Options;
use results::{Results, Verdict};
use scenario::Scenario;

/// What every scenario of a run shares.
pub struct Bench {
    options: Options,
    cores: Cores,
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs benchmarks too, but only `cargo bench` passes this flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let options = Options::parse_from(env::args().filter(|argument| argument != "--bench"));
    if let Some(address) = options.echo {
        return server::echo::serve(address);
    }
    if let Some(address) = options.bare_http {
        return server::bare_http::serve(address);
    }
    let mut groups = catalog::groups();
    for (group, scenarios) in &mut groups {
        scenarios.retain(|scenario| options.selects(&format!("{group}: {}", scenario.name)));
    }
    groups.retain(|(_, scenarios)| !scenarios.is_empty());
    ensure!(
        !groups.is_empty(),
        "no scenario matches; --list shows their names"
    );
    if options.list {
        for (group, scenarios) in groups {
            for scenario in scenarios {
                println!("{group}: {}", scenario.name);
            }
        }
        return Ok(());
    }
    machine::require_disk()?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    Bench {
        options,
        cores: Cores::take()?,
    }
    .run(groups)
}

impl Bench {
    fn run(&self, groups: Vec<(&str, Vec<Scenario>)>) -> Result<()> {
        self.print_conditions()?;
        let (mut verdicts, mut failures) = (Vec::new(), Vec::new());
        for (group, scenarios) in groups {
            let mut measured = Vec::new();
            for scenario in scenarios {
                let title = format!("{group}: {}", scenario.name);
                eprintln!("{title}");
                match Results::measure(self, scenario) {
                    Ok(results) => measured.push(results),
                    Err(error) => failures.push(format!("{title}: {error:#}")),
                }
            }
            report::print_group(group, &measured);
            verdicts.extend(measured.iter().flat_map(Results::verdicts));
        }
        let judged: Vec<_> = verdicts.iter().filter_map(Verdict::held).collect();
        println!(
            "\n{} of {} goals held.",
            judged.iter().filter(|held| **held).count(),
            judged.len()
        );
        if let Some(svg) = chart::draw(&verdicts) {
            let path = &self.options.chart;
            fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!("The chart is in {}", path.display());
        }
        ensure!(
            failures.is_empty(),
            "these scenarios failed:\n{}",
            failures.join("\n")
        );
        Ok(())
    }

    fn print_conditions(&self) -> Result<()> {
        let Options {
            idgen,
            redis,
            valkey,
            rounds,
            seconds,
            ..
        } = &self.options;
        println!(
            "{}, {} and {}",
            version(idgen)?,
            version(redis)?,
            version(valkey)?
        );
        println!("on {}.", machine::describe()?);
        println!(
            "The server has one core and the load another, for {rounds} rounds of {seconds} s.\n"
        );
        println!("{}", report::LEGEND);
        Ok(())
    }
}

fn version(program: &Path) -> Result<String> {
    let output = Command::new(program).arg("--version").output();
    let output =
        output.with_context(|| format!("cannot run {}; use benches/run", program.display()))?;
    let line = String::from_utf8_lossy(&output.stdout).replace("server v=", "");
    Ok(line
        .split_whitespace()
        .take(2)
        .collect::<Vec<_>>()
        .join(" "))
}
