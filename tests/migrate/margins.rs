//! Raises of tags that have little room, and of layouts that borrow.

use jiff::{SignedDuration, Timestamp};

use crate::common::{Store, complaints};
use crate::services::Database;
use crate::support::{assert_has, assert_lacks};

const PATTERNS: &str = "--ids 100000000 --ids ticket*=500 --ids code=1000 --ids invoice*=50";

fn with_small_tags(store: Store) -> Store {
    store.serve(&[
        "IDGEN.CREATE code SCRAMBLE 8",
        "IDGEN.CREATE ticket MAX 9999",
        "IDGEN.CREATE invoice FORMAT I{n} MAX 9999",
        "INCR ticket",
        "IDGEN.SEG invoice",
        "INCR order",
    ]);
    store
}

fn small_tags_need_their_own_margins(store: Store) {
    let store = with_small_tags(store);
    let before = store.counters();
    let complaints = complaints(store.idgen.run("raise --ids 100000000 --time 20m"));
    for part in [
        "\"code\"",
        "\"ticket\": it is at 1 of 9999",
        "\"invoice\"",
        "nothing was changed",
    ] {
        assert_has(&complaints, part);
    }
    assert_eq!((store.counters(), store.meta("margin")), (before, 0));

    for _ in 0..2 {
        store.idgen.run(&format!("raise {PATTERNS}")).success();
    }
    let node = store.idgen.start();
    let mut client = node.client();
    client.call("IDGEN.CREATE ticket2 MAX 9999").ok();
    client
        .call("IDGEN.CREATE invoice2 FORMAT J{n} MAX 9999")
        .ok();
    let draws = ["INCR order", "INCR new", "INCR ticket", "INCR ticket2"];
    let ids = draws.map(|draw| client.call(draw).id());
    assert_eq!(ids, [200_000_002, 200_000_001, 1002, 1001]);
    let texts = ["invoice", "invoice2"].map(|tag| client.call(["IDGEN.SEG", tag]).text());
    assert_eq!(texts, ["I102", "J101"]);
    client.call("IDGEN.SEG code").id();

    assert_eq!(store.meta("format"), 2);
    store.idgen.run("raise --end").success();
    assert_eq!(
        (client.call("INCR ticket3").id(), store.meta("format")),
        (1, 1)
    );
}

#[test]
fn small_tags_on_sqlite_need_their_own_margins() {
    small_tags_need_their_own_margins(Store::sqlite());
}

#[cfg(feature = "services")]
#[test]
fn small_tags_on_postgres_need_their_own_margins() {
    small_tags_need_their_own_margins(Store::on(Database::postgres(), ""));
}

#[cfg(feature = "services")]
#[test]
fn small_tags_on_mysql_need_their_own_margins() {
    small_tags_need_their_own_margins(Store::on(Database::mysql(), ""));
}

#[test]
fn a_margin_may_not_use_up_the_present_period() {
    let store = Store::sqlite();
    store.serve(&[
        "IDGEN.CREATE bill FORMAT B{n} MAX 999",
        "IDGEN.SEG bill 900",
    ]);
    assert_has(
        complaints(store.idgen.run("raise --ids 99")),
        "\"bill\": it is at 900 of 999",
    );
    store.idgen.run("raise --ids 98").success();
}

#[test]
fn no_new_tag_or_period_is_born_used_up() {
    let store = Store::sqlite();
    store.serve(&["IDGEN.CREATE bill FORMAT B{n} MAX 999"]);
    assert_has(
        store.idgen.run("raise --new-tags a=1").refusal(),
        "no margin",
    );
    store
        .idgen
        .run("raise --ids 100000000 --exhaust bill")
        .success();
    let node = store.idgen.start();
    let mut client = node.client();
    for command in [
        "IDGEN.CREATE ticket MAX 9999",
        "IDGEN.CREATE code SCRAMBLE 6",
        "IDGEN.SEG bill",
    ] {
        client.call(command).fails("ERR", "--new-tags");
    }

    store
        .idgen
        .run("raise --new-tags ticket=500 --new-tags bill=20")
        .success();
    client.call("IDGEN.CREATE ticket MAX 9999").ok();
    let ids = ["INCR ticket", "INCR other"].map(|draw| client.call(draw).id());
    assert_eq!(ids, [501, 100_000_001]);
    assert_eq!(client.call("IDGEN.SEG bill").text(), "B21");
}

#[test]
fn margins_by_pattern_move_to_another_store() {
    let (source, target) = (with_small_tags(Store::sqlite()), Store::sqlite());
    source.idgen.run(&format!("raise {PATTERNS}")).success();
    target.import(&source.url(), "").success();
    let draws = ["INCR ticket", "INCR ticket2", "INCR new"];
    assert_eq!(target.serve(&draws), [502, 501, 100_000_001]);
}

/// How long from now it is until the time that follows these words, in whole minutes.
fn minutes_until(text: &str, words: &str) -> i64 {
    let time = text
        .split_once(words)
        .unwrap()
        .1
        .split_inclusive('Z')
        .next();
    let wait = time
        .unwrap()
        .parse::<Timestamp>()
        .unwrap()
        .duration_since(Timestamp::now());
    (wait + SignedDuration::from_secs(45)).as_mins()
}

#[test]
fn snowflakes_pause_for_the_lead_the_clock_error_and_the_borrow() {
    let borrowing = "[layouts.js]\npreset = 'js'\nborrow = '1h'";
    for (flags, minutes) in [("", 20), ("--time 0s", 15), ("--time 20m", 35)] {
        let raise = format!("raise --ids 1 {flags}");
        let store = Store::sqlite();
        let configured = store.idgen.clone().config(borrowing);
        let output = configured.run(&format!("{raise} --dry-run")).success();
        assert_eq!(minutes_until(&output, "resume after "), minutes + 60);

        let output = store.idgen.run(&raise).success();
        assert_eq!(minutes_until(&output, "resume after "), minutes);
        let node = configured.start();
        for (command, minutes) in [("IDGEN.SNOW", minutes), ("IDGEN.SNOW js", minutes + 60)] {
            let refusal = node.client().call(command).error();
            assert_eq!(minutes_until(&refusal, "until "), minutes, "{refusal}");
        }
    }
}

#[cfg(feature = "services")]
#[test]
fn snowflakes_go_on_only_if_an_etcd_holds_the_ceilings() {
    let raise = "raise --ids 10 --tags-only";
    assert_has(
        Store::sqlite().idgen.run(raise).refusal(),
        "its own ceilings",
    );
    let etcd = crate::services::Etcd::start(1);
    let store = Store::on(
        Database::sqlite(),
        &format!("--coordinator {}", etcd.url("ids")),
    );
    store.serve(&["INCR order", "IDGEN.SNOW"]);
    assert_lacks(store.idgen.run(raise).success(), "snowflakes");
    assert_eq!(store.serve(&["INCR order", "IDGEN.SNOW"])[0], 12);
}
