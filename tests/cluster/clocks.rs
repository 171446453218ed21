//! Nodes whose clocks step, or disagree.

use std::thread::sleep;

use idgen::segment::POLL_INTERVAL;

use crate::rig::Fault::*;
use crate::rig::{Ask, Backend, Cluster, Deployment, Job, Order};
use crate::support::{FakeClock, Reply, Server, assert_distinct, eventually};
use crate::traffic::{assert_clean, jobs, recover, verify};
use crate::workers::worker;

on_backends! {
    clocks_step_under_load
    a_first_node_that_is_a_year_ahead_puts_that_time_in_no_id
}
on_backends! {
    [postgres: Postgres, etcd: Etcd]
    a_node_that_starts_with_a_wrong_clock_makes_no_snowflakes
    a_rollback_can_switch_to_a_spare_worker_id
}

fn snow(node: &Server) -> Reply {
    node.client().call("IDGEN.SNOW")
}

fn clocks_step_under_load(backend: Backend) {
    let mut cluster = Cluster::start(backend, "");
    let load = cluster.load(&jobs());
    for (node, seconds, refusal) in [
        (0, -5, None),
        (1, -20, Some("behind the last snowflake")),
        (1, -60, Some("other nodes' clocks")),
        (2, 3600, Some("other nodes' clocks")),
    ] {
        let (fault, victim) = (
            StepClock(node, seconds),
            cluster.nodes[node].server.address(),
        );
        cluster.begin(fault);
        // Long enough for every node to report, and to read the others' reports.
        sleep(POLL_INTERVAL * 2);
        if let Some(cause) = refusal {
            snow(&cluster.nodes[node].server).fails("TRYAGAIN", cause);
        }
        load.flows_where(|job, address| refusal.is_none() || job != "layouts" || address != victim);
        cluster.end(fault);
        let cost = recover(&load, fault);
        assert_clean(&cost["tags"]);
        assert_clean(&cost["strict"]);
        assert_eq!(
            cost["layouts"].errors_with(""),
            refusal.map_or(0, |cause| cost["layouts"].errors_with(cause))
        );
    }
    // Nothing was issued while a clock was an hour ahead.
    let newest = cluster.nodes[0].server.client().call(format!(
        "IDGEN.DECODE {}",
        load.record().highest("standard")
    ));
    assert!(newest.field("unix_ms").int() <= jiff::Timestamp::now().as_millisecond());
    verify(load);
}

fn a_node_that_starts_with_a_wrong_clock_makes_no_snowflakes(backend: Backend) {
    let deployment = Deployment::start(backend);
    let [peer, _other] = deployment.nodes("");
    let mut clocks = [-120, 120, 20].map(|seconds| {
        let mut clock = FakeClock::new();
        clock.step(seconds);
        clock
    });
    let [slow, fast, near] = clocks
        .each_ref()
        .map(|clock| deployment.idgen().clock(clock).spawn());
    for (node, seconds, serving) in [(&slow, -120, false), (&fast, 120, false), (&near, 20, true)] {
        node.wait_until_listening();
        node.client().call("INCR order").int();
        if serving {
            snow(node).id();
        } else {
            snow(node).fails("TRYAGAIN", "other nodes' clocks");
        }
        let nodes = peer.client().call("IDGEN.NODES");
        let address = node.address().to_string();
        let report = nodes
            .items()
            .iter()
            .find(|report| report.field("address").text() == address)
            .unwrap();
        assert!(
            (report.field("clock_offset_ms").int() - seconds * 1000).abs() < 5000,
            "{report}"
        );
        assert_eq!(
            report.field("workers").map().contains_key("standard"),
            serving,
            "{report}"
        );
    }
    snow(&peer).id();

    clocks[0].step(120);
    clocks[1].step(-120);
    for node in [&slow, &fast] {
        eventually("the corrected node makes snowflakes", || {
            !snow(node).is_error()
        });
    }
}

fn a_rollback_can_switch_to_a_spare_worker_id(backend: Backend) {
    let mut cluster = Cluster::start(backend, "on_clock_rollback = 'switch'");
    let asks = [Ask::new("IDGEN.SNOW standard").times(100).order(Order::Any)];
    let load = cluster.load(&[Job::new("layouts", 50, asks)]);
    let mut workers: Vec<_> = cluster
        .nodes
        .iter()
        .map(|node| worker(&node.server, "standard"))
        .collect();
    // More steps than two rollback bits could count, each time over the same ticks.
    for _ in 0..5 {
        cluster.begin(StepClock(0, -15));
        workers.push(worker(&cluster.nodes[0].server, "standard"));
        load.flows();
        cluster.end(StepClock(0, -15));
        load.flows();
    }
    assert_distinct(&workers);
    assert_clean(&load.take_tallies()["layouts"]);
    verify(load);
}

fn a_first_node_that_is_a_year_ahead_puts_that_time_in_no_id(backend: Backend) {
    const YEAR: i64 = 366 * 24 * 3600;
    let deployment = Deployment::start(backend);
    let mut clock = FakeClock::new();
    clock.step(YEAR);
    let ahead = deployment.idgen().clock(&clock).start();
    snow(&ahead).fails("TRYAGAIN", "the database's");
    let right = deployment.idgen().start();
    snow(&right).id();

    let mut client = ahead.client();
    for create in ["dated FORMAT {yyyy}-{n}", "undated FORMAT A-{n}"] {
        client.call(format!("IDGEN.CREATE {create}"));
    }
    client.call("IDGEN.SEG dated").fails("TRYAGAIN", "clock");
    assert_eq!(client.call("IDGEN.SEG undated").text(), "A-1");
    let uuid = client.call("IDGEN.UUID").text();
    let made = client.call(["IDGEN.DECODE", &uuid]).field("unix_ms").int();
    assert!((made - jiff::Timestamp::now().as_millisecond()).abs() < 60_000);

    clock.step(-YEAR);
    eventually("the corrected node makes snowflakes", || {
        !snow(&ahead).is_error()
    });
    let year = clock.now().strftime("%Y").to_string();
    assert_eq!(client.call("IDGEN.SEG dated").text(), format!("{year}-1"));
}
