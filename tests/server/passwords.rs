//! Who may connect, and keeping the passwords secret.

use std::net::TcpListener;
use std::{fs, thread};

use crate::support::{Idgen, Reply, Server, Signal, assert_has, assert_lacks, eventually};

fn admits(server: &Server, password: &str) -> bool {
    let replies = server
        .client()
        .pipeline([&["AUTH", password][..], &["PING"]]);
    assert_eq!(replies[0].is_error(), replies[1].is_error());
    !replies[0].is_error()
}

fn with_file(passwords: &str) -> Idgen {
    let idgen = Idgen::new().flags("--password-file passwords");
    idgen.write("passwords", passwords);
    idgen
}

#[test]
fn nothing_runs_before_auth() {
    let server = Idgen::new().env("IDGEN_PASSWORD", "secret").start();
    let mut client = server.client();
    let commands = [
        "INCR a",
        "INCR a",
        "INCR b",
        "IDGEN.SNOW",
        "SET a 5",
        "INFO",
        "MULTI",
        "HELLO 3",
    ];
    for (command, reply) in commands.iter().zip(client.pipeline(commands)) {
        if command.starts_with("HELLO") {
            reply.fails("NOAUTH", "already authenticated");
        } else {
            reply.fails("NOAUTH", "Authentication required");
        }
    }
    for wrong in ["", "secre", "secrets", "SECRET"] {
        client
            .call(["AUTH", wrong])
            .fails("WRONGPASS", "invalid username-password pair");
    }
    client.call("AUTH secret").ok();
    assert_eq!(client.call("DBSIZE").int(), 0);
}

#[test]
fn each_way_that_clients_send_a_password_works() {
    let server = Idgen::new().config("password = 'two words'").start();
    let ways: [&[&str]; 4] = [
        &["AUTH", "two words"],
        &["AUTH", "default", "two words"],
        &["AUTH", "", "two words"],
        &[
            "HELLO",
            "3",
            "AUTH",
            "default",
            "two words",
            "SETNAME",
            "app",
        ],
    ];
    for (next, way) in (1..).zip(ways) {
        assert_eq!(
            server.client().pipeline([way, &["INCR", "order"]])[1],
            Reply::Int(next)
        );
    }
}

#[test]
fn every_line_of_the_file_is_a_password() {
    let server = with_file("\u{feff}first\r\n\r\nsecond one\nthird")
        .flags("--password fourth")
        .start();
    for password in ["first", "second one", "third", "fourth"] {
        assert!(admits(&server, password), "{password}");
    }
    assert!(!admits(&server, "") && !admits(&server, "second"));
}

#[test]
fn sighup_rotates_passwords_and_keeps_connections() {
    let server = with_file("old\n").start();
    let mut client = server.client();
    client.call("AUTH old").ok();
    server.idgen.write("passwords", "old\nnew\n");
    server.signal(Signal::HUP);
    eventually("the new password works", || admits(&server, "new"));
    assert!(admits(&server, "old"));

    server.idgen.write("passwords", "new\n");
    server.signal(Signal::HUP);
    eventually("the old password is refused", || !admits(&server, "old"));
    assert_eq!(client.call("INCR order").id(), 1);
}

#[test]
fn a_failed_reload_keeps_the_passwords() {
    for replacement in [Some("\n"), None] {
        let server = with_file("old\n").start();
        let file = server.idgen.home().join("passwords");
        replacement
            .map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text))
            .unwrap();
        server.signal(Signal::HUP);
        server.wait_for_log("reload");
        assert!(admits(&server, "old"));
        server
            .client()
            .call("PING")
            .fails("NOAUTH", "Authentication required");
    }
}

#[test]
fn a_setup_that_leaves_the_password_in_doubt_is_refused() {
    assert_has(with_file("\n").refusal(), "passwords");
    assert_has(
        Idgen::new().flags("--password-file nowhere").refusal(),
        "nowhere",
    );
    assert_has(Idgen::new().flag("--password", "").refusal(), "password");
    assert_has(
        Idgen::new()
            .flags("--password secret --no-password")
            .refusal(),
        "password",
    );
}

#[test]
fn no_password_shows_in_a_reply_or_the_log() {
    let mut server = with_file("hunter1\n")
        .flags("--password hunter2 --log-level debug")
        .start();
    let replies = server.client().pipeline([
        "AUTH hunter3",
        "HELLO 3 AUTH default hunter3",
        "HELLO 3 AUTH hunter3",
        "AUTH hunter3 hunter3 hunter3",
        "AUTH hunter2",
        "INFO ALL",
        "CONFIG GET *",
        "CONFIG GET requirepass",
        "CONFIG GET password",
        "CLIENT LIST",
        "IDGEN.NODES",
    ]);
    replies[4].ok();
    server.signal(Signal::HUP);
    server.wait_for_log("reload");
    server.stop();
    assert_lacks(format!("{replies:?}{}", server.log()), "hunter");
}

#[test]
fn no_password_shows_in_a_refusal() {
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hangs_up.local_addr().unwrap();
    thread::spawn(move || hangs_up.incoming().for_each(drop));
    let setups = [
        Idgen::new().flag("--store", format!("postgres://app:hunter2@{address}/ids")),
        Idgen::new().flag(
            "--store",
            format!("postgres://{address}/ids?user=app&password=hunter2"),
        ),
        Idgen::new().flag("--store", format!("mysql://app:hunter2@{address}/ids")),
        Idgen::new().flag("--store", format!("oracle://app:hunter2@{address}/ids")),
        Idgen::new().flag("--store", "postgres://app:hunter2@127.0.0.1:port/ids"),
        Idgen::new().config("password = hunter2"),
        Idgen::new().config("password = 'hunter2"),
        Idgen::new().config("pasword = 'hunter2'"),
    ];
    for idgen in setups {
        let mut server = idgen.spawn();
        assert_eq!(server.wait().code(), Some(1));
        assert_lacks(server.log(), "hunter2");
    }
}
