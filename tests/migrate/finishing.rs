//! The life of an import from Redis: unfinished, serving beside idgen, and finished or abandoned.

use crate::common::{Store, complaints};
use crate::services::Database;
use crate::support::{Redis, assert_has, assert_lacks};

const IMPORT: &str = "--match id:* --gap 100";

fn redis_with(commands: &[&str]) -> Redis {
    let redis = Redis::start();
    let replies = redis.client().pipeline(commands);
    assert!(!replies.iter().any(|reply| reply.is_error()), "{replies:?}");
    redis
}

/// Runs an import that loses its source midway: Redis lets it read only the first database.
fn interrupted_import(store: &Store) -> Redis {
    let redis = redis_with(&["SET id:first 10", "SELECT 1", "SET id:late 1000"]);
    redis.client().call("ACL SETUSER default -select").ok();
    assert_has(
        store.import(&redis.url(), IMPORT).refusal(),
        "stopped short",
    );
    redis.client().call("ACL SETUSER default +select").ok();
    redis
}

fn an_interrupted_import_holds_its_tags_back_until_it_is_run_again(store: Store) {
    let redis = interrupted_import(&store);
    assert_eq!(store.meta("format"), 2);
    let node = store.idgen.start();
    let mut client = node.client();
    for command in ["INCR id:late", "SET id:late 5", "IDGEN.CREATE id:late"] {
        client.call(command).fails("TRYAGAIN", "has not finished");
    }
    assert_eq!(client.call("INCR other").id(), 1);
    assert_has(
        store.import(&redis.url(), "--finish").refusal(),
        "run it again",
    );

    assert_has(store.import(&redis.url(), IMPORT).success(), "--finish");
    let next = ["INCR id:late", "INCR id:new"].map(|draw| client.call(draw).id());
    assert_eq!(next, [1101, 101]);

    redis.client().call("MSET id:new 100 id:unseen 57").ok();
    assert_has(
        store.import(&redis.url(), "--finish").success(),
        "the gap held",
    );
    let next =
        ["INCR id:new", "INCR id:unseen", "INCR id:later"].map(|draw| client.call(draw).id());
    assert_eq!(next, [102, 58, 1]);
    assert_eq!(store.meta("format"), 1);
    let options = store.database.sql("SELECT options FROM idgen_tag");
    assert_lacks(options.concat().concat(), "lowest_id");
    assert_has(
        store.import(&redis.url(), "--finish").refusal(),
        "no import from",
    );
}

#[test]
fn an_import_into_sqlite_from_start_to_finish() {
    an_interrupted_import_holds_its_tags_back_until_it_is_run_again(Store::sqlite());
}

#[test]
fn an_import_into_postgres_from_start_to_finish() {
    let store = Store::on(Database::postgres(), "");
    an_interrupted_import_holds_its_tags_back_until_it_is_run_again(store);
}

#[test]
fn an_import_into_mysql_from_start_to_finish() {
    let store = Store::on(Database::mysql(), "");
    an_interrupted_import_holds_its_tags_back_until_it_is_run_again(store);
}

#[test]
fn abandoning_drops_a_margin_only_when_its_source_is_named() {
    let (store, serving) = (Store::sqlite(), redis_with(&["SET old:a 1"]));
    store
        .import(&serving.url(), "--match old:* --gap 100")
        .success();
    let interrupted = interrupted_import(&store);
    store.idgen.run("import --abandon --dry-run").success();
    assert_has(
        store.idgen.run("import --abandon").success(),
        &interrupted.url(),
    );
    assert_eq!(store.serve(&["INCR id:late", "INCR old:b"]), [1, 101]);

    assert_has(
        store.idgen.run("import --abandon").refusal(),
        &serving.url(),
    );
    let url = serving.url();
    drop(serving);
    store.import(&url, "--abandon").success();
    assert_eq!(
        (store.serve(&["INCR old:c"]), store.meta("format")),
        (vec![1], 1)
    );
}

