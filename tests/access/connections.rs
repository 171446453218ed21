//! Seeing and closing connections, and those that hold a place without using it.

use std::time::{Duration, Instant};

use testkit::{ApiClient, Client, Idgen, Request, Server, assert_has, eventually};

use crate::teams::{self, log_in};

fn users_listed(client: &mut Client) -> Vec<String> {
    let list = client.call("CLIENT LIST").text();
    let words = list.split_whitespace();
    let users = words.filter_map(|word| word.strip_prefix("user="));
    users.map(Into::into).collect()
}

fn address_of(client: &mut Client) -> String {
    let info = client.call("CLIENT INFO").text();
    let mut words = info.split(' ');
    words
        .find_map(|word| word.strip_prefix("addr="))
        .unwrap()
        .into()
}

#[test]
fn a_user_lists_its_own_connections_and_one_with_all_rights_kills_any() {
    let server = teams::settings().start();
    let names = ["admin", "billing", "billing", "reader", "drawer", "changer"];
    let [
        mut admin,
        mut billing,
        mut second,
        mut reader,
        mut drawer,
        mut changer,
    ] = names.map(|name| log_in(&server, name));
    assert_eq!(users_listed(&mut billing), ["billing", "billing"]);
    assert_eq!(
        users_listed(&mut admin)[..4],
        ["default", "billing", "billing", "reader"]
    );
    billing
        .call("CLIENT KILL USER reader")
        .fails("NOPERM", "all rights");

    for (wrong, cause) in [
        ("ID x", "not an integer"),
        ("USER reader ID", "syntax error"),
        ("SKIPME perhaps", "syntax error"),
        ("TYPE odd", "Unknown client type"),
        ("nobody:1", "No such client"),
    ] {
        admin
            .call(format!("CLIENT KILL {wrong}"))
            .fails("ERR", cause);
    }
    let id = reader.call("CLIENT ID").int();
    for (filters, count) in [
        ("TYPE pubsub".into(), 0),
        ("MAXAGE 1000".into(), 0),
        ("USER default".into(), 0),
        (format!("USER billing ID {id}"), 0),
        ("USER billing".into(), 2),
        (format!("ID {id} TYPE normal"), 1),
        (format!("ADDR {}", address_of(&mut drawer)), 1),
    ] {
        assert_eq!(
            admin.call(format!("CLIENT KILL {filters}")).int(),
            count,
            "{filters}"
        );
    }
    admin
        .call(format!("CLIENT KILL {}", address_of(&mut changer)))
        .ok();
    for killed in [
        &mut billing,
        &mut second,
        &mut reader,
        &mut drawer,
        &mut changer,
    ] {
        assert_eq!(killed.rest(), "");
    }
    admin.send("CLIENT KILL USER default SKIPME no\r\nPING\r\n");
    assert_eq!(admin.rest(), ":1\r\n");
}

#[test]
fn connections_that_never_authenticate_lose_their_places() {
    let open = Idgen::new().flags("--api 127.0.0.1:0").start();
    let (mut needs_no_password, mut open_http) = (open.client(), open.api());
    let server = Idgen::new()
        .flags("--password secret --max-connections 6 --api 127.0.0.1:0")
        .start();
    let began = Instant::now();
    let [mut idle, mut silent, mut guessing] = [(); 3].map(|()| server.client());
    idle.call("AUTH secret").ok();
    let [mut idle_http, mut silent_http, mut refused_http] = [(); 3].map(|()| server.api());
    let uuid = |client: &mut ApiClient| {
        client
            .call_with("POST /v1/uuids", &["Authorization: Bearer secret"])
            .ids()
    };
    uuid(&mut idle_http);
    refused_http.call("POST /v1/uuids").problem(401, "auth");
    assert_eq!(idle.info("connected_clients"), "6");
    server.client().read().fails("ERR", "max number of clients");

    eventually("a connection that keeps guessing is closed", || {
        guessing.try_call("AUTH guess").is_err()
    });
    assert_eq!(silent.rest(), "");
    assert!(silent_http.is_closed() && refused_http.is_closed());
    assert!(began.elapsed() >= Duration::from_secs(10));
    server.client().call("AUTH secret").ok();
    uuid(&mut idle_http);
    open_http.call("POST /v1/uuids").ids();
    assert_eq!(idle.call("PING").text(), "PONG");
    assert_eq!(needs_no_password.call("PING").text(), "PONG");
}

#[test]
fn unread_client_lists_take_bounded_memory() {
    let server = Server::start();
    let label = "x".repeat(1024);
    let mut clients: Vec<_> = (0..400).map(|_| server.client()).collect();
    for client in &mut clients {
        let labels = ["SETNAME", "SETINFO LIB-NAME", "SETINFO LIB-VER"];
        client.pipeline(labels.map(|command| format!("CLIENT {command} {label}")));
    }
    // Each list is 1.2 MiB, and the system's buffers take the first few of each connection.
    for client in &mut clients[..200] {
        client.send("CLIENT LIST".encode().repeat(20));
    }
    let mut operator = server.client();
    eventually("the node has nothing left to do", || {
        let before = operator.info("total_commands_processed");
        let after = operator.info("total_commands_processed");
        after.parse::<u64>().unwrap() == before.parse::<u64>().unwrap() + 1
    });
    assert!(server.peak_rss_mib() < 200, "{} MiB", server.peak_rss_mib());
    server.wait_for_log("does not read its CLIENT LIST");
    assert_has(operator.call("CLIENT LIST").text(), &label);
}
