//! Back to a real Redis, through `redis-cli --pipe`.

use std::process::Command;

use crate::common::{Load, Store, complaints};
use crate::services::Database;
use crate::support::{Outcome, Redis, Reply, assert_distinct, assert_has, assert_lacks};

pub fn pipe(redis: &Redis, commands: &str) -> Outcome {
    Outcome::of(
        Command::new("redis-cli").args(["-u", &redis.url(), "--pipe"]),
        commands,
    )
}

#[test]
fn the_steps_back_to_redis() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let mut node = store.idgen.start();
    let old_callers = Load::of(node.client(), "INCR order");
    assert_has(
        pipe(&redis, &store.idgen.run("export --gap 100000000").success()).success(),
        "errors: 0",
    );
    let new_callers = Load::of(redis.client(), "INCR order");
    let old = old_callers.stop();
    node.stop();
    pipe(&redis, &store.idgen.run("export --gap 0").success()).success();
    assert_distinct(&[old, new_callers.stop()].concat());
}

#[test]
fn a_key_only_rises_and_every_bit_counts() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let top = i64::MAX;
    let values = [
        0,
        9,
        10,
        99,
        (1 << 53) - 1,
        1 << 53,
        (1 << 53) + 1,
        top - 3,
        top - 2,
        top - 1,
    ];
    let pairs: Vec<_> = values
        .into_iter()
        .chain([-100, top])
        .flat_map(|old| values.map(|ours| (old, ours)))
        .collect();
    let sets = |value: fn(i64, i64) -> i64| {
        pairs
            .iter()
            .map(move |&(old, ours)| format!("SET {old}/{ours} {}", value(old, ours)))
    };
    redis.client().pipeline(sets(|old, _| old));
    let node = store.idgen.start();
    node.client()
        .pipeline(sets(|_, ours| ours))
        .iter()
        .for_each(Reply::ok);
    let awkward = "o'r\"d er \\ ö]]";
    node.client().call(["SET", awkward, "4"]).ok();

    pipe(&redis, &store.idgen.run("export --gap 2").success()).success();
    let mut client = redis.client();
    for (old, ours) in pairs {
        assert_eq!(
            client.call(format!("GET {old}/{ours}")),
            Reply::bulk(old.max(ours.saturating_add(2)))
        );
    }
    assert_eq!(client.call(["INCR", awkward]).int(), 7);
}

#[test]
fn what_redis_cannot_continue_is_named_and_no_value_is_overwritten() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let tags = [
        "IDGEN.CREATE code SCRAMBLE 6",
        "IDGEN.CREATE bill FORMAT B{n}",
        "IDGEN.SEG bill",
    ];
    store.serve(&[&tags[..], &["INCR order", "INCR word", "INCR hash"]].concat());
    assert_has(store.idgen.run("export").refusal(), "--gap");
    let outcome = store.idgen.run("export --gap 0");
    redis.client().pipeline(["SET word x", "HSET hash a 1"]);
    let piped = pipe(&redis, &outcome.stdout);
    let complaints = complaints(outcome);
    assert_has(&complaints, "\"code\": it is scrambled");
    assert_has(&complaints, "\"bill\": it is formatted");
    assert_eq!(piped.code, Some(1));
    for key in ["word", "hash"] {
        assert_has(format!("{piped:?}"), &format!("the key {key} holds"));
    }
    let replies = redis.client().pipeline(["DBSIZE", "GET order", "GET word"]);
    assert_eq!(replies, [Reply::Int(3), Reply::bulk(1), Reply::bulk("x")]);
}

#[test]
fn a_site_warns_of_the_others() {
    let store = Store::on(Database::sqlite(), "--site 1/2");
    assert_has(
        store.idgen.run("export --gap 0").stderr,
        "stop and export the others",
    );
}

#[test]
fn after_an_export_without_a_gap_only_redis_issues_until_an_import_brings_all_back() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    store.serve(&["INCRBY order 10", "INCR user"]);
    pipe(&redis, &store.idgen.run("export --gap 0").success()).success();
    let node = store.idgen.start();
    let mut client = node.client();
    for command in ["INCR order", "SET order 11", "INCR new"] {
        client.call(command).fails("ERR", "exported to Redis");
    }
    assert_eq!(redis.client().call("INCR order").id(), 11);

    assert_has(
        store
            .import(&redis.url(), "--match order --gap 0")
            .refusal(),
        "\"user\"",
    );
    client.call("INCR user").fails("ERR", "exported to Redis");
    let back = store.import(&redis.url(), "--match * --gap 0");
    assert_lacks(&back.stderr, "duplicates");
    back.success();
    let ids = ["INCR order", "INCR user"].map(|draw| client.call(draw).id());
    assert_eq!((ids, store.meta("format")), ([12, 2], 1));
}

fn a_final_export_under_load(store: Store) {
    let (redis, node) = (Redis::start(), store.idgen.start());
    node.client()
        .call("IDGEN.CREATE bill FORMAT B{n} STRICT")
        .ok();
    node.client().call("IDGEN.CREATE order STRICT").ok();
    let mut client = node.client();
    let old_callers = std::thread::spawn(move || {
        let replies = std::iter::repeat_with(|| client.call("INCR order"));
        let issued = replies.take_while(|reply| !reply.is_error());
        issued.map(|reply| reply.id()).last()
    });
    assert_has(store.idgen.run("export --gap 0").refusal(), "live nodes");
    pipe(&redis, &store.idgen.run("export --final").stdout).success();
    let last = old_callers.join().unwrap().unwrap();
    assert_eq!(redis.client().call("INCR order").id(), last + 1);
    assert_eq!(node.client().call("IDGEN.SEG bill").text(), "B1");
    node.client().call("IDGEN.SNOW").id();

    store.idgen.run("export --abandon").success();
    assert_eq!(node.client().call("INCR order").id(), last + 1);
}

#[test]
fn a_final_export_from_postgres_ends_the_leases_of_a_running_node() {
    a_final_export_under_load(Store::on(Database::postgres(), ""));
}

#[test]
fn a_final_export_from_mysql_ends_the_leases_of_a_running_node() {
    a_final_export_under_load(Store::on(Database::mysql(), ""));
}
