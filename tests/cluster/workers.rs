//! Worker IDs: who holds them, and when they pass on.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use crate::rig::{Backend, Deployment, together};
use crate::support::services::Etcd;
use crate::support::{
    FakeClock, Idgen, Reply, Server, assert_distinct, assert_increasing, eventually,
};

on_backends! {
    identical_nodes_restart_more_often_than_there_are_worker_ids
    a_worker_id_passes_on_from_a_paused_or_killed_node_without_overlap
}
on_backends! {
    [postgres: Postgres, etcd: Etcd]
    thirty_two_nodes_hold_the_js_worker_ids
    nodes_lists_the_living
}

/// The worker ID in a snowflake made now.
#[track_caller]
pub fn worker(node: &Server, layout: &str) -> u64 {
    let mut client = node.client();
    let id = client.call(["IDGEN.SNOW", layout]).id();
    client
        .call(format!("IDGEN.DECODE {id} {layout}"))
        .field("worker")
        .id()
}

/// Its ticks are long, so that two nodes with one worker ID would be sure to collide.
fn small_layout(workers: &str) -> String {
    format!(
        "[layouts.small]\nfields = ['time:32', 'worker:2', 'sequence:8']\ntick = '1s'\n\
         epoch = '2025-01-01T00:00:00Z'\nworkers = '{workers}'"
    )
}

/// More than a tick's worth of IDs, as soon as the node has a worker ID.
fn small_ids(node: &Server) -> Vec<u64> {
    eventually("the node has a worker ID", || {
        !node.client().call("IDGEN.SNOW small").is_error()
    });
    node.client().call("IDGEN.SNOW small 300").ids()
}

fn identical_nodes_restart_more_often_than_there_are_worker_ids(backend: Backend) {
    let deployment = Deployment::start(backend);
    let mut nodes: [_; 4] = deployment.nodes(&small_layout("0-3"));
    let mut ids = Vec::new();
    for end in [
        Some(Server::restart as fn(&mut Server)),
        Some(Server::crash_and_restart),
        None,
    ] {
        ids.extend(together(&nodes, small_ids).concat());
        assert_distinct(&together(&nodes, |node| worker(node, "small")));
        assert_distinct(&together(&nodes, |node| worker(node, "standard")));
        end.map(|end| together(&mut nodes, end));
    }
    assert_distinct(&ids);
}

fn a_worker_id_passes_on_from_a_paused_or_killed_node_without_overlap(backend: Backend) {
    let deployment = Deployment::start(backend);
    let (idgen, mut clock) = (
        deployment.idgen().config(&small_layout("1-1")),
        FakeClock::new(),
    );
    let (mut first, mut second) = (idgen.clone().clock(&clock).spawn(), idgen.start());
    first.wait_until_listening();
    let mut ids = small_ids(&first);

    // The sleeper wakes with a request waiting, and a clock that says that no time has passed.
    first.pause();
    let (paused_at, mut waiting) = (clock.now(), first.client());
    waiting.send("IDGEN.SNOW small 10\r\n");
    let taken_over = small_ids(&second);
    clock.set(&paused_at.to_string());
    first.resume();
    let late = waiting.read();
    ids.extend(if late.is_error() {
        Vec::new()
    } else {
        late.ids()
    });
    ids.extend(taken_over);
    clock.set(&jiff::Timestamp::now().to_string());
    eventually(
        "the first node knows that it has lost its worker ID",
        || {
            first
                .client()
                .call("IDGEN.SNOW small")
                .to_string()
                .contains("no free worker ID")
        },
    );

    // The second is killed straight after issuing, and succeeded by a node whose clock is behind.
    first.kill();
    ids.extend(small_ids(&second));
    second.kill();
    clock.step(-4);
    first.start_again();
    ids.extend(small_ids(&first));
    assert_increasing(&ids);
}

