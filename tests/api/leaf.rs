//! Leaf's routes. What is expected is what Leaf 1.0.1 answers, unless a comment says otherwise.

use testkit::{assert_has, assert_increasing};

use crate::{numbers, with_api};

pub const LAYOUT: &str = "[layouts.leaf]\npreset = 'leaf'\nworkers = '512-1023'";

#[test]
fn a_segment_id_is_a_bare_number() {
    let server = with_api().start();
    let (mut api, mut redis) = (server.api(), server.client());
    for tag in ["order", "a.b", "订单 1"] {
        redis.call(["IDGEN.CREATE", tag]).ok();
    }
    let first = api.call("GET /api/segment/get/order");
    assert_eq!(
        first.header("content-type"),
        Some("text/plain;charset=UTF-8")
    );
    assert_eq!(first.ok(), "1");
    assert_eq!(api.call("POST /api/segment/get/order").ok(), "2");
    assert_eq!(
        api.call("GET /api/segment/get/order/?count=5&_=17").ok(),
        "3"
    );
    api.send("POST /api/segment/get/order", &[], r#"{"any":1}"#)
        .unwrap();
    assert_eq!(api.receive().unwrap().ok(), "4");
    // Leaf answers from the key `a`.
    assert_has(
        api.call("GET /api/segment/get/a.b").problem(400, "request"),
        "slash",
    );
    assert_eq!(api.call("GET /api/segment/get/a.b/").ok(), "1");
    assert_eq!(
        api.call("GET /api/segment/get/%E8%AE%A2%E5%8D%95%201").ok(),
        "1"
    );
}

#[test]
fn an_unknown_key_is_an_error_although_the_node_creates_tags() {
    let server = with_api().start();
    let (mut api, mut redis) = (server.api(), server.client());
    // Leaf's status is 500.
    let refusal = api
        .call("GET /api/segment/get/order")
        .problem(404, "request");
    assert_has(refusal, "unknown tag 'order'");
    assert_eq!(redis.call("DBSIZE").int(), 0);
    assert_eq!(redis.call("INCR order").id(), 1);
    assert_eq!(api.call("GET /api/segment/get/order").ok(), "2");

    redis.call("IDGEN.CREATE bill FORMAT B{n}").ok();
    assert_has(
        api.call("GET /api/segment/get/bill")
            .problem(400, "request"),
        "/v1/tags/",
    );
}

#[test]
fn snowflakes_go_on_above_leafs_whatever_the_key() {
    let server = with_api().config(LAYOUT).start();
    let mut api = server.api();
    let from_leaf = "1256557484213448722".to_owned();
    let ids = ["GET /api/snowflake/get/a", "POST /api/snowflake/get/js"];
    let [first, second] = ids.map(|request| api.call(request).ok());
    let decoded = api
        .call(&format!("GET /v1/decode/{first}?layout=leaf"))
        .json();
    assert!(decoded["worker"].as_u64().unwrap() >= 512 && decoded["warning"].is_null());
    assert_increasing(&numbers([from_leaf, first, second]));
}

#[test]
fn snowflakes_need_worker_ids_that_leaf_does_not_use() {
    let server = with_api().start();
    let refusal = server.api().call("GET /api/snowflake/get/a");
    assert_has(refusal.problem(400, "request"), "[layouts.leaf]");
}
