//! From a real Redis.

use crate::common::{Load, Store, complaints};
use crate::services::{Certificates, Database};
use crate::support::{Port, Redis, assert_distinct, assert_has, assert_lacks, eventually};

#[test]
fn the_steps_from_a_live_redis() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let old_callers = Load::of(redis.client(), "INCR id:order");
    let node = store.idgen.start();
    store
        .import(&redis.url(), "--match id:* --gap 100000000 --dry-run")
        .success();
    store
        .import(&redis.url(), "--match id:* --gap 100000000")
        .success();
    let new_callers = Load::of(node.client(), "INCR id:order");
    let old = old_callers.stop();
    let check = store.import(&redis.url(), "--match id:* --gap 0 --dry-run");
    assert_lacks(&check.stderr, "duplicates");
    assert_has(check.success(), "0 created, 0 raised, 1 unchanged");
    store.import(&redis.url(), "--finish").success();
    assert_distinct(&[old, new_callers.stop()].concat());
}

#[test]
fn the_highest_of_all_databases_wins() {
    let (redis, store) = (Redis::start(), Store::on(Database::postgres(), ""));
    let sets = [
        "MSET a 5 b 90 other 1",
        "SELECT 3",
        "MSET a 50 b 9",
        "SELECT 15",
        "SET c 9007199254740993 EX 900",
    ];
    redis.client().pipeline(sets);
    assert_has(
        store
            .import(
                &format!("{}/3", redis.url()),
                "--match [ab] --match c --gap 1",
            )
            .success(),
        "3 created",
    );
    assert_eq!(store.counters(), "a=51 b=91 c=9007199254740994");
}

#[test]
fn a_key_that_is_no_counter_is_named_but_its_value_is_not() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let mut client = redis.client();
    client.pipeline([
        "MSET good 1 token hush minus -4 float 1.5 long 0000000000000000000005555",
        "LPUSH list 1",
    ]);
    client.call(["SET", "empty", ""]).ok();
    client
        .call([&b"SET"[..], b"\xac\xed\x00\x05t\r\norder", b"1"])
        .ok();
    let complaints = complaints(store.import(&redis.url(), "--match * --gap 0"));
    for part in [
        "\"token\"",
        "\"minus\"",
        "\"float\"",
        "\"long\"",
        "\"list\"",
        "\"empty\"",
        "t\\r\\norder",
        "the 7",
    ] {
        assert_has(&complaints, part);
    }
    assert_lacks(&complaints, "hush");
    let node = store.idgen.start();
    assert_eq!(node.client().call("INCR good").id(), 2);
    for tag in ["token", "minus", "float", "long", "list", "empty"] {
        node.client().call(["INCR", tag]).fails("ERR", "exhausted");
    }
    assert_has(
        store
            .import(&redis.url(), "--match typo:* --gap 0")
            .refusal(),
        "found no counter",
    );
}

#[test]
fn a_user_logs_in_over_tls_with_only_the_rights_to_read() {
    let (Certificates { ca, cert, key, .. }, port) = (&Certificates::generate(), Port::reserve());
    let tls = format!(
        "--tls-port {} --tls-cert-file {cert} --tls-key-file {key} --tls-ca-cert-file {ca}",
        port.number()
    );
    let (redis, store) = (
        Redis::with(&format!("--requirepass hush {tls}")),
        Store::sqlite(),
    );
    let user = "ACL SETUSER mover on >hush/@ ~* +info +select +scan +getrange +exists";
    redis.client().pipeline(["AUTH hush", "SET order 7", user]);
    let import = |url: String| {
        let outcome = store
            .idgen
            .clone()
            .env("IDGEN_SOURCE", url)
            .run("import --match * --gap 0");
        assert_lacks(format!("{outcome:?}"), "hush");
        outcome
    };
    let (plain, secure) = (
        redis.address(),
        format!("rediss://mover:hush%2F%40@{}", port.address()),
    );
    assert_has(import(redis.url()).refusal(), "needs a password");
    assert_has(
        import(format!("redis://:hush2@{plain}")).refusal(),
        "refused the URL's user or password",
    );
    assert_has(import(secure.clone()).refusal(), "?ca=FILE");
    assert_has(
        import(format!("{secure}?ca={ca}&cert={cert}&key={key}")).success(),
        "1 created",
    );
    assert_has(
        import(format!("redis://:hush@{plain}")).success(),
        "1 unchanged",
    );
}

#[test]
fn a_server_that_lacks_some_of_the_truth_is_refused() {
    let (primary, store, bus) = (Redis::start(), Store::sqlite(), Port::reserve());
    let refusal = |url: String| store.import(&url, "--match * --gap 0").refusal();
    let replica = Redis::with(&format!(
        "--replicaof 127.0.0.1 {}",
        primary.address().port()
    ));
    assert_has(refusal(replica.url()), "name the primary");
    let closed = Port::reserve();
    assert_has(
        refusal(format!("redis://{}", closed.address())),
        "cannot import from redis://",
    );
    let node = store.idgen.start();
    assert_has(refusal(node.url()), "name its store");

    let shard = Redis::with(&format!(
        "--cluster-enabled yes --cluster-port {}",
        bus.number()
    ));
    shard.client().call("CLUSTER ADDSLOTSRANGE 0 16383").ok();
    eventually("the cluster is up", || {
        !shard.client().call("SET a 1").is_error()
    });
    shard.client().call("SET b 2").ok();
    assert_has(refusal(shard.url()), "--shard");
    store
        .import(&shard.url(), "--match * --gap 0 --shard")
        .success();
    assert_eq!(store.counters(), "a=1 b=2");
}

#[test]
fn an_import_that_is_killed_is_finished_by_a_repeat() {
    let (redis, store) = (Redis::start(), Store::sqlite());
    let fill = "for i = 1, 30000 do redis.call('SET', i, i) end";
    redis.client().call(["EVAL", fill, "0"]);
    let mut import = store.spawn_import(&redis.url(), "--match * --gap 1");
    let session = store.database.session();
    let right = || session.sql("SELECT count(*) FROM IdGen WHERE max_id = tag + 1")[0][0].clone();
    eventually("the import has begun to write", || right() != "0");
    import.kill().unwrap();
    import.wait().unwrap();
    store.import(&redis.url(), "--match * --gap 1").success();
    assert_eq!(right(), "30000");
}
