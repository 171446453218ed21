//! Three nodes under load, while they, their store and their network fail.

use std::thread::sleep;
use std::time::{Duration, Instant};

use idgen::store::DEADLINE;

use crate::rig::Fault::{self, *};
use crate::rig::{Backend, Cluster, Load, together};
use crate::support::{Server, eventually};
use crate::traffic::{assert_clean, jobs, recover, verify};

on_backends! {
    a_database_that_crashes_or_goes_silent_stops_only_what_is_cold
    nodes_are_killed_paused_and_cut_off
}

/// A layout that the load does not use.
const COLD_LAYOUT: &str = "[layouts.cold]\nfields = ['time:41', 'worker:9', 'sequence:13']\n\
                           tick = '1ms'\nepoch = '2025-01-01T00:00:00Z'";

/// A node buffers as many IDs as it has lately issued. One block only doubles that count, so it
/// takes eleven to get from a step to a million.
fn fill_buffers(cluster: &Cluster) {
    for node in &cluster.nodes {
        node.server.client().ids("INCRBY order 1000000", 11);
    }
}

/// A cluster that has served long enough for its buffers and ceilings to outlast an outage.
struct Warm {
    load: Load,
    cluster: Cluster,
    since: Instant,
}

impl Warm {
    fn start(backend: Backend) -> Self {
        let cluster = Cluster::start(backend, COLD_LAYOUT);
        fill_buffers(&cluster);
        let (load, since) = (cluster.load(&jobs()), Instant::now());
        sleep(Duration::from_secs(12));
        Self {
            load,
            cluster,
            since,
        }
    }

    /// `during` runs on every node while the fault lasts. Returns the errors of the strict tag.
    fn survives(&mut self, fault: Fault, during: impl Fn(&Server) + Sync) -> u64 {
        let promised_until = Instant::now() + self.since.elapsed();
        self.load.take_tallies();
        self.cluster.begin(fault);
        together(&self.cluster.nodes, |node| during(&node.server));
        self.load.flows_where(|job, _| job != "strict");
        self.cluster.end(fault);
        let cost = recover(&self.load, fault);
        assert_clean(&cost["tags"]);
        assert!(
            cost["layouts"]
                .first_error
                .is_none_or(|at| at >= promised_until),
            "{:?}",
            cost["layouts"]
        );
        cost["strict"].errors_with("")
    }
}

/// The first request may wait out its deadline. Ten more then take less than one deadline in all.
fn fails_fast(node: &Server, request: impl Fn(usize) -> String, cause: &str) {
    let mut client = node.client();
    client.call(request(0)).fails("TRYAGAIN", cause);
    let began = Instant::now();
    (1..=10).for_each(|attempt| client.call(request(attempt)).fails("TRYAGAIN", cause));
    assert!(began.elapsed() < DEADLINE, "{:?}", began.elapsed());
}

fn cold_layout_fails_fast(node: &Server) {
    fails_fast(node, |_| "IDGEN.SNOW cold".into(), "coordinator");
}

fn a_database_that_crashes_or_goes_silent_stops_only_what_is_cold(backend: Backend) {
    let mut warm = Warm::start(backend);
    for fault in [KillDatabase, BlackholeDatabase] {
        let strict_errors = warm.survives(fault, |node| {
            fails_fast(
                node,
                |attempt| format!("INCR cold:{fault:?}:{attempt}"),
                "store",
            );
            // A layout that has been asked for is claimed as soon as it can be, so only once.
            if fault == BlackholeDatabase && backend == Backend::Etcd {
                node.client().call("IDGEN.SNOW cold").id();
            } else if fault == BlackholeDatabase {
                cold_layout_fails_fast(node);
            }
        });
        assert!(strict_errors > 0);
    }
    for node in &warm.cluster.nodes {
        node.server.client().call("INCR cold:KillDatabase:0").int();
        eventually("the cold layout serves", || {
            !node.server.client().call("IDGEN.SNOW cold").is_error()
        });
    }
    verify(warm.load);
}

#[test]
fn etcd_loses_its_leader_and_then_goes_silent() {
    let mut warm = Warm::start(Backend::Etcd);
    let leader = warm.cluster.deployment.etcd.as_ref().unwrap().leader();
    let strict_errors = warm.survives(KillEtcd(leader), |node| {
        // A change is confirmed only once every node has written to the new leader.
        eventually("etcd coordinates", || {
            !node.client().call("IDGEN.ALTER order STEP 500").is_error()
        });
    });
    assert_eq!(strict_errors, 0);

    let strict_errors = warm.survives(BlackholeEtcd, |node| {
        cold_layout_fails_fast(node);
        node.client().call("INCR cold").int();
    });
    assert_eq!(strict_errors, 0);
    for node in &warm.cluster.nodes {
        eventually("the cold layout serves", || {
            !node.server.client().call("IDGEN.SNOW cold").is_error()
        });
    }
    verify(warm.load);
}

fn nodes_are_killed_paused_and_cut_off(backend: Backend) {
    let mut cluster = Cluster::start(backend, "");
    let load = cluster.load(&jobs());
    for (fault, node) in [
        (Kill(0), 0),
        (Pause(1), 1),
        (CutOff(2), 2),
        (Kill(1), 1),
        (SlowLinks(0), 0),
    ] {
        let victim = cluster.nodes[node].server.address();
        if fault == Kill(node) {
            let info = cluster.nodes[node].server.client().call("IDGEN.INFO order");
            println!(
                "{fault:?} skips about {} buffered IDs",
                info.field("buffered")
            );
        }
        cluster.begin(fault);
        if matches!(fault, Pause(_) | CutOff(_)) {
            sleep(DEADLINE + Duration::from_secs(1));
        }
        load.flows_where(|_, address| address != victim);
        cluster.end(fault);
        let cost = recover(&load, fault);
        match fault {
            Kill(_) => assert!(cost["tags"].breaks > 0),
            Pause(_) => assert!(cost["tags"].longest_wait > DEADLINE),
            CutOff(_) => assert!(cost["strict"].errors_with("store") > 0),
            _ => assert_clean(&cost["tags"]),
        }
    }
    verify(load);
}

on_backends!([postgres: Postgres, mariadb: MariaDb] a_node_that_vanishes_with_a_row_locked_does_not_stop_the_others);

fn a_node_that_vanishes_with_a_row_locked_does_not_stop_the_others(backend: Backend) {
    let mut cluster = Cluster::start(backend, "");
    fill_buffers(&cluster);
    let load = cluster.load(&jobs());
    let (victim, session) = (
        cluster.nodes[0].server.address(),
        cluster.deployment.session(),
    );
    let is_locked = || {
        session
            .try_sql("SELECT 1 FROM IdGen WHERE tag = 'invoice' FOR UPDATE NOWAIT")
            .is_err()
    };
    let mut cut_at = Instant::now();
    // Slow links keep the node inside its transactions for most of the time.
    eventually("the node is cut off with the row locked", || {
        cluster.end(CutOff(0));
        cluster.begin(SlowLinks(0));
        eventually("the row is locked", is_locked);
        cut_at = Instant::now();
        cluster.begin(CutOff(0));
        // Nodes that take turns never hold it for this long.
        while is_locked() && cut_at.elapsed() < DEADLINE {
            sleep(Duration::from_millis(20));
        }
        cut_at.elapsed() >= DEADLINE
    });
    load.flows_where(|_, address| address != victim);
    let stalled = cut_at.elapsed();
    cluster.end(CutOff(0));
    let cost = recover(&load, format_args!("a row locked for {stalled:.1?}"));
    assert_clean(&cost["tags"]);
    verify(load);
}
