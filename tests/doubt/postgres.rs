//! Restores and upkeep of PostgreSQL.

use testkit::services::{Database, Session, SqlServer};
use testkit::{Proxy, assert_has};

use crate::common::*;

#[test]
fn a_dump_is_in_doubt_wherever_it_is_restored() {
    let (database, mut issued) = (Database::postgres(), Issued::default());
    let idgen = init(&database.url());
    issued.expect_no_doubt(&idgen).stop();
    let dump = run(&["pg_dump", "--clean", "--if-exists", &database.url()], "");
    issued.expect_no_doubt(&idgen).stop();
    let restore = |url: &str| run(&["psql", "-X", "-v", "ON_ERROR_STOP=1", url], &dump);

    let elsewhere = SqlServer::postgres(&[]).database();
    restore(&elsewhere.url());
    assert_has(on(&elsewhere.url()).refusal(), "in doubt");

    restore(&database.url());
    issued.expect_doubt(&idgen, "table idgen_meta");
}

#[test]
fn a_point_in_time_restore_is_in_doubt_whatever_is_promised_of_replicas() {
    let primary = SqlServer::postgres(&["wal_keep_size=128MB"]);
    let (database, mut issued) = (primary.database(), Issued::default());
    let idgen = init(&database.url());
    let restored = primary.restored(
        || drop(idgen.run("init").success()),
        || issued.expect_no_doubt(&idgen).stop(),
    );
    let idgen = on(&database.url_via(restored.port())).flags("--replication synchronous");
    issued.expect_doubt(&idgen, "its primary changed");
}

#[test]
fn a_running_node_does_not_serve_from_a_store_that_was_made_anew() {
    let (lost, mut issued) = (SqlServer::postgres(&[]).database(), Issued::default());
    let name = Proxy::to(lost.server().port());
    let idgen = init(&lost.url_via(name.port()));
    let node = issued.expect_no_doubt(&idgen);

    let new = SqlServer::postgres(&[]);
    new.sql(&format!("CREATE DATABASE {}", lost.name));
    lost.server().kill();
    name.retarget(new.port());
    idgen.run("init").success();
    issued.expect_refusal(&node, "not the one that this node started on");
    let new = Session::open(&new.url(&lost.name)).unwrap();
    assert_eq!(new.sql("SELECT count(*) FROM IdGen"), [["0"]]);
}

#[test]
fn crashes_and_upkeep_are_no_cause_for_doubt() {
    let (database, mut issued) = (SqlServer::postgres(&[]).database(), Issued::default());
    let (server, idgen) = (database.server(), init(&database.url()));
    let mut node = issued.expect_no_doubt(&idgen);
    server.restart();
    issued.draw(&node);

    // A running node would vouch for the store, and so hide a false alarm.
    node.kill();
    database.sql("VACUUM");
    database.sql("VACUUM FULL");
    server.restart();
    server.shut_down();
    server.restart();
    // The database may come back under another address.
    let name = Proxy::to(server.port());
    issued.expect_no_doubt(&on(&database.url_via(name.port())));
}
