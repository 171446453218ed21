//! Connections: their limits, TLS, and the end of a node.

use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use testkit::{ApiClient, Authority, Idgen, Signal, assert_has, eventually};

use crate::{numbers, with_api};

const TAKE: &str = "POST /v1/tags/order/ids";

#[test]
fn pipelined_requests_are_answered_in_order() {
    let server = with_api().start();
    let mut api = server.api();
    // Together they are far more than one request may be.
    api.write(&format!("{TAKE} HTTP/1.1\r\n\r\n").repeat(1000))
        .unwrap();
    let ids = (0..1000).flat_map(|_| api.receive().unwrap().ids());
    assert_eq!(numbers(ids), Vec::from_iter(1..=1000));
}

#[test]
fn an_oversized_or_malformed_request_is_answered_and_ends_its_connection() {
    let server = with_api().start();
    let large = "x".repeat(1 << 20);
    let requests = [
        format!("{TAKE}?count={large} HTTP/1.1\r\n\r\n"),
        format!("{TAKE} HTTP/1.1\r\nCookie: {large}\r\n\r\n"),
        format!("{TAKE} HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n{large}"),
        format!("{TAKE} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n{large}"),
    ];
    for request in requests {
        let mut api = server.api();
        api.write(&request).unwrap();
        assert_has(api.receive().unwrap().problem(413, "limit"), "16384 bytes");
        assert!(api.is_closed());
    }
    let mut redis_client = server.api();
    redis_client
        .write("*2\r\n$4\r\nINCR\r\n$5\r\norder\r\n")
        .unwrap();
    assert_eq!(redis_client.receive().unwrap().code, 400);
    assert!(redis_client.is_closed());
    assert_eq!(server.api().call(TAKE).ids(), ["1"]);
}

#[test]
fn a_slow_request_is_refused_and_an_idle_connection_stays() {
    let server = with_api().start();
    let [mut idle, mut in_head, mut in_body, mut dripping] = [(); 4].map(|()| server.api());
    let in_two_parts = |api: &mut ApiClient| {
        api.write(TAKE).unwrap();
        thread::sleep(Duration::from_millis(100));
        api.write(" HTTP/1.1\r\n\r\n").unwrap();
        api.receive().unwrap().ids()
    };
    assert_eq!(in_two_parts(&mut idle), ["1"]);
    in_head.write(TAKE).unwrap();
    in_body
        .write(&format!("{TAKE} HTTP/1.1\r\nContent-Length: 9\r\n\r\nx"))
        .unwrap();
    dripping.write(TAKE).unwrap();
    // It never pauses for long, and only a closed connection stops it.
    eventually("the dripping client is cut off", || {
        dripping.write("x").is_err()
    });
    for mut slow in [in_head, in_body] {
        assert_has(slow.receive().unwrap().problem(408, "limit"), "within 5s");
        assert!(slow.is_closed());
    }
    assert_eq!(in_two_parts(&mut idle), ["2"]);
}

#[test]
fn a_client_that_does_not_read_holds_little_memory() {
    let server = with_api().flags("--max-count 100000000").start();
    let mut api = server.api();
    api.call(TAKE).ok();
    let before = server.peak_rss_mib();
    let mut deaf = server.api();
    deaf.send(&format!("{TAKE}?count=100000000"), &[], "")
        .unwrap();
    eventually("the long list is taken", || {
        numbers(api.call(TAKE).ids())[0] > 100_000_000
    });
    eventually("the node rests", || {
        let used = server.cpu_time();
        thread::sleep(Duration::from_millis(200));
        server.cpu_time() == used
    });
    assert!(server.peak_rss_mib() < before + 20);
}

#[test]
fn both_ports_share_the_limit_on_connections() {
    let server = with_api().flags("--max-connections 2").start();
    let (mut api, mut redis) = (server.api(), server.client());
    api.call(TAKE).ok();
    redis.call("INCR order").id();
    assert_has(
        server.api().call(TAKE).problem(503, "limit"),
        "max_connections",
    );
    server.client().read().fails("ERR", "max number of clients");
    drop(api);
    eventually("the place is free", || server.api().call(TAKE).code == 200);
}

#[test]
fn a_stopping_node_finishes_its_answers_and_skips_no_id() {
    let mut server = with_api().flags("--max-count 1000000").start();
    let (mut idle, mut busy) = (server.api(), server.api());
    assert_eq!(idle.call(TAKE).ids(), ["1"]);
    // This is more than the sockets hold, so the answer is still being sent at the signal.
    busy.send(&format!("{TAKE}?count=1000000"), &[], "")
        .unwrap();
    assert!(!busy.is_closed());
    server.signal(Signal::TERM);
    assert!(idle.is_closed());
    assert_eq!(busy.receive().unwrap().ids().len(), 1_000_000);
    assert!(busy.is_closed());
    assert_eq!(server.wait().code(), Some(0));
    server.start_again();
    assert_eq!(server.api().call(TAKE).ids(), ["1000002"]);
}

#[test]
fn every_route_is_served_over_tls_alone() {
    let authority = Authority::new("servers");
    let idgen = with_api()
        .flags("--tls-cert cert.pem --tls-key key.pem")
        .config(crate::leaf::LAYOUT);
    authority.certify(idgen.home());
    let server = idgen.start();
    let mut plain = server.api();
    plain.send(TAKE, &[], "").unwrap();
    assert!(plain.receive().is_err());

    let connect = || ApiClient::over(authority.connect(server.api_address(), None));
    let mut api = connect();
    let ids = api.call(&format!("{TAKE}?count=100000")).ids();
    assert_eq!(numbers(ids), Vec::from_iter(1..=100_000));
    for route in &idgen::api::ROUTES {
        let path = route
            .path
            .replace("{tag}", "order")
            .replace("{key}", "order");
        let mut path = path.replace("{id}", "17");
        if path.starts_with("/tinyid") {
            path += "?bizType=order";
        }
        for method in route.methods {
            let response = api.call(&format!("{method} {path}"));
            assert_eq!(response.header("cache-control"), Some("no-store"));
            response.ok();
        }
    }
    let oversized = format!("Cookie: {}", "x".repeat(100_000));
    connect()
        .call_with(TAKE, &[&oversized])
        .problem(413, "limit");
}

#[test]
fn the_api_can_be_a_unix_socket() {
    let server = Idgen::new().flags("--api unix:api.sock").start();
    let socket = UnixStream::connect(server.idgen.home().join("api.sock")).unwrap();
    assert_eq!(ApiClient::over(socket).call(TAKE).ids(), ["1"]);
}
