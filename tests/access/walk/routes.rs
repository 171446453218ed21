//! Every route of the HTTP API, and of the status page's port.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use testkit::{ApiClient, Client, Server, eventually};

use super::Effect::*;
use super::{Case, Way, assert_complete, case, walk};
use crate::teams::{self, password};

#[rustfmt::skip]
const OF_THE_API: &[(&str, Case)] = &[
    ("POST /v1/tags/{tag}/ids", case(Draws, "POST /v1/tags/TAG/ids")),
    ("POST /v1/tags/{tag}/ids", case(Draws, "POST /v1/tags/TAG/ids?count=3")),
    ("POST /v1/tags/{tag}/ids",
        case(Draws, "POST /v1/tags/TAG/ids?at=NOW").on("FORMAT {yyyy}-{n}")),
    ("POST /v1/tags/{tag}/ids",
        case(Draws, "POST /v1/tags/TAG/ids\nIdempotency-Key: k").on("GAPLESS")),
    ("POST /v1/snowflakes", case(Generates, "POST /v1/snowflakes")),
    ("POST /v1/uuids", case(Generates, "POST /v1/uuids")),
    ("GET /v1/decode/{id}", case(Nothing, "GET /v1/decode/1")),
    ("GET /v1/decode/{id}", case(Reads, "GET /v1/decode/123456?tag=TAG").on("SCRAMBLE 6")),
    ("GET /v1/tags/{tag}", case(Reads, "GET /v1/tags/TAG")),
    ("GET /v1/tags/{tag}", case(Reads, "GET /v1/tags/TAG?at=NOW").on("FORMAT {yyyy}-{n}")),
    ("GET /v1/openapi.json", case(Nothing, "GET /v1/openapi.json")),
    ("GET /api/segment/get/{key}", case(Draws, "GET /api/segment/get/TAG")),
    ("POST /api/segment/get/{key}", case(Draws, "POST /api/segment/get/TAG")),
    ("GET /api/snowflake/get/{key}", case(Generates, "GET /api/snowflake/get/a")),
    ("POST /api/snowflake/get/{key}", case(Generates, "POST /api/snowflake/get/a")),
    ("GET /tinyid/id/nextId", case(Draws, "GET /tinyid/id/nextId?bizType=TAG")),
    ("POST /tinyid/id/nextId", case(Draws, "POST /tinyid/id/nextId?bizType=TAG")),
    ("GET /tinyid/id/nextIdSimple", case(Draws, "GET /tinyid/id/nextIdSimple?bizType=TAG")),
    ("POST /tinyid/id/nextIdSimple", case(Draws, "POST /tinyid/id/nextIdSimple?bizType=TAG")),
    ("GET /tinyid/id/nextSegmentId", case(Draws, "GET /tinyid/id/nextSegmentId?bizType=TAG")),
    ("POST /tinyid/id/nextSegmentId", case(Draws, "POST /tinyid/id/nextSegmentId?bizType=TAG")),
    ("GET /tinyid/id/nextSegmentIdSimple",
        case(Draws, "GET /tinyid/id/nextSegmentIdSimple?bizType=TAG")),
    ("POST /tinyid/id/nextSegmentIdSimple",
        case(Draws, "POST /tinyid/id/nextSegmentIdSimple?bizType=TAG")),
];

const OF_THE_PAGE: &[(&str, Case)] = &[
    ("/healthz", case(Nothing, "GET /healthz")),
    ("/readyz", case(Nothing, "GET /readyz")),
    ("/metrics", case(Nothing, "GET /metrics")),
    ("/", case(Nothing, "GET /")),
    ("/status", case(Nothing, "GET /status")),
    ("/tags", case(Nothing, "GET /tags?prefix=TAG")),
    ("/tags", case(Nothing, "GET /tags?prefix=o")),
    ("/decode", case(Nothing, "GET /decode?id=1")),
];

/// Leaf's route for snowflakes needs this.
const LEAF_LAYOUT: &str = "[layouts.leaf]\npreset = 'leaf'\nworkers = '512-1023'\n";

/// Any lines of the request after the first are headers.
fn send(address: SocketAddr, authorization: Option<String>, request: &str) -> String {
    let header = authorization.map(|value| format!("Authorization: {value}"));
    let mut client = ApiClient::over(Client::socket(address).unwrap());
    let lines: Vec<_> = request.lines().chain(header.as_deref()).collect();
    let response = client.call_with(lines[0], &lines[1..]);
    format!("{} {}", response.code, response.body)
}

fn basic(user: &str) -> String {
    let credentials = format!("{user}:{}", password(user));
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}

fn walk_port(server: &Server, address: SocketAddr, cases: &[(&str, Case)]) {
    let bearer = |user: &str| format!("Bearer {}", password(user));
    let by_name = |user: Option<&str>, request: &str| send(address, user.map(basic), request);
    let by_token = |user: Option<&str>, request: &str| send(address, user.map(bearer), request);
    let way = |name, send| Way {
        name,
        takes_all: true,
        send,
    };
    walk(
        server,
        cases,
        &[way("by name", &by_name), way("by token", &by_token)],
        "",
    );
}

#[test]
fn no_route_of_the_api_passes_a_users_tags_or_rights() {
    let routes = idgen::api::ROUTES.iter().flat_map(|route| {
        let methods = route.methods.iter();
        methods.map(|method| format!("{method} {}", route.path))
    });
    assert_complete(routes, OF_THE_API);
    let idgen = teams::settings().flags("--api 127.0.0.1:0");
    let config = fs::read_to_string(idgen.home().join("idgen.toml")).unwrap();
    idgen.write("idgen.toml", config + LEAF_LAYOUT);
    let server = idgen.start();
    walk_port(&server, server.api_address(), OF_THE_API);
}

/// A router cannot be asked for its routes, so they are read from the source. The page's own
/// files are left out, since they are the same for everybody.
fn routes_of_the_page() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/http");
    let mut routes = Vec::new();
    for file in fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if file.is_dir() {
            continue;
        }
        for call in fs::read_to_string(file).unwrap().split(".route(").skip(1) {
            let literal = call.trim_start().strip_prefix('"');
            let (path, _) = literal
                .and_then(|rest| rest.split_once('"'))
                .expect("a literal path");
            if !folder.join("page").join(&path[1..]).is_file() {
                routes.push(path.into());
            }
        }
    }
    routes
}

#[test]
fn no_route_of_the_status_page_passes_a_users_tags() {
    assert_complete(routes_of_the_page(), OF_THE_PAGE);
    let server = teams::settings().flags("--http 127.0.0.1:0").start();
    let address = server.http_address();
    walk_port(&server, address, OF_THE_PAGE);

    // These do show tags, to a user who has them.
    for request in ["GET /status", "GET /tags?prefix=o"] {
        eventually(request, || {
            send(address, Some(basic("admin")), request).contains("other:")
        });
    }
}
