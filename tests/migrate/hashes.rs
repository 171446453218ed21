//! Hashes of counters, from a real Redis and back.

use crate::common::{Store, complaints};
use crate::export::pipe;
use crate::support::{Redis, assert_has, assert_lacks};

#[test]
fn a_pattern_takes_the_fields_whose_tags_match() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    redis.client().pipeline([
        "HSET ids order 5 user 9007199254740993",
        "HSET app:ids bill 7 other 8",
        "HSET unrelated a 1",
        "SET ids:order 3",
        "LPUSH app x",
        "SET seq 4",
    ]);
    let flags = "--match ids:* --match app:ids:b* --match seq:* --gap 1";
    store.import(&redis.url(), flags).success();
    assert_eq!(
        store.counters(),
        "app:ids:bill=8 ids:order=6 ids:user=9007199254740994"
    );
    let node = store.idgen.start();
    assert_eq!(node.client().call("HINCRBY ids order 1").id(), 7);
}

#[test]
fn a_wildcard_may_stand_for_the_colon_between_key_and_field() {
    let redis = Redis::start();
    redis.client().pipeline([
        "HSET ids order 5 user 6",
        "HSET app:ids reorder 7",
        "SET backorder 8",
        "SET greeting hello",
        "LPUSH queue x",
    ]);
    for (pattern, counters) in [
        ("*order", "app:ids:reorder=7 backorder=8 ids:order=5"),
        ("app:*order", "app:ids:reorder=7"),
        ("ids?user", "ids:user=6"),
        ("ids[.:]user", "ids:user=6"),
        (r"ids\:user", "ids:user=6"),
    ] {
        let store = Store::sqlite();
        let flags = format!("--match {pattern} --gap 0");
        store.import(&redis.url(), &flags).success();
        assert_eq!(store.counters(), counters, "{pattern}");
    }
}

#[test]
fn a_large_hash_is_read_to_its_end() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let fields = (0..2500).map(|field| format!("HSET ids {field} 1"));
    redis.client().pipeline(fields);
    let summary = store.import(&redis.url(), "--match id* --gap 0").success();
    assert_has(summary.replace(',', ""), "2500 created");
}

#[test]
fn a_field_that_is_not_taken_does_not_start_again() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    redis
        .client()
        .pipeline(["HSET ids order 5", "HSET user token hush"]);
    let complaints = complaints(store.import(&redis.url(), "--match ids --match user* --gap 0"));
    assert_has(&complaints, "add --match 'ids:*'");
    assert_has(&complaints, "\"user:token\"");
    assert_lacks(&complaints, "hush");
    let node = store.idgen.start();
    node.client()
        .call("HINCRBY ids order 1")
        .fails("ERR", "exhausted");
}

#[test]
fn an_export_raises_the_fields_of_a_hash_that_redis_has() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    store.serve(&["HSET app:ids order 50 user 60 new 70"]);
    let mut client = redis.client();
    client.call("HSET app:ids order 5 user 600").int();
    pipe(
        &redis,
        &store.idgen.run("export --gap 0 --hash other").success(),
    )
    .success();
    assert_eq!(
        client.call("HMGET app:ids order user new").texts(),
        ["50", "600", "70"]
    );
}

#[test]
fn an_export_needs_the_names_of_the_hashes_that_clients_have_used() {
    for usage in [
        "HINCRBY app:ids order 50",
        "EVAL return(redis.call('HINCRBY',KEYS[1],'order',50)) 1 app:ids",
    ] {
        let (redis, store) = (Redis::start(), Store::sqlite());
        store.serve(&[usage, "INCR app:plain"]);
        assert_has(store.idgen.run("export --gap 0").refusal(), "--hash");

        let commands = store.idgen.run("export --gap 0 --hash *:ids").success();
        pipe(&redis, &commands).success();
        let mut client = redis.client();
        assert_eq!(client.call("HINCRBY app:ids order 1").int(), 51);
        assert_eq!(client.call("EXISTS app").int(), 0);
    }
}