#[test]
fn a_source_that_has_stopped_or_has_no_counter_leaves_nothing_open() {
    let (store, redis) = (Store::sqlite(), redis_with(&["SET id:a 7"]));
    store
        .import(&redis.url(), "--match typo:* --gap 5")
        .refusal();
    store
        .import(&redis.url(), "--match id:* --gap 5 --dry-run")
        .success();
    assert_lacks(
        store.import(&redis.url(), "--match id:* --gap 0").success(),
        "--finish",
    );
    assert_eq!(store.meta("format"), 1);
    assert_eq!(
        store.serve(&["INCR id:a", "INCR id:b", "INCR typo:a"]),
        [8, 1, 1]
    );
}

#[test]
fn nothing_that_raises_a_tag_hides_a_gap_that_broke() {
    let raises: [fn(&Store, &Redis); 3] = [
        |store, redis| {
            drop(
                store
                    .import(&redis.url(), "--match id:* --gap 5000")
                    .success(),
            )
        },
        |store, _| drop(store.serve(&["SET id:order 5000"])),
        |store, _| drop(store.idgen.run("raise --ids 5000").success()),
    ];
    for raise in raises {
        let (store, redis) = (Store::sqlite(), redis_with(&["SET id:order 1000"]));
        store.import(&redis.url(), IMPORT).success();
        assert_eq!(store.serve(&["INCR id:order"]), [1101]);
        raise(&store, &redis);

        redis.client().call("SET id:order 1100").ok();
        store.import(&redis.url(), "--finish --dry-run").success();
        redis.client().call("SET id:order 1101").ok();
        for check in ["--match id:* --gap 0 --dry-run", "--finish", "--finish"] {
            let complaints = complaints(store.import(&redis.url(), check));
            assert_has(&complaints, "\"id:order\" may have issued IDs from 1101 up");
            assert_has(&complaints, "the gap did not hold");
        }
        assert_eq!(store.meta("format"), 2);
    }
}

#[test]
fn a_repeat_widens_the_gap_of_a_tag_that_has_issued_nothing() {
    let (store, redis) = (Store::sqlite(), redis_with(&["SET id:order 1000"]));
    store.import(&redis.url(), IMPORT).success();
    store
        .import(&redis.url(), "--match id:* --gap 5000")
        .success();
    assert_eq!(store.serve(&["INCR id:order"]), [6001]);
    redis.client().call("SET id:order 6000").ok();
    store.import(&redis.url(), "--finish").success();
}

#[test]
fn a_key_that_appears_later_is_checked_against_where_its_tag_began() {
    let (store, redis) = (
        Store::sqlite(),
        redis_with(&["MSET id:order 1 id:tried 500"]),
    );
    store.serve(&["INCRBY id:before 5000", "INCR id:tried"]);
    assert_has(
        store.import(&redis.url(), IMPORT).stderr,
        "\"id:tried\" may have issued",
    );
    store.serve(&[
        "INCR id:within",
        "INCR id:past",
        "SET id:past 9000",
        "INCR id:tried",
    ]);
    let later = "MSET id:before 1 id:within 100 id:past 101 id:tried 600";
    redis.client().call(later).ok();
    let complaints = complaints(store.import(&redis.url(), "--finish"));
    assert_has(&complaints, "\"id:before\" may have issued IDs from 1 up");
    assert_has(&complaints, "\"id:past\" may have issued IDs from 101 up");
    assert_has(&complaints, "did not hold for the 2 named");
}

#[test]
fn each_of_two_sources_is_finished_apart() {
    let store = Store::sqlite();
    let [first, second] = ["SET id:a 10", "SET id:b 20"].map(|set| redis_with(&[set]));
    for redis in [&first, &second] {
        store.import(&redis.url(), IMPORT).success();
    }
    store.import(&first.url(), "--finish").success();
    assert_eq!(
        store.serve(&["INCR id:b", "SET id:b 900", "INCR id:new"]),
        [121, 101]
    );
    second.client().call("SET id:b 121").ok();
    assert_has(
        store.import(&second.url(), "--finish").refusal(),
        "did not hold",
    );
}

