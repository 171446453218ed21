//! Tinyid's routes. What is expected is what Tinyid answers, unless a comment says otherwise.

use serde_json::Value;
use testkit::{Response, Server, assert_has};

use crate::{numbers, with_api};

fn with_tag(flags: &str, options: &str) -> Server {
    let server = with_api().flags(flags).flags("--password key").start();
    let mut redis = server.client();
    redis.call("AUTH key").ok();
    redis.call(format!("IDGEN.CREATE test {options}")).ok();
    server
}

fn call(server: &Server, route: &str, more: &str) -> Response {
    let request = format!("GET /tinyid/id/{route}?bizType=test&token=key{more}");
    server.api().call(&request)
}

#[test]
fn each_route_answers_in_tinyids_words() {
    let server = with_tag("", "STEP 100");
    #[rustfmt::skip]
    let cases = [
        ("nextId", "", r#"{"data":[1],"code":200,"message":""}"#),
        ("nextId", "&batchSize=2&_=1", r#"{"data":[2,3],"code":200,"message":""}"#),
        ("nextIdSimple", "&batchSize=", "4"),
        ("nextIdSimple", "&batchSize=3", "5,6,7"),
    ];
    for (route, more, answer) in cases {
        assert_eq!(call(&server, route, more).ok(), answer);
    }
    let mut api = server.api();
    let form = ["Content-Type: application/x-www-form-urlencoded"];
    api.send(
        "POST /tinyid/id/nextIdSimple",
        &form,
        "bizType=test&token=key&batchSize=2",
    )
    .unwrap();
    assert_eq!(api.receive().unwrap().ok(), "8,9");

    let server = with_tag("", "STEP 100");
    assert_eq!(
        call(&server, "nextSegmentIdSimple", "").ok(),
        "0,20,100,1,0"
    );
    let data = r#"{"maxId":200,"loadingId":120,"currentId":100,"delta":1,"remainder":0}"#;
    let answer = format!(r#"{{"data":{data},"code":200,"message":""}}"#);
    assert_eq!(call(&server, "nextSegmentId", "").ok(), answer);
}

/// Tinyid's Java client issues the IDs above the first number, up to and including the third.
#[test]
fn a_segment_shares_no_id_with_other_callers_or_after_a_crash() {
    let mut server = with_tag("", "STEP 7");
    let mut ids = Vec::new();
    for round in 0..20 {
        let segment = numbers(call(&server, "nextSegmentIdSimple", "").ok().split(','));
        assert_eq!(segment[2] - segment[0], 7);
        ids.extend(segment[0] + 1..=segment[2]);
        if round == 10 {
            server.crash_and_restart();
        } else {
            ids.extend(numbers(
                call(&server, "nextIdSimple", "&batchSize=3")
                    .ok()
                    .split(','),
            ));
        }
    }
    testkit::assert_increasing(&ids);
}

#[test]
fn a_segment_is_refused_where_ids_are_not_consecutive() {
    for (flags, options) in [("", "SCRAMBLE 9"), ("--site 1/2", "")] {
        let server = with_tag(flags, options);
        let refusal = call(&server, "nextSegmentIdSimple", "").problem(400, "request");
        assert_has(refusal, "not consecutive; use nextId");
        call(&server, "nextId", "").ok();
    }
}

/// Tinyid gives these codes with the status 200, and its simple routes give an empty answer.
#[test]
fn an_error_has_tinyids_code_too() {
    let server = with_tag("", "");
    let mut api = server.api();
    let cases = [
        ("bizType=test&token=guess", 401, "auth", 5),
        ("bizType=test", 401, "auth", 5),
        ("bizType=other&token=key", 404, "request", 5),
        // Tinyid's code is 5.
        ("token=key", 400, "request", 6),
    ];
    for route in [
        "nextId",
        "nextIdSimple",
        "nextSegmentId",
        "nextSegmentIdSimple",
    ] {
        for (query, status, cause, code) in cases {
            let response = api.call(&format!("POST /tinyid/id/{route}?{query}"));
            let body: Value = serde_json::from_str(&response.body).unwrap();
            assert_eq!(body["message"], response.problem(status, cause));
            assert!(body["code"] == code && body["data"].is_null(), "{body}");
        }
    }
}
