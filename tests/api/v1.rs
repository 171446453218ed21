//! What the routes under `/v1` answer.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use testkit::{Reply, assert_distinct, assert_has, assert_increasing};

use crate::{numbers, with_api};

#[test]
fn a_tag_has_one_series_for_both_protocols() {
    let server = with_api().flags("--http 127.0.0.1:0").start();
    let (mut api, mut redis) = (server.api(), server.client());
    let first = api.call("POST /v1/tags/order/ids");
    assert_eq!(first.header("content-type"), Some("application/json"));
    assert_eq!(first.header("cache-control"), Some("no-store"));
    assert_eq!(first.ok(), r#"{"ids":["1"]}"#);
    assert_eq!(redis.call("INCR order").id(), 2);
    assert_eq!(
        api.call("POST /v1/tags/order/ids?count=2").ids(),
        ["3", "4"]
    );
    let issued = server.metrics()[r#"idgen_ids_issued_total{kind="segment"}"#];
    assert_eq!(issued, 4.0);
}

#[test]
fn a_long_list_arrives_whole_at_any_length() {
    let server = with_api().start();
    let mut api = server.api();
    let mut next = 1;
    for count in [4095, 4096, 4097, 8192, 100_000, 1] {
        let response = api.call(&format!("POST /v1/tags/order/ids?count={count}"));
        assert_eq!(response.header("content-length").is_none(), count > 4096);
        assert_eq!(numbers(response.ids()), Vec::from_iter(next..next + count));
        next += count;
    }
}

#[test]
fn a_tag_may_have_any_name_that_the_redis_port_takes() {
    let server = with_api().start();
    let (mut api, mut redis) = (server.api(), server.client());
    let names = [
        ("shop/order", "shop%2Forder"),
        ("order/ids", "order%2Fids"),
        ("ids", "ids"),
        ("order id", "order%20id"),
        ("a+b", "a+b"),
        ("100%?", "100%25%3F"),
        ("订单", "%E8%AE%A2%E5%8D%95"),
        ("发票", "发票"),
    ];
    for (name, written) in names {
        assert_eq!(redis.call(["INCR", name]).id(), 1);
        assert_eq!(
            api.call(&format!("POST /v1/tags/{written}/ids")).ids(),
            ["2"]
        );
        assert_eq!(
            api.call(&format!("GET /v1/tags/{written}")).json()["last_id"],
            "2"
        );
    }
}

#[test]
fn formatted_and_scrambled_ids_are_strings_too() {
    let server = with_api().start();
    let (mut api, mut redis) = (server.api(), server.client());
    redis
        .call(["IDGEN.CREATE", "odd", "FORMAT", r#"号"\{n:2},"#])
        .ok();
    let ids = api.call("POST /v1/tags/odd/ids?count=2").ids();
    assert_eq!(ids, [r#"号"\01,"#, r#"号"\02,"#]);

    redis.call("IDGEN.CREATE coupon SCRAMBLE 9").ok();
    let ids = api.call("POST /v1/tags/coupon/ids?count=5000").ids();
    assert!(ids.len() == 5000 && ids.iter().all(|id| id.len() == 9));
    assert_distinct(&ids);
    let decoded = api.call(&format!("GET /v1/decode/{}?tag=coupon", ids[6]));
    assert_eq!(decoded.json(), json!({"counter": "7"}));
}

#[test]
fn at_picks_the_period() {
    let server = with_api().start();
    let mut api = server.api();
    server
        .client()
        .call("IDGEN.CREATE bill FORMAT {yyyy}-{n:4}")
        .ok();
    let mut take = |query| api.call(&format!("POST /v1/tags/bill/ids?{query}")).ids();
    assert_eq!(take("at=2024-12-31&count=2"), ["2024-0001", "2024-0002"]);
    assert_eq!(take("at=2025-01-01T00:30:00%2B01:00"), ["2024-0003"]);
    assert_eq!(take("at=2025-01-01"), ["2025-0001"]);
    let info = api.call("GET /v1/tags/bill?at=2024-06-01").json();
    assert_eq!(info["last_id"], "2024-0003");
}

#[test]
fn an_idempotency_key_is_the_key_of_a_gapless_tag() {
    let mut server = with_api().start();
    let (mut api, mut redis) = (server.api(), server.client());
    redis
        .call("IDGEN.CREATE bill GAPLESS FORMAT {yyyy}-{n:4}")
        .ok();
    redis.call("IDGEN.CREATE receipt GAPLESS").ok();
    let (bill, receipt) = ("POST /v1/tags/bill/ids", "POST /v1/tags/receipt/ids");
    let (sale, other) = ("Idempotency-Key: 订单 1", "Idempotency-Key: sale-2");
    assert_eq!(
        api.call_with(&format!("{bill}?at=2024-12-31"), &[sale])
            .ids(),
        ["2024-0001"]
    );
    assert_eq!(
        redis.call(["IDGEN.SEG", "bill", "KEY", "订单 1"]).text(),
        "2024-0001"
    );
    assert_eq!(api.call_with(receipt, &[sale]).ids(), ["1"]);

    let refused: [(&str, &[&str], &str); 7] = [
        (receipt, &[], "with an Idempotency-Key"),
        (receipt, &[sale, other], "twice"),
        (receipt, &["Idempotency-Key:"], "1 to 255"),
        ("POST /v1/tags/receipt/ids?count=2", &[other], "one ID"),
        (
            "POST /v1/tags/order/ids",
            &[other],
            "leave out the Idempotency-Key",
        ),
        ("POST /v1/snowflakes", &[other], "GAPLESS"),
        (
            "GET /api/segment/get/receipt",
            &[],
            "with an Idempotency-Key",
        ),
    ];
    redis.call("IDGEN.CREATE order").ok();
    for (request, headers, words) in refused {
        assert_has(
            api.call_with(request, headers).problem(400, "request"),
            words,
        );
    }

    server.crash_and_restart();
    let mut api = server.api();
    assert_eq!(api.call_with(bill, &[sale]).ids(), ["2024-0001"]);
    assert_eq!(api.call_with(receipt, &[other]).ids(), ["2"]);
    assert_eq!(api.call_with(receipt, &[sale]).ids(), ["1"]);
}

#[test]
fn snowflakes_and_uuids() {
    let server = with_api().start();
    let mut api = server.api();
    let mut snowflakes = api.call("POST /v1/snowflakes").ids();
    snowflakes.extend(api.call("POST /v1/snowflakes?count=10000").ids());
    assert_eq!(snowflakes.len(), 10_001);
    assert_increasing(&numbers(snowflakes));
    let small = numbers(api.call("POST /v1/snowflakes?layout=js&count=2").ids());
    assert!(small[0] < small[1] && small[1] < 1 << 53);

    for (query, version) in [("", "7"), ("&version=7", "7"), ("&version=4", "4")] {
        let uuids = api.call(&format!("POST /v1/uuids?count=2000{query}")).ids();
        assert_eq!(uuids.len(), 2000);
        assert!(
            uuids
                .iter()
                .all(|id| id.len() == 36 && id[14..15] == *version)
        );
        assert_distinct(&uuids);
    }
}

#[test]
fn descriptions_say_what_the_redis_port_says() {
    let server = with_api().start();
    let (mut api, mut redis) = (server.api(), server.client());
    redis
        .call("IDGEN.CREATE big START 9007199254740993 STRICT")
        .ok();
    redis.call("INCR big").id();
    let uuid = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";
    let pairs = [
        ("/v1/tags/big", "IDGEN.INFO big"),
        (
            "/v1/decode/1256557484213448722?layout=leaf",
            "IDGEN.DECODE 1256557484213448722 leaf",
        ),
        ("/v1/decode/17", "IDGEN.DECODE 17"),
        (
            &format!("/v1/decode/{uuid}"),
            &format!("IDGEN.DECODE {uuid}"),
        ),
    ];
    for (path, command) in pairs {
        let ours = api.call(&format!("GET {path}")).json();
        let ours = ours.as_object().unwrap().iter();
        let ours: BTreeMap<_, _> = ours
            .map(|(name, value)| (name.clone(), json_text(value)))
            .collect();
        let theirs = redis.call(command).map().into_iter();
        let theirs = theirs.map(|(name, value)| (name, reply_text(value)));
        assert_eq!(ours, theirs.collect(), "{path}");
    }
    let info = api.call("GET /v1/tags/big").json();
    assert_eq!(info["max_id"], "9007199254740993");
    assert_eq!(info["strict"], true);
}

fn json_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        Value::String(text) => Some(text.clone()),
        number => Some(number.to_string()),
    }
}

fn reply_text(reply: Reply) -> Option<String> {
    match reply {
        Reply::Nil => None,
        Reply::Int(number) => Some(number.to_string()),
        text => Some(text.text()),
    }
}
