//! Who may see what.

use std::os::unix::net::UnixStream;

use crate::support::{Authority, Client, Idgen, Signal, assert_has, assert_lacks};
use crate::web::{Response, basic, idgen};

const OPEN: [&str; 3] = ["/healthz", "/readyz", "/metrics"];
const GUARDED: [&str; 5] = ["/", "/main.js", "/status", "/tags?prefix=a", "/decode?id=1"];

#[test]
fn the_page_needs_a_password_and_the_checks_do_not() {
    let idgen = idgen().flags("--password-file passwords");
    idgen.write("passwords", "hunter2\nsé:same\n");
    let server = idgen.start();
    for path in OPEN {
        assert_lacks(server.get(path).ok(), "hunter2");
    }
    for path in GUARDED {
        let (wrong, swapped, empty) = (basic("", "hunter"), basic("hunter2", "x"), basic("", ""));
        for header in [
            "Host: localhost",
            "Authorization: Basic !",
            &wrong,
            &swapped,
            &empty,
        ] {
            let refusal = server.get_with(path, &[header]);
            assert_eq!(refusal.code, 401, "{path} with {header}");
            assert_has(refusal.head, "www-authenticate: Basic");
        }
        for header in [basic("", "hunter2"), basic("anyone", "sé:same")] {
            assert_lacks(
                server.get_with(path, &["Host: ids.example", &header]).ok(),
                "hunter2",
            );
        }
    }

    idgen.write("passwords", "rotated\n");
    server.signal(Signal::HUP);
    server.wait_for_log("reloaded");
    let code = |password| server.get_with("/", &[&basic("", password)]).code;
    assert_eq!((code("hunter2"), code("rotated")), (401, 200));
}

#[test]
fn without_a_password_the_page_answers_to_no_name_that_a_site_could_rebind() {
    let server = idgen().start();
    for path in GUARDED {
        for host in [
            "localhost",
            "LOCALHOST:9379",
            "127.0.0.1:9379",
            "[::1]:9379",
        ] {
            server.get_with(path, &[&format!("Host: {host}")]).ok();
        }
        for host in [
            "ids.example:9379",
            "localhost.example",
            "127.0.0.1.example",
            "",
        ] {
            let refusal = server.get_with(path, &[&format!("Host: {host}")]);
            assert_eq!(refusal.code, 403, "{path} on {host}");
            assert_has(refusal.body, "set a password");
        }
    }
    for path in OPEN {
        server.get_with(path, &["Host: ids.example"]).ok();
    }
}

#[test]
fn every_response_carries_the_policy() {
    let server = idgen().start();
    for (path, code) in [
        ("/", 200),
        ("/status", 200),
        ("/decode?id=%3Cb%3E", 400),
        ("/nowhere", 404),
    ] {
        let response = server.get(path);
        assert_eq!(response.code, code);
        assert_has(
            &response.head,
            "content-security-policy: default-src 'none'; script-src 'self';",
        );
        assert_has(&response.head, "x-content-type-options: nosniff");
        assert_eq!(response.head.contains("text/html"), path == "/");
    }
}

#[test]
fn http_is_over_tls_when_the_client_port_is() {
    let authority = Authority::new("servers");
    let idgen = idgen().flags("--tls-cert cert.pem --tls-key key.pem");
    authority.certify(idgen.home());
    let server = idgen.start();

    let mut plain = Client::connect(server.http_address()).unwrap();
    plain.send("GET /healthz HTTP/1.1\r\n\r\n");
    assert_lacks(plain.rest(), "HTTP");

    let silent = Client::socket(server.http_address()).unwrap();
    let stream = authority.connect(server.http_address(), None);
    assert_eq!(Response::over(stream, "/readyz", &[]).ok(), "ready\n");
    assert!(
        crate::connections::is_open(&silent),
        "the request waited for another's handshake"
    );
}

#[test]
fn http_can_be_on_a_unix_socket() {
    let mut server = Idgen::new().flags("--http unix:http.sock").start();
    let path = server.idgen.home().join("http.sock");
    Response::over(
        UnixStream::connect(&path).unwrap(),
        "/status",
        &["Host: localhost"],
    )
    .json();
    server.stop();
    assert!(!path.exists());
}
