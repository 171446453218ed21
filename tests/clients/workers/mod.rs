//! Applications' counter code, run by several workers at once on two nodes, and on a real Redis.
//!
//! Each language has one program in this folder, with one or more cases. The variable `WORKERS`
//! lists `PREFIX@URL` for each worker. For each case, that worker draws from the key `PREFIX:CASE`
//! until it is killed, pauses for `PAUSE_MS` between draws, and prints one line for each:
//!
//! ```text
//! CASE WORKER returned VALUE
//! CASE WORKER failed MESSAGE
//! ```
//!
//! `WORKER` counts from 0. `VALUE` is whatever the library returned, even `false` or `nil`,
//! which the hidden error may follow.

mod cases;
mod programs;

use std::time::Duration;

use self::programs::{Group, Programs, Target, Worker};
use crate::support::Redis;
use crate::support::cluster::{Backend, Deployment};

const STRICT_RULE: &str = "[[tags]]\nmatch = '*strict*'\nstrict = true";
/// Some libraries retry in silence. This is longer than a node makes a request wait.
const SILENCE: Duration = Duration::from_secs(4);

/// One test, since starting the programs and waiting out the faults is most of the cost.
#[test]
fn no_library_repeats_an_id_while_the_database_restarts_and_a_node_is_killed() {
    let redis = Redis::start();
    let deployment = Deployment::start(Backend::Postgres);
    let [survivor, mut victim] = deployment.nodes(STRICT_RULE);
    let (survivor_url, victim_url) = (survivor.url(), victim.url());

    let mut targets = Vec::new();
    for url in [&survivor_url, &victim_url].repeat(2) {
        targets.push(Target::new(Group::Buffered, url));
        targets.push(Target::new(Group::Strict, url));
        targets.push(Target::new(Group::Redis, &redis.url()));
    }
    let mut programs = Programs::start(targets);

    programs.wait_until("all have IDs", has_ids);
    programs.assert_only_timeouts();
    programs.assert_first_ids();

    // Buffered tags hide a short outage, so it is the strict ones that show how a library fails.
    deployment.server.kill();
    programs.wait_until("the outage has reached all on strict tags", |worker| {
        worker.target.group != Group::Strict || has_stopped(worker)
    });
    deployment.server.restart();
    programs.wait_until("all have IDs after the database's restart", has_ids);

    victim.kill();
    programs.wait_until("the surviving node serves alone", |worker| {
        if worker.target.url == victim_url {
            has_stopped(worker)
        } else {
            has_ids(worker)
        }
    });
    victim.start_again();
    programs.wait_until("all have IDs after the node's restart", has_ids);
}

fn has_ids(worker: &Worker) -> bool {
    worker.ids >= worker.case.quota
}

fn has_stopped(worker: &Worker) -> bool {
    worker.failures > 0 || worker.heard_at.elapsed() > SILENCE
}
