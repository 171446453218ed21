//! Short stories, each about one promise or rule. The checker judges these runs too, so a story
//! that only provokes a duplicate needs no assertion to fail.

mod changes;
mod clocks;
mod connections;
mod creating;
mod damage;
mod doubt;
mod failover;
mod floods;
mod gapless;
mod giving_back;
mod outages;
mod pipelines;
mod sessions;
mod slots;
mod stopping;
mod tags;
mod transactions;
mod workers;

use std::time::Duration;

use idgen::model::{Format, Options, TagKind};
use idgen::segment::{Change, Step};
use idgen::snowflake::record::WorkerRecord;
use tokio::time::Instant;

use crate::rig::{Cluster, Process, Setup, field};

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, String>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.contains(words), "{error:?} does not say {words:?}");
}

/// Makes `tiny` the default layout: two IDs in each tick of 100 ms, for these workers.
fn tiny(setup: Setup, workers: &str) -> Setup {
    let spec = "fields = ['time:40', 'worker:3', 'sequence:1']\ntick = '100ms'\nepoch = '2027-01-01T00:00:00Z'";
    setup.layouts(
        "tiny",
        &format!("[tiny]\n{spec}\nworkers = '{workers}'\n[tiny2]\n{spec}\nworkers = '{workers}'"),
    )
}

fn hourly(step: u32) -> Change {
    let form = TagKind::Formatted(Format::new("F-{HH}-{n}", "UTC").unwrap().into());
    Change::Create(
        Options {
            step,
            form,
            ..Options::default()
        },
        Step::Given,
    )
}

/// The time in a snowflake, in Unix milliseconds.
fn time_of(process: &Process, layout: &str, id: u64) -> i64 {
    let layout = process.generator(layout).layout();
    layout.epoch().0 + (field(layout, "time", id) * layout.tick().as_millis() as u64) as i64
}

fn record_key(process: &Process, layout: &str, worker: u64) -> String {
    format!(
        "worker/{}/{worker}",
        process.generator(layout).layout().shape()
    )
}

fn record(cluster: &Cluster, key: &str) -> WorkerRecord {
    serde_json::from_str(&cluster.coordinator.lock().data().entries[key].0).unwrap()
}
