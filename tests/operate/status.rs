//! The JSON behind the page.

use serde_json::{Value, json};

use crate::support::{Server, assert_has, eventually};
use crate::web::idgen;

fn names(tags: &Value) -> Vec<&str> {
    tags.as_array()
        .unwrap()
        .iter()
        .map(|tag| tag["tag"].as_str().unwrap())
        .collect()
}

fn search(server: &Server, prefix: &str) -> Value {
    server.get(&format!("/tags?prefix={prefix}")).json()
}

#[test]
fn the_status_ranks_tags_and_keeps_ids_exact() {
    let server = idgen().start();
    let mut client = server.client();
    client.pipeline([
        "SET big 9007199254740992",
        "INCR big",
        "INCRBY busy 900000",
        "INCRBY calm 900",
    ]);
    let status = || server.get("/status").json();
    eventually("the tags are ranked", || {
        names(&status()["busiest"]) == ["busy", "calm", "big"]
    });
    assert_eq!(
        status()["busiest"][2]["here"]["last_id"],
        "9007199254740993"
    );
    assert_eq!(
        search(&server, "big")["tags"][0]["max_id"],
        "9007199254741992"
    );

    eventually("the traffic is sampled", || {
        status()["traffic"]["totals"]["issued"]["segment"] == 900_901.0
    });
    let status = status();
    assert!(
        status["traffic"]["samples"]
            .as_array()
            .unwrap()
            .iter()
            .any(|at| at["ids"].as_f64() > Some(0.0))
    );
    assert_eq!(
        status["store"],
        json!({ "kind": "sqlite", "trouble": null })
    );
    assert_eq!(status["nodes"][0]["address"], server.address().to_string());
}

#[test]
fn a_search_finds_a_bounded_number_of_the_stores_tags_by_prefix() {
    let mut server = idgen().start();
    let numbered: Vec<_> = (10..40).map(|number| format!("user:{number}")).collect();
    let tags = numbered
        .iter()
        .map(String::as_str)
        .chain(["user", "Users", "usher", "100%", "100x"]);
    server.client().pipeline(tags.map(|tag| ["INCR", tag]));
    server.restart();

    let found = search(&server, "user");
    assert_eq!(names(&found["tags"])[0], "user");
    assert_eq!(names(&found["tags"])[1..], numbered[..19]);
    assert_eq!(
        (&found["more"], &found["tags"][0]["here"]),
        (&json!(true), &Value::Null)
    );
    let found = search(&server, "user:3");
    assert_eq!(names(&found["tags"]), numbered[20..]);
    assert_eq!(found["more"], false);
    assert_eq!(names(&search(&server, "100%25")["tags"]), ["100%"]);
    assert_eq!(search(&server, "nobody")["tags"], json!([]));
    assert_eq!(server.client().call("DBSIZE").int(), 35);
    for bad in [
        "",
        "?prefix=",
        "?prefix=%1F",
        &format!("?prefix={}", "x".repeat(129)),
    ] {
        assert_eq!(server.get(&format!("/tags{bad}")).code, 400, "{bad}");
    }
}

#[test]
fn a_scrambled_tag_shows_its_options_and_no_key() {
    let server = idgen().start();
    server.client().call("IDGEN.CREATE order SCRAMBLE 8").ok();
    let shown = json!({
        "tag": "order", "form": "scrambled", "strict": false, "gapless": false,
        "options": "START 1 STEP 1000 SCRAMBLE 8", "max_id": "0", "here": null,
        "used_percent": 0, "ids_left": "90000000",
    });
    assert_eq!(
        search(&server.idgen.start(), "order")["tags"],
        json!([shown])
    );
}

#[test]
fn an_id_is_decoded_or_refused_with_the_reason() {
    let server = idgen().start();
    let reading = json!({
        "layout": "leaf", "time": "2020-05-02T12:13:44.602Z", "unix_ms": 1_588_421_624_602_u64,
        "fields": [["worker", "619"], ["sequence", "18"]],
    });
    assert_eq!(
        server
            .get("/decode?id=+1256557484213448722+&layout=leaf")
            .json(),
        reading
    );
    assert_eq!(
        server
            .get("/decode?id=919108f7-52d1-4320-9bac-f847db4148a8&layout=")
            .json()["layout"],
        "uuid"
    );
    let refusal = server.get("/decode?id=1785223470585921538");
    assert_eq!(refusal.code, 400);
    assert_has(refusal.body, "name its layout");
}
