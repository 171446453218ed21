//! A node whose settings could repeat IDs refuses to start, and says why.

use crate::rig::{Backend, Deployment};
use crate::support::services::{Database, Etcd, SqlServer};
use crate::support::{Idgen, assert_has};

on_backends!(a_node_must_be_set_up_like_its_peers);

fn on(database: &Database) -> Idgen {
    Idgen::new().flag("--store", database.url())
}

fn a_node_must_be_set_up_like_its_peers(backend: Backend) {
    let deployment = Deployment::empty(backend);
    let idgen = || deployment.idgen();
    let layout = |fields: &str, tick: &str, year: u32| {
        let epoch = format!("{year}-01-01T00:00:00Z");
        idgen().config(&format!(
            "[layouts.own]\nfields = ['time:41', {fields}]\ntick = '{tick}'\nepoch = '{epoch}'"
        ))
    };
    assert_has(idgen().refusal(), "idgen init");
    idgen().run("init").success();
    let peer = layout("'worker:10', 'sequence:12'", "1ms", 2020).start();
    assert_eq!(peer.client().call("INCR order").int(), 1);

    assert_has(idgen().flags("--site 1/2").refusal(), "--site 0/1");
    assert_has(
        idgen().flags("--site 1/2").run("init").refusal(),
        "--site 0/1",
    );
    assert_has(idgen().flags("--table leaf").refusal(), "leaf");
    for other in [
        layout("'worker:9', 'sequence:13'", "1ms", 2020),
        layout("'worker:10', 'sequence:12'", "2ms", 2020),
        layout("'worker:10', 'sequence:12'", "1ms", 2021),
    ] {
        assert_has(other.refusal(), "layout 'own' is in use as");
    }
    assert_eq!(peer.client().call("IDGEN.NODES").items().len(), 1);
    assert_eq!(peer.client().call("INCR order").int(), 2);

    deployment
        .session()
        .sql("UPDATE idgen_meta SET format = 99");
    assert_has(idgen().refusal(), "upgrade");
}

#[test]
fn a_store_and_its_coordinator_belong_together() {
    let (etcd, with_etcd, without) = (Etcd::start(1), Database::postgres(), Database::postgres());
    let via =
        |database: &Database, prefix: &str| on(database).flag("--coordinator", etcd.url(prefix));
    let peers = [via(&with_etcd, "a"), on(&without)].map(|idgen| idgen.flags("--init").spawn());
    peers.iter().for_each(|peer| peer.wait_until_listening());

    assert_has(on(&with_etcd).refusal(), "coordinated by etcd");
    assert_has(via(&without, "b").refusal(), "its own coordinator");
    assert_has(
        via(&with_etcd, "empty").refusal(),
        "does not hold the store's ceilings",
    );
    let other_etcd = Etcd::start(1);
    assert_has(
        on(&with_etcd)
            .flag("--coordinator", other_etcd.url("a"))
            .refusal(),
        "does not hold",
    );

    // Two hosts with one etcd, each with a SQLite file of its own.
    let files = [Database::sqlite(), Database::sqlite()];
    let _first = via(&files[0], "c").flags("--init").start();
    assert_has(
        via(&files[1], "c").flags("--init").refusal(),
        "belongs to another store",
    );
    assert_has(via(&with_etcd, "c").refusal(), "--coordinator");
}

#[test]
fn a_store_that_has_lost_its_counters_is_refused() {
    for database in [Database::postgres(), Database::mysql()] {
        on(&database).run("init").success();
        database.sql("DROP TABLE IdGen");
        assert_has(on(&database).refusal(), "IdGen");
    }
}

#[test]
fn a_database_that_can_forget_a_commit_is_refused_unless_allowed_by_name() {
    let cases = [
        (
            SqlServer::postgres(&["fsync=off"]).database(),
            "SELECT 1",
            "fsync-off",
        ),
        (
            Database::postgres(),
            "ALTER TABLE IdGen SET UNLOGGED",
            "unlogged-table",
        ),
        (
            SqlServer::mysql(&["innodb-flush-log-at-trx-commit=2"]).database(),
            "SELECT 1",
            "innodb-flush-log",
        ),
        (
            Database::mysql(),
            "ALTER TABLE IdGen ENGINE=MyISAM",
            "non-innodb",
        ),
    ];
    crate::rig::together(&cases, |(database, sql, hazard)| {
        let allowed = on(database).flag("--allow-unsafe", hazard);
        allowed.run("init").success();
        database.sql(sql);
        assert_has(on(database).refusal(), &format!("--allow-unsafe {hazard}"));
        assert_has(
            on(database).flags("--allow-unsafe sync-binlog").refusal(),
            hazard,
        );
        assert_eq!(allowed.start().client().call("INCR order").int(), 1);
    });
}