#[test]
fn the_gap_leaves_alone_what_no_source_can_have_and_uses_up_no_new_tag() {
    let (store, redis) = (Store::sqlite(), redis_with(&["SET order 1"]));
    store
        .import(&redis.url(), "--match * --gap 100000000")
        .success();
    let node = store.idgen.start();
    let mut client = node.client();
    client
        .call("IDGEN.CREATE invoice FORMAT I{yyyy}-{n} MAX 99")
        .ok();
    assert!(client.call("IDGEN.SEG invoice").text().ends_with("-1"));
    client.call("IDGEN.CREATE code SCRAMBLE 6").ok();
    client.call("IDGEN.SEG code").id();
    client
        .call("IDGEN.CREATE ticket MAX 9999")
        .fails("ERR", "--finish");
    store.import(&redis.url(), "--finish").success();
    client.call("IDGEN.CREATE ticket MAX 9999").ok();
    assert_eq!(client.call("INCR ticket").id(), 1);
}

#[test]
fn a_refused_counter_is_exhausted_until_an_import_takes_it() {
    let (mut store, redis) = (
        Store::sqlite(),
        redis_with(&["MSET id:small 950 id:over 2000 id:bad x"]),
    );
    store.idgen = store.idgen.config("[[tags]]\nmatch = 'id:*'\nmax = 1000");
    let node = store.idgen.start();
    let mut client = node.client();
    let complaints = complaints(store.import(&redis.url(), IMPORT));
    assert_has(&complaints, "\"id:small\": it would skip from 950 to 1050");
    assert_has(&complaints, "\"id:over\": it is at 2000, which is past");
    for tag in ["id:small", "id:over", "id:bad"] {
        client.call(["INCR", tag]).fails("ERR", "exhausted");
    }

    redis.client().call("SET id:bad 7").ok();
    store
        .import(&redis.url(), "--match id:* --skip id:over --gap 10")
        .success();
    let next = ["INCR id:small", "INCR id:bad"].map(|draw| client.call(draw).id());
    assert_eq!(next, [961, 18]);
    client.call("IDGEN.CREATE id:small MAX 1000").ok();
    client.call("IDGEN.ALTER id:over MAX 9999").ok();
    assert_eq!(client.call("INCR id:over").id(), 2001);
}

#[test]
fn a_gap_that_would_use_up_a_tag_leaves_it_as_it_was() {
    let (store, redis) = (Store::sqlite(), redis_with(&["SET id:ticket 5"]));
    store.serve(&["IDGEN.CREATE id:ticket MAX 105"]);
    assert_has(
        complaints(store.import(&redis.url(), IMPORT)),
        "lower --gap",
    );
    assert_eq!(store.counters(), "id:ticket=0");
}

#[test]
fn what_may_surprise_the_callers_is_pointed_out() {
    let redis = redis_with(&[
        "MSET id:i32 2147483600 id:u32 4294967200 id:js 9007199254740900 id:twice 1",
        "MSET id:below 2147483546 id:above 2147483648 id:lasting 1",
        "SET id:daily 1 EX 900",
        "SELECT 2",
        "MSET id:twice 2 id:once 1",
    ]);
    let outcome = Store::sqlite().import(&redis.url(), &format!("{IMPORT} --dry-run"));
    let is_warning = |line: &&str| line.contains("WARN");
    let warnings: Vec<_> = outcome.stderr.lines().filter(is_warning).collect();
    for part in [
        "\"id:i32\" skips from 2147483600 to 2147483700, past 2^31",
        "\"id:u32\" skips from 4294967200 to 4294967300, past 2^32",
        "\"id:js\" skips from 9007199254740900 to 9007199254741000, past 2^53",
        "\"id:daily\" expires",
        "\"id:twice\" is in databases 0 and 2",
    ] {
        assert_has(warnings.concat(), part);
    }
    assert_eq!(warnings.len(), 5, "{warnings:#?}");

    redis.client().call("ACL SETUSER default -pttl").ok();
    let outcome = Store::sqlite().import(&redis.url(), IMPORT);
    assert_has(&outcome.stderr, "allow PTTL");
    outcome.success();
}
