//! A PostgreSQL standby takes over.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::services::{Database, SqlServer};
use testkit::{Proxy, Server, assert_has, eventually};

use crate::common::*;

/// Two nodes on a primary that has a standby. Each reaches the database by a name of its own.
struct Cluster {
    database: Database,
    standby: Arc<SqlServer>,
    replication: Proxy,
    names: [Proxy; 2],
    nodes: [Server; 2],
    issued: Issued,
}

impl Cluster {
    fn start(flags: &str) -> Self {
        let primary = SqlServer::postgres(&[]);
        let database = primary.database();
        init(&database.url());
        let replication = Proxy::to(primary.port());
        let standby = primary.standby(replication.port());
        let names = [(); 2].map(|()| Proxy::to(primary.port()));
        let spawn = |name: &Proxy| on(&database.url_via(name.port())).flags(flags).spawn();
        let nodes = names.each_ref().map(spawn);
        nodes.iter().for_each(Server::wait_until_listening);
        let mut cluster = Self {
            database,
            standby,
            replication,
            names,
            nodes,
            issued: Issued::default(),
        };
        cluster.draw();
        cluster
    }

    #[track_caller]
    fn draw(&mut self) {
        for node in &self.nodes {
            self.issued.draw(node);
        }
    }

    /// The standby gets all that the primary has now, and nothing more.
    fn stop_replicating(&self) {
        let rows = self.database.sql("SELECT pg_current_wal_lsn()");
        let has_all = format!("SELECT pg_last_wal_replay_lsn() >= '{}'", rows[0][0]);
        eventually("the standby has caught up", || {
            self.standby.sql(&has_all) == [["t"]]
        });
        self.replication.cut();
    }

    fn promote(&self) {
        self.standby.promote();
        for name in &self.names {
            name.retarget(self.standby.port());
        }
    }

    fn new_url(&self) -> String {
        self.database.url_via(self.standby.port())
    }
}

#[test]
fn a_switchover_under_running_nodes_needs_no_operator() {
    let mut cluster = Cluster::start("");
    cluster.database.server().shut_down();
    cluster.promote();
    cluster.draw();
    cluster.nodes.iter_mut().for_each(Server::kill);
    cluster.issued.expect_no_doubt(&on(&cluster.new_url()));
}

#[test]
fn a_standby_that_lags_is_in_doubt_if_the_nodes_are_dead() {
    let mut cluster = Cluster::start("");
    cluster.stop_replicating();
    cluster.draw();
    cluster.nodes.iter_mut().for_each(Server::kill);
    cluster.database.server().kill();
    cluster.promote();
    let idgen = on(&cluster.new_url());
    cluster.issued.expect_doubt(&idgen, "its primary changed");
}

#[test]
fn a_survivor_is_in_doubt_about_a_dead_peer_until_the_store_is_raised() {
    let mut cluster = Cluster::start("");
    cluster.stop_replicating();
    cluster.issued.draw(&cluster.nodes[1]);
    cluster.nodes[1].kill();
    cluster.database.server().kill();
    cluster.promote();
    let (survivor, idgen) = (&cluster.nodes[0], on(&cluster.new_url()));
    let error = cluster.issued.expect_refusal(survivor, "in doubt");
    assert!(error.starts_with("TRYAGAIN "), "{error}");
    assert_has(error, "idgen raise");
    assert_has(idgen.run("check").refusal(), "in doubt");
    raise(&idgen);
    cluster.issued.draw(survivor);
}

#[test]
fn a_node_that_finds_the_new_primary_late_is_awaited_though_its_report_has_expired() {
    let mut cluster = Cluster::start("");
    cluster.stop_replicating();
    cluster.issued.draw(&cluster.nodes[1]);
    cluster.database.server().kill();
    // Reports last for 30 seconds.
    sleep(Duration::from_secs(32));
    cluster.standby.promote();
    cluster.names[0].retarget(cluster.standby.port());
    cluster.issued.expect_refusal(&cluster.nodes[0], "in doubt");
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(6) {
        cluster.issued.expect_refusal(&cluster.nodes[0], "in doubt");
        sleep(Duration::from_millis(200));
    }
    cluster.names[1].retarget(cluster.standby.port());
    cluster.draw();
}

#[test]
fn synchronous_replication_excuses_a_dead_peer() {
    let mut cluster = Cluster::start("--replication synchronous");
    cluster.nodes[1].kill();
    cluster.database.server().shut_down();
    cluster.promote();
    cluster.issued.draw(&cluster.nodes[0]);
    cluster.issued.expect_no_doubt(&on(&cluster.new_url()));
}

#[test]
fn synchronous_replication_excuses_nobody_once_a_commit_is_missing() {
    let mut cluster = Cluster::start("--replication synchronous");
    cluster.stop_replicating();
    cluster.draw();
    cluster.nodes[1].kill();
    cluster.database.server().kill();
    cluster.promote();
    // It outlasts the wait for a silent peer, after which the promise would count.
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(40) {
        cluster.issued.expect_refusal(&cluster.nodes[0], "in doubt");
        sleep(Duration::from_millis(500));
    }
}
