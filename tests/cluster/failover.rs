//! PostgreSQL fails over, and faults overlap.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::rig::Fault::{self, *};
use crate::rig::{Ask, Backend, Cluster, Job};
use crate::support::Proxy;
use crate::support::eventually;
use crate::support::services::SqlServer;
use crate::traffic::{jobs, recover, verify};

on_backends! {
    [postgres: Postgres, etcd: Etcd]
    a_standby_that_lags_is_repaired
    faults_overlap_with_a_synchronous_standby
}

fn wait_for_standby(primary: &SqlServer, state: &str) {
    let sql = "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'";
    eventually("the standby streams", || primary.sql(sql) == [[state]]);
}

fn a_standby_that_lags_is_repaired(backend: Backend) {
    let mut cluster = Cluster::start(backend, "");
    let primary = cluster.deployment.server.clone();
    let replication = Proxy::to(primary.port());
    let standby = primary.standby(replication.port());
    wait_for_standby(&primary, "async");
    let [_, layouts, strict] = jobs();
    let mut load = cluster.load(&[strict]);
    cluster.nodes[0].server.client().call("INCR order").int();

    // The standby misses leases, a new tag, a floor, and the worker IDs of `js`.
    replication.cut();
    let hungry = Job::new(
        "tags",
        100,
        [
            Ask::new("IDGEN.SEG order 200"),
            Ask::new("INCRBY late 5000"),
        ],
    );
    for node in &cluster.nodes {
        load.add(node.server.address(), &[hungry.clone(), layouts.clone()]);
    }
    cluster.nodes[1].server.client().call("INCR moved").int();
    cluster.nodes[1]
        .server
        .client()
        .call("SET moved 7000000")
        .ok();
    eventually("IDs are issued that the standby knows nothing of", || {
        load.record().highest("order") > 10_000
    });
    load.flows();
    load.take_tallies();

    cluster.promote(standby);
    for tag in ["order", "late", "invoice"] {
        let (kept, issued) = (cluster.deployment.max_id(tag), load.record().highest(tag));
        assert!(
            u128::from(kept) < issued,
            "the standby lost no lease of {tag}"
        );
    }
    assert_eq!(cluster.deployment.max_id("moved"), 0);
    cluster.redirect();
    // A node that starts now remembers nothing, and finds the store as the standby left it.
    let newcomer = cluster.deployment.idgen().start();
    load.add(newcomer.address(), &[hungry, layouts]);
    recover(&load, "failover to a standby that lags");

    for node in &cluster.nodes {
        node.server.wait_for_log("forgotten commits");
    }
    assert!(newcomer.client().call("INCR moved").int() > 7_000_000);
    // Every node goes through its buffer and into leases from the new primary.
    let repaired = cluster.deployment.max_id("late");
    eventually("the new primary has leased more", || {
        load.record().highest("late") > repaired.into()
    });
    verify(load);
}

fn synchronous_standby(primary: &SqlServer) -> Arc<SqlServer> {
    let standby = primary.standby(primary.port());
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary.sql("SELECT pg_reload_conf()");
    wait_for_standby(primary, "sync");
    standby
}

fn faults_overlap_with_a_synchronous_standby(backend: Backend) {
    let mut cluster = Cluster::start(backend, "replication = 'synchronous'");
    let standby = synchronous_standby(&cluster.deployment.server);
    let load = cluster.load(&jobs());

    // The nodes that could have repaired the store are dead, asleep, or wrong about the time.
    let faults = [StepClock(0, -5), Kill(1), Pause(2)];
    faults.iter().for_each(|&fault| cluster.begin(fault));
    cluster.promote(standby);
    assert!(u128::from(cluster.deployment.max_id("invoice")) >= load.record().highest("invoice"));
    cluster.redirect();
    faults.iter().for_each(|&fault| cluster.end(fault));
    assert!(recover(&load, ("failover", faults))["tags"].breaks > 0);

    let mut rng = StdRng::seed_from_u64(backend as u64);
    for _ in 0..3 {
        let faults = Fault::random(&cluster, &mut rng);
        faults.iter().for_each(|&fault| cluster.begin(fault));
        sleep(Duration::from_secs(2));
        faults.iter().for_each(|&fault| cluster.end(fault));
        recover(&load, faults);
    }
    verify(load);
}
