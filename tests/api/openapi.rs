//! The OpenAPI file is true to the routes.

use std::collections::BTreeSet;
use std::process::Command;

use testkit::{Outcome, assert_has};

use crate::with_api;

const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/clients/schemathesis");

#[test]
fn it_lists_exactly_the_routes_of_v1() {
    let document = with_api().start().api().call("GET /v1/openapi.json").json();
    let mut listed = BTreeSet::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            listed.insert(format!("{} {path}", method.to_uppercase()));
        }
    }
    let mut served = BTreeSet::new();
    for route in idgen::api::ROUTES
        .iter()
        .filter(|route| route.path.starts_with("/v1/"))
    {
        served.extend(
            route
                .methods
                .iter()
                .map(|method| format!("{method} {}", route.path)),
        );
    }
    assert_eq!(listed, served);
}

#[test]
fn schemathesis_finds_no_fault() {
    let server = with_api().flags("--password key").start();
    let mut redis = server.client();
    redis.call("AUTH key").ok();
    redis.call("IDGEN.CREATE order").ok();
    let settings = server
        .idgen
        .write("schemathesis.toml", include_str!("schemathesis.toml"));
    let mut command = Command::new("python3");
    command
        .args(["-S", "-m", "schemathesis.cli", "--config-file"])
        .arg(settings)
        .arg("run")
        .arg(format!("http://{}/v1/openapi.json", server.api_address()))
        .args(["--auth", "any:key"])
        .current_dir(server.idgen.home())
        .env("PYTHONPATH", PACKAGES)
        .env("NO_PROXY", "127.0.0.1");
    assert_has(Outcome::of(&mut command, "").success(), "Tested: 5");
}
