//! The rules of every import, shown with other systems' tables on SQLite.

use crate::common::{Store, complaints};
use crate::services::Database;
use crate::support::{Idgen, assert_has, assert_lacks};

/// A CosId table with these rows.
fn cosid(rows: &str) -> Database {
    let source = Database::sqlite();
    source.sql(&format!(
        "CREATE TABLE cosid (name TEXT PRIMARY KEY, last_max_id INTEGER);
         INSERT INTO cosid VALUES {rows}"
    ));
    source
}

#[test]
fn each_systems_counter_is_read_by_its_own_convention() {
    let source = cosid("('c', 100)");
    source.sql(
        "CREATE TABLE leaf_alloc (biz_tag TEXT, max_id INTEGER);
         INSERT INTO leaf_alloc VALUES ('l', 100), ('m', 0);
         CREATE TABLE tiny_id_info (biz_type TEXT, max_id INTEGER);
         INSERT INTO tiny_id_info VALUES ('t', 100)",
    );
    let target = Store::sqlite();
    let refusal = target.import(&source.url(), "--gap 0").refusal();
    assert_has(refusal, "--from leaf or --from tinyid or --from cosid");
    for system in ["leaf", "tinyid", "cosid"] {
        target
            .import(&source.url(), &format!("--from {system} --gap 0"))
            .success();
    }
    assert_eq!(
        target.serve(&["INCR l", "INCR m", "INCR t", "INCR c"]),
        [100, 1, 101, 101]
    );
}

#[test]
fn an_import_only_raises_and_gives_revisions_only_to_what_it_changed() {
    let (source, target) = (
        cosid("('low', 5), ('high', 500), ('more', 700), ('new', 7)"),
        Store::sqlite(),
    );
    target.serve(&["SET low 100", "SET high 100", "SET more 100"]);
    assert_has(
        target.import(&source.url(), "--gap 10").success(),
        "1 created, 2 raised, 1 unchanged",
    );
    assert_has(
        target.import(&source.url(), "--gap 10").success(),
        "0 created, 0 raised, 4 unchanged",
    );
    assert_eq!(target.counters(), "high=510 low=100 more=710 new=17");
    let revisions = target
        .database
        .sql("SELECT tag, stamp FROM idgen_tag WHERE stamp > 0 ORDER BY stamp");
    // Each of the three commits that wrote has a revision of its own, before those of its tags.
    assert_eq!(
        (revisions.concat().join(" "), target.meta("revision")),
        ("high 3 more 4".into(), 5)
    );
}

#[test]
fn a_dry_run_shows_each_change_and_makes_none() {
    let (source, target) = (cosid("('order', 500), ('user', 7)"), Store::sqlite());
    target.serve(&["SET order 100"]);
    let outcome = target.import(&source.url(), "--gap 10 --dry-run");
    assert_has(&outcome.stderr, "\"order\" would continue above 510");
    assert_has(outcome.success(), "1 created, 1 raised");
    assert_eq!(
        (target.counters(), target.meta("revision")),
        ("order=100".into(), 0)
    );
}

#[test]
fn a_new_tag_takes_its_rule_and_the_margin() {
    let (source, mut target) = (cosid("('invoice:1', 50)"), Store::sqlite());
    target.idgen = target
        .idgen
        .config("[[tags]]\nmatch = 'invoice:*'\nstrict = true\nstep = 7");
    target.idgen.run("raise --ids 1000 --time 0s").success();
    target.import(&source.url(), "--gap 5").success();
    let node = target.idgen.start();
    assert_eq!(node.client().call("INCR invoice:1").id(), 1056);
    node.client()
        .call("IDGEN.CREATE invoice:1 STEP 7 STRICT")
        .ok();
}

