//! Each kind of failure has its status, its cause, and words that say what to do.

use testkit::services::Database;
use testkit::{assert_has, eventually};

use crate::with_api;

#[test]
fn a_wrong_request_is_explained_and_takes_no_id() {
    let server = with_api()
        .flags("--max-count 50 --auto-create false")
        .start();
    let mut api = server.api();
    server.client().call("IDGEN.CREATE order").ok();
    let long_tag = format!("POST /v1/tags/{}/ids", "x".repeat(129));
    #[rustfmt::skip]
    let cases = [
        ("POST /v1/tags/order/ids?count=0", 400, "request", "count is from 1 to 50"),
        ("POST /v1/tags/order/ids?count=51", 400, "limit", "count is at most 50"),
        ("POST /v1/tags/order/ids?count=-1", 400, "request", "not '-1'"),
        ("POST /v1/tags/order/ids?count=", 400, "request", "whole number"),
        ("POST /v1/tags/order/ids?count=99999999999999999999", 400, "request", "64 bits"),
        ("POST /v1/tags/order/ids?count=1&count=2", 400, "request", "given twice"),
        ("POST /v1/tags/order/ids?cuont=2", 400, "request", "takes [count, at]"),
        ("POST /v1/tags/order/ids?at=2026-01-01", 400, "request", "period"),
        ("POST /v1/tags/order/ids?at=soon", 400, "request", "neither a date"),
        ("POST /v1/tags/user/ids", 404, "request", "unknown tag 'user'; create it"),
        ("GET /v1/tags/user", 404, "request", "unknown tag 'user'"),
        ("POST /v1/tags/%FF/ids", 400, "request", "UTF-8"),
        ("POST /v1/tags/a%0Ab/ids", 400, "request", "control characters"),
        ("POST /v1/tags//ids", 400, "request", "1 to 128 bytes"),
        (&long_tag, 400, "request", "1 to 128 bytes"),
        ("POST /v1/tags/shop/order/ids", 404, "request", "%2F"),
        ("GET /", 404, "request", "/v1/openapi.json"),
        ("GET /v1/tags/order/ids", 405, "request", "takes POST"),
        ("POST /v1/snowflakes?layout=nope", 400, "request", "unknown layout 'nope'"),
        ("POST /v1/snowflakes?layout=twitter", 400, "request", "can only be decoded"),
        ("POST /v1/snowflakes?count=51", 400, "limit", "count is at most 50"),
        ("POST /v1/uuids?count=51", 400, "limit", "count is at most 50"),
        ("POST /v1/uuids?version=5", 400, "request", "use 7 or 4"),
        ("GET /v1/decode/abc", 400, "request", "not a UUID"),
        ("GET /v1/decode/17?tag=order", 400, "request", "not scrambled"),
        ("GET /v1/decode/17?tag=order&layout=js", 400, "request", "not both"),
    ];
    for (request, status, cause, words) in cases {
        println!("{request}");
        assert_has(api.call(request).problem(status, cause), words);
    }
    api.send("POST /v1/tags/order/ids", &[], r#"{"count":5}"#)
        .unwrap();
    assert_has(
        api.receive().unwrap().problem(400, "request"),
        "in the query",
    );
    assert_eq!(api.call("PUT /v1/uuids").header("allow"), Some("POST"));
    assert_eq!(api.call("POST /v1/tags/order/ids").ids(), ["1"]);
}

#[test]
fn errors_are_counted_under_the_causes_of_the_redis_port() {
    let server = with_api().flags("--http 127.0.0.1:0").start();
    let (mut api, mut redis) = (server.api(), server.client());
    redis.call("IDGEN.CREATE seat MAX 2").ok();
    let refusal = api
        .call("POST /v1/tags/seat/ids?count=3")
        .problem(409, "exhausted");
    redis.call("IDGEN.SEG seat 3").fails("ERR", &refusal);
    assert_eq!(
        server.metrics()[r#"idgen_errors_total{cause="exhausted"}"#],
        2.0
    );
    assert_eq!(api.call("POST /v1/tags/seat/ids?count=2").ids(), ["1", "2"]);
}

#[test]
fn a_store_that_does_not_answer_is_a_503_and_buffers_still_serve() {
    let database = Database::sqlite();
    let server = with_api()
        .flag("--store", database.url())
        .flags("--init")
        .start();
    let mut api = server.api();
    assert_eq!(api.call("POST /v1/tags/order/ids").ids(), ["1"]);
    let lock = database.session();
    lock.sql("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE");
    api.call("POST /v1/tags/user/ids").problem(503, "store");
    assert_eq!(api.call("POST /v1/tags/order/ids").ids(), ["2"]);
    lock.sql("ROLLBACK");
    eventually("the store is back", || {
        api.call("POST /v1/tags/user/ids").code == 200
    });
}
