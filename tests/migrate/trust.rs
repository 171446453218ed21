//! What the tools do with a store that is in doubt, and beside nodes that read only format 1.

use crate::common::Store;
use crate::services::Database;
use crate::support::{assert_has, assert_lacks};

/// A store that has issued the ID 1 of `order`, moved to another file.
fn moved_store() -> Store {
    let (original, database) = (Store::sqlite(), Database::sqlite());
    original.serve(&["INCR order"]);
    let url = database.url();
    let path = url.strip_prefix("sqlite://").unwrap();
    original.database.sql(&format!("VACUUM INTO '{path}'"));
    let idgen = crate::support::Idgen::new().flag("--store", &url);
    Store { database, idgen }
}

fn edit_meta(store: &Store, expression: &str) {
    let update = format!("UPDATE idgen_entry SET value = {expression} WHERE key = 'store/meta'");
    store.database.sql(&update);
}

fn secret(store: &Store) -> String {
    let select = "SELECT value ->> 'secret' FROM idgen_entry WHERE key = 'store/meta'";
    store.database.sql(select).concat().concat()
}

/// Adds the report of a node that reads only format 1 and confirms nothing, for some seconds.
fn add_old_node(store: &Store, seconds: u64) {
    let node = "0123456789abcdef0123456789abcdef";
    let report = format!(
        r#"{{"node": "{node}", "host": "elder", "address": "127.0.0.1:0", "clock": 0,
            "serving": false, "workers": {{}}, "progress": {{"server": "", "revision": 0}}}}"#
    );
    let expires = format!("(unixepoch() + {seconds}) * 1000");
    let insert = format!("INSERT INTO idgen_entry VALUES ('node/{node}', '{report}', {expires})");
    store.database.sql(&insert);
}

#[test]
fn a_moved_store_is_neither_source_nor_target_until_an_operator_vouches() {
    let (moved, other) = (moved_store(), Store::sqlite());
    moved.idgen.run("raise --nothing-lost --dry-run").success();
    for outcome in [
        moved.import(&other.url(), ""),
        other.import(&moved.url(), ""),
        moved.idgen.run("import --abandon"),
        moved.idgen.run("export --gap 5"),
        moved.idgen.run("raise --end"),
    ] {
        assert_has(outcome.refusal(), "--nothing-lost");
    }
    assert_eq!((moved.meta("sealed"), other.meta("sealed")), (0, 0));

    moved.idgen.run("raise --nothing-lost").success();
    assert_eq!(moved.serve(&["INCR order", "IDGEN.SNOW"])[0], 2);
}

#[test]
fn a_known_loss_needs_margins_and_a_refused_tag_keeps_the_doubt() {
    let store = moved_store();
    edit_meta(
        &store,
        r#"json_set(value, '$.trust.doubt', json('{"round": 9, "origin": {}, "cause": "a test",
            "lost_commits": true, "awaited": [], "vouched": [], "witnessed": true,
            "uncovered": "no node holds them"}'))"#,
    );
    let refusal = store.idgen.run("raise --nothing-lost").refusal();
    assert_has(refusal, "lost commits (a test), and no node holds them");

    let veto = "CREATE TRIGGER veto BEFORE UPDATE ON IdGen BEGIN SELECT RAISE(ABORT, 'no'); END";
    store.database.sql(veto);
    assert_has(
        store.idgen.run("raise --ids 10").refusal(),
        "doubt about the store remains",
    );
    assert_has(store.idgen.run("check").refusal(), "in doubt");
    store.database.sql("DROP TRIGGER veto");
    store.idgen.run("raise --ids 10").success();
    assert_eq!(
        (store.serve(&["INCR order"]), store.meta("format")),
        (vec![12], 1)
    );
}

#[test]
fn a_raise_outwaits_the_report_of_a_dead_node_in_the_backup() {
    let store = moved_store();
    add_old_node(&store, 6);
    store.idgen.run("raise --ids 10").success();
    assert_eq!(store.serve(&["INCR order"]), [12]);
}

#[test]
fn nothing_that_needs_format_2_stops_a_live_node_of_format_1() {
    let (source, store) = (Store::sqlite(), Store::sqlite());
    store.serve(&[]);
    add_old_node(&store, 55);
    let import = format!("import {}", source.url());
    for words in [&import, "export --final", "raise --ids 5 --ids a=1"] {
        let refusal = store.idgen.run(words).refusal();
        assert_has(refusal, "on elder; upgrade or stop");
    }
    assert_eq!((store.meta("format"), source.meta("sealed")), (1, 0));
    store.idgen.run("raise --ids 5").success();
}

#[test]
fn only_a_store_without_a_secret_is_warned_of_lost_scramble_keys() {
    let store = Store::sqlite();
    assert_lacks(store.idgen.run("raise --ids 1").success(), "scrambled");
    edit_meta(&store, "json_remove(value, '$.secret')");
    assert_has(
        store.idgen.run("raise --ids 1").success(),
        "has lost its key",
    );
}

#[test]
fn the_secret_stays_with_the_tags_that_may_have_been_forgotten() {
    let store = |commands: &[&str], words: &str| {
        let store = Store::sqlite();
        store.serve(commands);
        store.idgen.run(words).success();
        store
    };
    let new = || store(&[], "check");
    let used = || store(&["INCR a"], "check");
    let restored = || store(&["INCR a"], "raise --ids 5");

    for (source, target) in [(used(), new()), (restored(), used())] {
        assert_ne!(secret(&target), secret(&source));
        target.import(&source.url(), "").success();
        assert_eq!(secret(&target), secret(&source));
    }
    for target in [used(), restored()] {
        let (own, source) = (secret(&target), used());
        target.import(&source.url(), "").success();
        assert_eq!(secret(&target), own);
    }
    let source = restored();
    assert_has(
        restored().import(&source.url(), "").refusal(),
        "its own secret",
    );
    assert_eq!(source.meta("sealed"), 0);
}
