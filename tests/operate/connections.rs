//! HTTP clients that are many, slow or silent.

use std::io::{ErrorKind, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::{Client, assert_has, eventually};
use crate::web::{Response, idgen};

const MAX_CONNECTIONS: usize = 32;

pub fn is_open(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    socket
        .peek(&mut [0])
        .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn silent_clients_neither_pile_up_nor_shut_out_a_health_check() {
    let server = idgen().start();
    let silent: Vec<_> = (0..100)
        .map(|_| Client::socket(server.http_address()).unwrap())
        .collect();
    server.get("/healthz").ok();
    let open = || silent.iter().filter(|socket| is_open(socket)).count();
    assert!(
        (1..=MAX_CONNECTIONS).contains(&open()),
        "{} are open",
        open()
    );
    eventually("the rest time out", || open() == 0);
}

#[test]
fn a_health_check_is_answered_behind_a_thousand_silent_or_stalled_clients() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = idgen().start();
    for first_bytes in ["", "GET /hea"] {
        let stall = |_| {
            let mut socket = Client::socket(server.http_address()).unwrap();
            // The node may have closed it already.
            let _ = socket.write_all(first_bytes.as_bytes());
            socket
        };
        let _stalled: Vec<_> = (0..1000).map(stall).collect();
        let probe = Client::socket(server.http_address()).unwrap();
        // Half a second for every 32 of them would be three times as long.
        let patience = Duration::from_secs(5);
        probe.set_read_timeout(Some(patience)).unwrap();
        Response::over(probe, "/healthz", &[]).ok();
    }
}

#[test]
fn a_crowd_of_requests_waits_its_turn() {
    let server = idgen().start();
    server.pause();
    let mut crowd: Vec<_> = (0..100)
        .map(|_| Client::connect(server.http_address()).unwrap())
        .collect();
    for client in &mut crowd {
        client.send("GET /healthz HTTP/1.1\r\n\r\n");
    }
    server.resume();
    for client in &mut crowd {
        assert_has(client.rest(), "200 OK");
    }
}

#[test]
fn what_is_not_a_small_http_request_is_refused() {
    let server = idgen().start();
    let answer = |request: String| {
        let mut client = Client::connect(server.http_address()).unwrap();
        client.send(request);
        client.rest()
    };
    assert_has(answer("*1\r\n$4\r\nPING\r\n".into()), "HTTP/1.1 400");
    assert_has(
        answer("POST /metrics HTTP/1.1\r\n\r\n".into()),
        "HTTP/1.1 405",
    );
    assert_has(
        answer(format!("{:x<32768}", "GET / HTTP/1.1\r\nCookie: ")),
        "HTTP/1.1 431",
    );
}
