//! Three nodes and retrying callers, while nodes and database servers fail.

use testkit::cluster::together;
use testkit::services::{Database, Session, SqlServer};
use testkit::{Idgen, Proxy, Server, assert_has, eventually};

use crate::callers::Callers;
use crate::common::{INVOICE, ask, init};

/// Three nodes under load, each with a path of its own to the database.
struct Cluster {
    paths: [Proxy; 3],
    nodes: [Server; 3],
    callers: Callers,
}

impl Cluster {
    fn start(database: &Database) -> Self {
        init(database);
        let paths = [(); 3].map(|()| Proxy::to(database.server().port()));
        let idgen = |path: &Proxy| Idgen::new().flag("--store", database.url_via(path.port()));
        let nodes = paths.each_ref().map(|path| idgen(path).spawn());
        nodes.iter().for_each(Server::wait_until_listening);
        nodes[0].client().call(INVOICE).ok();
        let callers = Callers::start(nodes.iter().map(Server::address).collect());
        Self {
            paths,
            nodes,
            callers,
        }
    }
}

#[test]
fn on_postgres_no_crash_or_timeout_leaves_a_gap() {
    no_crash_or_timeout_leaves_a_gap(&SqlServer::postgres(&[]).database());
}

#[test]
fn on_mariadb_no_crash_or_timeout_leaves_a_gap() {
    no_crash_or_timeout_leaves_a_gap(&SqlServer::mysql(&[]).database());
}

fn no_crash_or_timeout_leaves_a_gap(database: &Database) {
    let mut cluster = Cluster::start(database);

    // This statement travels with the COMMIT, so the commit is applied and never answered.
    cluster.paths[0].lose_replies_from("UPDATE idgen_node SET commits");
    assert_has(
        cluster.nodes[0].wait_for_log("the store is failing"),
        "no answer within",
    );
    cluster.paths[0].heal();
    cluster.callers.advance();

    database.server().restart();
    cluster.callers.advance();

    for node in &mut cluster.nodes[1..] {
        node.kill();
        cluster.callers.advance();
    }
    together(&mut cluster.nodes[1..], Server::start_again);
    cluster.callers.verify(&database.session());
}

#[test]
fn a_failover_that_the_nodes_survive_keeps_every_key() {
    let primary = SqlServer::postgres(&[]);
    let database = primary.database();
    let replication = Proxy::to(primary.port());
    let standby = primary.standby(replication.port());
    let cluster = Cluster::start(&database);
    let copy = || Session::open(&database.url_via(standby.port()));
    let count = |copy: Session| copy.try_sql("SELECT count(*) FROM idgen_key");
    let stored = || {
        copy()
            .and_then(count)
            .map_or(0, |rows| rows[0][0].parse().unwrap())
    };
    eventually("the standby has keys", || stored() > 0);

    replication.blackhole();
    cluster.callers.advance();
    cluster.callers.advance();
    primary.kill();
    standby.promote();
    assert!(stored() + 500 < cluster.callers.answered(), "none was lost");
    for path in &cluster.paths {
        path.retarget(standby.port());
    }
    cluster.callers.verify(&copy().unwrap());
}

#[test]
fn a_role_that_may_not_create_the_table_serves_all_else_and_names_the_remedy() {
    let database = Database::postgres();
    let owner = init(&database);
    let role = format!("{}_server", database.name);
    database.sql(&format!(
        "DROP TABLE idgen_key; CREATE ROLE {role} LOGIN PASSWORD 'secret'; \
         REVOKE CREATE ON SCHEMA public FROM PUBLIC; \
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
    ));
    let url = (database.url()).replace("postgres@", &format!("{role}:secret@"));
    let node = Idgen::new().flag("--store", url).flags("--init").start();
    assert_has(node.log(), "idgen_key cannot be created");
    let mut client = node.client();
    assert_eq!(client.call("INCR order").int(), 1);
    ask(&mut client, "order", "a").fails("ERR", "not gapless");
    client.call(INVOICE).fails("ERR", "run `idgen init`");

    owner.run("init").success();
    client.call(INVOICE).fails("ERR", "SELECT and INSERT");
    database.sql(&format!("GRANT SELECT, INSERT ON idgen_key TO {role}"));
    client.call(INVOICE).ok();
    assert_has(ask(&mut client, "invoice", "a"), "-00001");
}