fn thirty_two_nodes_hold_the_js_worker_ids(backend: Backend) {
    let deployment = Deployment::start(backend);
    deployment
        .server
        .sql("ALTER SYSTEM SET max_connections = 300");
    deployment.server.restart();
    let [extra, mut nodes @ ..]: [_; 33] = deployment.nodes("");
    let (mut ids, mut workers) = (Vec::new(), Vec::new());
    // A first ceiling lasts two seconds, so in the rush a slow node can lose its claim and make
    // another.
    eventually("each node has a worker ID of its own", || {
        let replies = together(&nodes, |node| node.client().call("IDGEN.SNOW js 100"));
        let served: Vec<_> = replies
            .iter()
            .filter(|reply| !reply.is_error())
            .map(Reply::ids)
            .collect();
        workers = served.iter().map(|ids| ids[99] >> 16 & 31).collect();
        ids.extend(served.concat());
        BTreeSet::from_iter(&workers).len() == 32
    });
    assert_distinct(&ids);
    let connections = deployment
        .server
        .sql("SELECT count(*) FROM pg_stat_activity WHERE datname LIKE 'ids%'");
    println!(
        "{backend:?}: 33 nodes hold {} connections to the database",
        connections[0][0]
    );
    extra
        .client()
        .call("IDGEN.SNOW js")
        .fails("TRYAGAIN", "no free worker ID: all 32 of layout 'js'");
    extra.client().call("IDGEN.SNOW").id();
    extra.client().call("INCR order").int();
    assert_eq!(extra.client().call("IDGEN.NODES").items().len(), 33);

    nodes[7].stop();
    eventually("the freed worker ID is claimed", || {
        !extra.client().call("IDGEN.SNOW js").is_error()
    });
    assert_eq!(worker(&extra, "js"), workers[7]);
}

/// On SQLite, where a node does not pause before it serves, so the loop is as tight as it gets.
fn crash_loop(idgen: Idgen) {
    let mut node = idgen.flags("--store sqlite://ids.db --init").start();
    let mut ids = Vec::new();
    for _ in 0..48 {
        ids.extend(node.client().call("IDGEN.SNOW js 100").ids());
        node.kill();
        // What systemd waits by default.
        sleep(Duration::from_millis(100));
        node.start_again();
    }
    assert_distinct(&ids);
}

#[test]
fn a_crash_loop_does_not_use_up_the_js_worker_ids() {
    crash_loop(Idgen::new());
}

#[test]
fn a_crash_loop_does_not_use_up_the_js_worker_ids_in_etcd() {
    let etcd = Etcd::start(1);
    crash_loop(Idgen::new().flag("--coordinator", etcd.url("idgen")));
}

fn nodes_lists_the_living(backend: Backend) {
    let deployment = Deployment::start(backend);
    let [observer, mut leaver, mut crasher] = deployment.nodes("");
    let listed = || -> BTreeSet<_> {
        let nodes = observer.client().call("IDGEN.NODES");
        let entry = |node: &Reply| {
            assert!(node.field("clock_offset_ms").int().abs() < 5000, "{node}");
            (
                node.field("address").text(),
                node.field("workers")
                    .map()
                    .get("standard")
                    .map(|id| id.id()),
            )
        };
        nodes.items().iter().map(entry).collect()
    };
    let shows = |nodes: &[&Server]| {
        let entries = nodes
            .iter()
            .map(|node| (node.address().to_string(), Some(worker(node, "standard"))));
        let expected: BTreeSet<_> = entries.collect();
        eventually("the nodes are listed", || listed() == expected);
        assert_eq!(
            observer.client().call("IDGEN.NODES").items().len(),
            nodes.len()
        );
    };
    shows(&[&observer, &leaver, &crasher]);

    leaver.stop();
    assert_eq!(listed().len(), 2);
    crasher.crash_and_restart();
    assert_eq!(
        observer.client().call("IDGEN.NODES").items().len(),
        2,
        "a successor replaces its predecessor"
    );
    shows(&[&observer, &crasher]);

    crasher.kill();
    assert_eq!(
        listed().len(),
        2,
        "a node that crashed is live until its report is old"
    );
    eventually("the report has expired", || {
        sleep(Duration::from_millis(500));
        listed().len() == 1
    });
    observer.client().call("INCR order").int();
    observer.client().call("SET order 5000").ok();
}
