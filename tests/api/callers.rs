//! Who may call the API.

use base64::prelude::{BASE64_STANDARD, Engine};
use testkit::{Idgen, Signal, assert_has, assert_lacks};

use crate::with_api;

const TAKE: &str = "POST /v1/tags/order/ids";

fn basic(user_and_password: &str) -> String {
    format!(
        "Authorization: Basic {}",
        BASE64_STANDARD.encode(user_and_password)
    )
}

#[test]
fn every_request_needs_the_password() {
    let server = with_api()
        .flags("--password se:cret --log-level debug")
        .start();
    let mut api = server.api();
    assert_eq!(api.call_with(TAKE, &[&basic("any:se:cret")]).ids(), ["1"]);
    assert_eq!(
        api.call_with(TAKE, &["Authorization: Bearer se:cret"])
            .ids(),
        ["2"]
    );
    for header in [
        "Accept: */*",
        &basic("any:guess"),
        "Authorization: Bearer guess",
        "Authorization: Basic !",
    ] {
        let response = api.call_with(TAKE, &[header]);
        assert_has(response.header("www-authenticate").unwrap(), "Basic");
        assert_lacks(response.problem(401, "auth"), "guess");
    }
    let token = "GET /tinyid/id/nextIdSimple?bizType=order&token=se:cret";
    assert_eq!(api.call(token).ok(), "3");
    assert_lacks(server.log(), "se:cret");
}

const USERS: &str = r#"
[users.billing]
password = "coins"
tags = ["billing:*"]
rights = ["draw", "create"]

[users.leaf]
password = "unused"
tags = ["order"]
rights = ["draw"]
"#;

#[test]
fn a_password_selects_its_user() {
    let server = with_api().config(USERS).start();
    let mut api = server.api();
    let own = "POST /v1/tags/billing:a/ids";
    for header in [&basic("billing:coins"), "Authorization: Bearer coins"] {
        api.call_with(own, &[header]).ok();
        assert_has(
            api.call_with(TAKE, &[header]).problem(403, "permission"),
            "billing",
        );
    }
    api.call_with(own, &[&basic("leaf:coins")])
        .problem(401, "auth");
    let tinyid = "GET /tinyid/id/nextIdSimple?bizType=billing:a";
    assert_eq!(api.call(&format!("{tinyid}&token=coins")).ok(), "3");
    api.call(&format!("{tinyid}&token=unused"))
        .problem(403, "permission");
    assert_has(
        api.call("GET /api/segment/get/order").problem(401, "auth"),
        "--api-anonymous",
    );
}

#[test]
fn a_request_without_a_password_acts_as_the_anonymous_user_while_that_exists() {
    let idgen = with_api().flags("--api-anonymous leaf --password all --config users.toml");
    idgen.write("users.toml", USERS);
    let server = idgen.start();
    let mut api = server.api();
    for tag in ["order", "user"] {
        api.call_with(&format!("POST /v1/tags/{tag}/ids"), &[&basic(":all")])
            .ok();
    }
    let order = "GET /api/segment/get/order";
    assert_eq!(api.call(order).ok(), "2");
    api.call("GET /api/segment/get/user")
        .problem(403, "permission");
    api.call_with(order, &[&basic("leaf:guess")])
        .problem(401, "auth");
    server
        .client()
        .call("INCR order")
        .fails("NOAUTH", "Authentication required");

    idgen.write("users.toml", "");
    server.signal(Signal::HUP);
    server.wait_for_log("reloaded");
    assert_has(api.call(order).problem(401, "auth"), "removed");
    assert_has(idgen.refusal(), "add [users.leaf]");
    assert_has(
        Idgen::new().flags("--api-anonymous leaf").refusal(),
        "needs --api",
    );
}

#[test]
fn a_browser_is_refused() {
    let server = with_api().start();
    let mut api = server.api();
    assert_eq!(api.call(TAKE).ids(), ["1"]);
    for header in ["Origin: https://example.com", "Sec-Fetch-Site: cross-site"] {
        for request in [TAKE, "GET /api/segment/get/order"] {
            assert_has(
                api.call_with(request, &[header]).problem(403, "auth"),
                "browser",
            );
        }
    }
    // Node's `fetch` sends this one.
    assert_eq!(api.call_with(TAKE, &["Sec-Fetch-Mode: cors"]).ids(), ["2"]);
}

#[test]
fn beyond_loopback_it_needs_a_named_store_and_a_password() {
    let exposed = Idgen::new().flags("--api 0.0.0.0:0");
    assert_has(exposed.refusal(), "the store must be named");
    let named = exposed.flags("--store sqlite://ids.db --init");
    assert_has(named.refusal(), "needs a password");
}
