//! Imports, exports and raises of stores that have gapless tags.

use testkit::assert_has;
use testkit::services::Database;

use crate::common::{INVOICE, ask, audit, init};

const ALL_KEYS: &str =
    "SELECT tag, period, number, document_key, id FROM idgen_key ORDER BY 1, 2, 3";

/// A store without nodes, in which `invoice` has two periods and `t` more keys than one commit.
fn source() -> Database {
    let database = Database::sqlite();
    let mut node = init(&database).start();
    let mut client = node.client();
    client.call(INVOICE).ok();
    client.call("IDGEN.RAISE invoice 812 AT 2020-07-01").ok();
    ask(&mut client, "invoice", "a AT 2020-07-01").text();
    ask(&mut client, "invoice", "b AT 2021-07-01").text();
    client.call("IDGEN.CREATE t GAPLESS").ok();
    client.pipeline((1..=5000).map(|index| format!("IDGEN.SEG t KEY k{index}")));
    client.call("IDGEN.CREATE unused GAPLESS").ok();
    node.stop();
    database
}

#[test]
fn a_move_between_stores_keeps_every_key() {
    let mut from = source();
    let keys = from.sql(ALL_KEYS);
    #[cfg(feature = "services")]
    let targets = [Database::postgres(), Database::mysql(), Database::sqlite()];
    #[cfg(not(feature = "services"))]
    let targets = [Database::sqlite()];
    for to in targets {
        let import = format!("import {} --gap 1000", from.url());
        init(&to).run(&import).success();
        assert_eq!(to.sql(ALL_KEYS), keys);
        assert_eq!(to.sql("SELECT format FROM idgen_meta"), [["2"]]);
        assert_has(init(&to).run(&import).success(), "0 created, 0 raised");
        from = to;
    }

    let node = init(&from).start();
    let mut client = node.client();
    client.call("IDGEN.RAISE t 6000").fails("ERR", "gap");
    assert_eq!(ask(&mut client, "t", "k4999").int(), 4999);
    assert_eq!(ask(&mut client, "t", "new").int(), 5001);
    assert_eq!(ask(&mut client, "unused", "new").int(), 1);
    assert_eq!(ask(&mut client, "invoice", "a").text(), "F-2020-00813");
    ask(&mut client, "invoice", "c AT 2020-12-31").text();
    let expected = ["2020 813 814 2 0", "2021 1 1 1 0"];
    assert_eq!(audit(|query| from.sql(query)), expected);
}

#[test]
fn a_series_that_the_target_has_begun_is_refused_before_the_seal() {
    let (from, to) = (source(), Database::sqlite());
    let target = init(&to);
    let node = target.start();
    let mut client = node.client();
    client.call("IDGEN.CREATE t GAPLESS").ok();
    assert_eq!(ask(&mut client, "t", "own").int(), 1);
    let refused = target.run(&format!("import {}", from.url()));
    assert_has(&refused.stderr, "has numbered other keys here");
    assert_has(refused.refusal(), "nothing was changed");
    assert_eq!(from.sql("SELECT sealed FROM idgen_meta"), [["0"]]);

    // A tag that was left behind can still follow, with its keys.
    let import = format!("import {} --skip t", from.url());
    let without_two = format!("{import} --skip invoice --skip unused");
    target.run(&without_two).success();
    ask(&mut client, "invoice", "a").fails("ERR", "not gapless");
    target.run(&import).success();
    assert_eq!(ask(&mut client, "invoice", "a").text(), "F-2020-00813");
    assert_eq!(ask(&mut client, "unused", "a").int(), 1);
    assert_eq!(ask(&mut client, "t", "k7").int(), 2);
}

#[test]
fn no_key_is_numbered_until_an_import_has_brought_them_all() {
    let (from, to) = (source(), Database::sqlite());
    let target = init(&to);
    to.sql(
        "CREATE TRIGGER full BEFORE INSERT ON idgen_key WHEN NEW.number = 5000 \
         BEGIN SELECT RAISE(ABORT, 'no room'); END",
    );
    let node = target.start();
    let mut client = node.client();
    client.call("IDGEN.CREATE t GAPLESS").ok();
    let import = format!("import {}", from.url());
    assert_has(target.run(&import).refusal(), "no room");
    ask(&mut client, "t", "k5000").fails("TRYAGAIN", "has not finished");
    to.sql("DROP TRIGGER full");
    target.run(&import).success();
    assert_eq!(ask(&mut client, "t", "k5000").int(), 5000);
}

#[test]
fn only_a_raise_with_a_margin_leaves_a_gap() {
    let database = source();
    let idgen = init(&database);
    let export = idgen.run("export --final");
    assert_has(&export.stderr, "it is gapless, and Redis can only count");
    idgen.run("raise --ids 100 --ids t=0").success();
    let node = idgen.start();
    let mut client = node.client();
    client.call("IDGEN.RAISE t 6000").fails("ERR", "gap");
    assert_eq!(ask(&mut client, "t", "new").int(), 5001);
    assert_eq!(ask(&mut client, "invoice", "a").text(), "F-2020-00813");
    ask(&mut client, "invoice", "c AT 2020-12-31").text();
    let expected = ["2020 813 914 2 100", "2021 1 1 1 0"];
    assert_eq!(audit(|query| database.sql(query)), expected);
}
