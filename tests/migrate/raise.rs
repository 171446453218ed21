//! After a restore from a backup.

use jiff::Timestamp;

use crate::common::{Load, Store};
use crate::services::Database;
use crate::support::{assert_distinct, assert_has, assert_increasing, eventually};

const TABLES: [&str; 5] = [
    "IdGen",
    "idgen_tag",
    "idgen_node",
    "idgen_entry",
    "idgen_meta",
];

fn restore_raise_and_serve(store: Store) {
    let run =
        |statement: &dyn Fn(&str) -> String| store.database.sql(&TABLES.map(statement).join("; "));
    let (mut old, mut young, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    let mut node = store.idgen.start();
    node.client()
        .call("IDGEN.CREATE invoice FORMAT I{yyyy}-{n}")
        .ok();
    texts.extend(node.client().call("IDGEN.SEG invoice 10").texts());
    old.extend(node.client().ids("INCR old", 10));
    run(&|table| format!("CREATE TABLE copy_of_{table} AS SELECT * FROM {table}"));
    for restored in [false, true] {
        if restored {
            node.kill();
            run(&|table| {
                format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM copy_of_{table}")
            });
            // The report in a real backup has long expired.
            store
                .database
                .sql("DELETE FROM idgen_entry WHERE expires IS NOT NULL");
            assert_has(
                store.idgen.run("raise --ids 100000000 --time 0s").success(),
                "2 raised",
            );
            node.start_again();
        }
        let loads = ["INCR old", "INCR young"].map(|draw| Load::of(node.client(), draw));
        node.client()
            .call("IDGEN.CREATE receipt FORMAT R{yyyy}-{n}")
            .ok();
        for tag in ["invoice", "receipt"] {
            texts.extend(node.client().call(format!("IDGEN.SEG {tag} 5000")).texts());
        }
        for (ids, load) in [&mut old, &mut young].into_iter().zip(loads) {
            ids.extend(load.stop());
        }
    }
    assert_increasing(&old);
    assert_increasing(&young);
    assert_distinct(&texts);
}

#[test]
fn nothing_repeats_after_a_restore_of_sqlite() {
    restore_raise_and_serve(Store::sqlite());
}

#[cfg(feature = "services")]
#[test]
fn nothing_repeats_after_a_restore_of_postgres() {
    restore_raise_and_serve(Store::on(Database::postgres(), ""));
}

/// The node's tags and periods move on, and its snowflakes pause until the time that is printed.
#[cfg(feature = "services")]
fn raise_under_a_running_node(store: Store) {
    let mut clock = crate::support::FakeClock::new();
    let node = store.idgen.clone().clock(&clock).start();
    let mut client = node.client();
    client.call("IDGEN.CREATE invoice FORMAT I{n}").ok();
    assert_eq!(
        (
            client.call("INCR order").id(),
            client.call("IDGEN.SEG invoice").text()
        ),
        (1, "I1".into())
    );
    client.call("IDGEN.SNOW").id();
    let began = Timestamp::now();
    let output = store.idgen.run("raise --ids 5000 --time 2s").success();
    assert_eq!(
        (
            client.call("INCR order").id(),
            client.call("IDGEN.SEG invoice").text()
        ),
        (6001, "I6001".into())
    );

    let resume = output
        .split_once("resume after ")
        .unwrap()
        .1
        .split_once(',')
        .unwrap()
        .0;
    let resume = resume.parse::<Timestamp>().unwrap().as_millisecond();
    assert!(resume >= began.as_millisecond() + 902_000);
    eventually("snowflakes pause", || client.call("IDGEN.SNOW").is_error());
    clock.step(1000);
    eventually("snowflakes resume", || {
        let reply = client.call("IDGEN.SNOW");
        if !reply.is_error() {
            let decoded = client.call(format!("IDGEN.DECODE {}", reply.id()));
            assert!(decoded.field("unix_ms").int() > resume);
        }
        !reply.is_error()
    });
}

#[cfg(feature = "services")]
#[test]
fn a_raise_reaches_a_running_node() {
    raise_under_a_running_node(Store::sqlite());
}

#[cfg(feature = "services")]
#[test]
fn a_raise_reaches_a_node_through_etcd() {
    let etcd = crate::services::Etcd::start(1);
    raise_under_a_running_node(Store::on(
        Database::sqlite(),
        &format!("--coordinator {}", etcd.url("ids")),
    ));
}

#[cfg(feature = "services")]
#[test]
fn a_lost_etcd_is_replaced_with_every_worker_id_held_back() {
    let etcd = crate::services::Etcd::start(1);
    let store = Store::sqlite();
    let with = |prefix| store.idgen.clone().flag("--coordinator", etcd.url(prefix));
    let mut node = with("lost").start();
    assert_eq!(node.client().call("INCR order").id(), 1);
    node.stop();

    assert_has(with("new").refusal(), "--new-etcd");
    with("new").run("raise --new-etcd --time 1h").success();
    let node = with("new").start();
    assert_eq!(node.client().call("INCR order").id(), 2);
    assert_has(
        node.client().call("IDGEN.SNOW").error(),
        "no free worker ID",
    );
    assert_has(with("lost").refusal(), "does not hold the store's ceilings");
}

#[test]
fn every_ceiling_rises_under_a_new_owner_and_a_dry_run_changes_nothing() {
    let store = Store::sqlite();
    store.serve(&["INCR order", "IDGEN.SNOW", "IDGEN.SNOW js"]);
    let before = store.records();
    assert_has(
        store
            .idgen
            .run("raise --ids 10 --time 1h --dry-run")
            .success(),
        "1 raised",
    );
    assert_eq!(
        (store.records(), store.counters(), store.meta("margin")),
        (before.clone(), "order=1".into(), 0)
    );

    let in_an_hour = Timestamp::now().as_millisecond() + 3_600_000;
    store.idgen.run("raise --ids 10 --time 1h").success();
    let after = store.records();
    assert_eq!((before.len(), after.len()), (2, 3));
    for (owner, ceiling) in after {
        assert!(ceiling >= in_an_hour && before.iter().all(|old| old.0 != owner));
    }
}

#[test]
fn margins_add_up_until_they_are_ended() {
    let store = Store::sqlite();
    for _ in 0..2 {
        store.idgen.run("raise --ids 100 --time 0s").success();
    }
    store.idgen.run("raise --end --dry-run").success();
    assert_eq!(store.serve(&["INCR during"]), [201]);
    assert_has(
        store.idgen.run("raise --end").success(),
        "the margin was 200",
    );
    assert_eq!(store.serve(&["INCR during", "INCR after"]), [202, 1]);
}

#[test]
fn a_site_skips_that_many_of_its_own_ids() {
    let store = Store::on(Database::sqlite(), "--site 1/3");
    assert_eq!(store.serve(&["INCR order"]), [1]);
    store.idgen.run("raise --ids 10 --time 0s").success();
    assert_eq!(store.serve(&["INCR order", "INCR new"]), [34, 31]);
}

#[test]
fn a_tag_that_is_used_up_is_named_and_never_wraps() {
    let store = Store::sqlite();
    store.serve(&[
        "IDGEN.CREATE code SCRAMBLE 6",
        "SET top 9223372036854775000",
    ]);
    let warnings = store.idgen.run("raise --ids 900000 --exhaust *").stderr;
    let node = store.idgen.start();
    for tag in ["code", "top"] {
        assert_has(&warnings, &format!("\"{tag}\" has no IDs left"));
        assert!(node.client().call(["INCR", tag]).is_error());
    }
}

#[test]
fn a_margin_is_required_and_bounded() {
    let store = Store::sqlite();
    for (flags, remedy) in [
        ("--ids a=5", "without a pattern"),
        ("--ids 5 --ids 6", "exactly once"),
        ("--ids 5 --ids =5", "ticket=500"),
        ("--ids 5 --ids a=many", "whole number"),
        ("--nothing-lost --ids 5", "--nothing-lost"),
        ("--time 1h", "--ids"),
        ("--ids 5 --time 60", "such as 20m"),
        ("--ids 5 --time 600h", "48h"),
        ("--ids 5 --time=-1h", "48h"),
        ("--ids 5 --end", "--end"),
    ] {
        assert_has(store.idgen.run(&format!("raise {flags}")).refusal(), remedy);
    }
    assert_eq!(store.meta("margin"), 0);
}