#[test]
fn what_cannot_be_taken_is_named_and_the_rest_is_taken() {
    let long = "x".repeat(129);
    let source = cosid(&format!(
        "('good', 1), ('minus', -1), ('word', 'x'), ('{long}', 1), \
         ('top', 9223372036854775807), ('coded', 1), \
         ('vetoed', 1), ('zed', 2), (char(31) || 'period', 1)"
    ));
    let target = Store::sqlite();
    target.serve(&["IDGEN.CREATE coded SCRAMBLE 6"]);
    target.database.sql(
        "CREATE TRIGGER veto BEFORE INSERT ON IdGen WHEN NEW.tag = 'vetoed' \
         BEGIN SELECT RAISE(ABORT, 'no way'); END",
    );
    let outcome = target.import(&source.url(), "--gap 1");
    assert_has(
        &outcome.stdout,
        "2 created, 0 raised, 0 unchanged, 0 skipped, 7 refused",
    );
    let complaints = complaints(outcome);
    for part in [
        "\"minus\"",
        "\"word\"",
        &long,
        "\"top\"",
        "\"coded\"",
        "\"vetoed\": no way",
        "period",
    ] {
        assert_has(&complaints, part);
    }
    assert_eq!(
        target.counters(),
        "coded=0 good=2 minus=1 top=9223372036854775807 word=1 zed=3"
    );
    let skips = "--gap 1 --skip [mwxtcv]* --skip ?period";
    assert_has(
        target.import(&source.url(), skips).success(),
        "2 unchanged, 7 skipped, 0 refused",
    );
}

#[test]
fn a_table_of_many_pages_is_read_whole() {
    let (source, target) = (cosid("('0', 0)"), Store::sqlite());
    source.sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) \
         INSERT INTO cosid SELECT i, i FROM n",
    );
    assert_has(
        target.import(&source.url(), "--gap 1").success(),
        "5001 created",
    );
    let right = target
        .database
        .sql("SELECT count(*) FROM IdGen WHERE max_id = tag + 1");
    assert_eq!(right, [["5001"]]);
}

#[test]
fn a_running_node_follows_and_a_repeat_still_waits_for_it() {
    let (source, target) = (cosid("('order', 0)"), Store::sqlite());
    let node = target.idgen.start();
    assert_eq!(node.client().call("INCR order").id(), 1);
    // Paused between transactions, or it would hold SQLite's lock.
    let session = target.database.session();
    session.sql("BEGIN IMMEDIATE");
    node.pause();
    session.sql("ROLLBACK");
    for _ in 0..2 {
        let refusal = target.import(&source.url(), "--gap 500").refusal();
        assert_has(refusal, &format!("at {}", node.address()));
    }
    node.resume();
    assert_has(
        target.import(&source.url(), "--gap 500").success(),
        "1 unchanged",
    );
    assert_eq!(node.client().call("INCR order").id(), 501);
}

#[test]
fn a_source_that_ran_past_its_gap_is_pointed_out() {
    let (source, target) = (cosid("('order', 100)"), Store::sqlite());
    target.import(&source.url(), "--gap 50").success();
    assert_eq!(target.serve(&["INCR order"]), [151]);
    source.sql("UPDATE cosid SET last_max_id = 150");
    assert_lacks(target.import(&source.url(), "--gap 0").stderr, "duplicates");
    source.sql("UPDATE cosid SET last_max_id = 151");
    assert_has(
        target.import(&source.url(), "--gap 0").stderr,
        "\"order\" may have issued IDs from 151 up",
    );
}

#[test]
fn a_mistaken_command_says_what_is_missing() {
    let (source, empty, target) = (cosid("('a', 1)"), Database::sqlite(), Store::sqlite());
    empty.sql("CREATE TABLE other (a)");
    let (url, empty) = (source.url(), empty.url());
    for (words, remedy) in [
        (url.clone(), "--gap"),
        (format!("{url} --gap 9223372036854775807"), "--gap"),
        (format!("{url} --gap 1 --match *"), "only for Redis"),
        (format!("{url} --gap 1 --from leaf"), "leaf_alloc"),
        (format!("{empty} --gap 1"), "has no leaf_alloc"),
        ("ftp://me:secret@host --gap 1".into(), "redis://"),
        ("redis://:secret@127.0.0.1:0 --gap 1".into(), "--match"),
        ("redis://:secret@127.0.0.1:0 --match *".into(), "--gap"),
        (
            "redis://:12/secret@127.0.0.1:0 --match * --gap 1".into(),
            "percent-encode",
        ),
    ] {
        let refusal = target.import(&words, "").refusal();
        assert_has(&refusal, remedy);
        assert_lacks(&refusal, "secret");
    }
    assert_has(
        Idgen::new().run(&format!("import {url} --gap 1")).refusal(),
        "idgen init",
    );
    source.sql("DELETE FROM cosid");
    assert_has(target.import(&url, "--gap 1").refusal(), "found no counter");
    assert_eq!(target.counters(), "");
}
