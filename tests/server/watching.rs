//! `WATCH`, on one node.

use crate::scripts::{eval, is_strict};
use crate::support::{Client, Reply, Server};

/// The reply to the `EXEC` of these commands.
fn exec(client: &mut Client, commands: &[&str]) -> Reply {
    let requests = [&["MULTI"], commands, &["EXEC"]].concat();
    client.pipeline(requests).pop().unwrap()
}

#[test]
fn exec_answers_nil_once_another_client_has_taken_an_id() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    assert_eq!(other.ids("INCR order", 2), [1, 2]);
    client.call("WATCH order").ok();
    assert!(is_strict(&mut client, "order"));
    assert_eq!(client.call("GET order").text(), "2");
    assert_eq!(other.call("INCR order").int(), 3);
    client.call("WATCH order").ok();
    assert_eq!(exec(&mut client, &["SET order 3"]), Reply::Nil);

    for value in ["3", "4"] {
        client.call("WATCH order").ok();
        exec(&mut client, &[&format!("SET order {value}")]).items()[0].ok();
    }
    assert_eq!(other.call("INCR order").int(), 5);
}

#[test]
fn watching_an_unknown_tag_creates_nothing_and_notices_its_creation() {
    let server = Server::start();
    let mut client = server.client();
    client.call("WATCH order").ok();
    assert_eq!(client.call("EXISTS order").int(), 0);
    server.client().call("SET order 0").ok();
    assert_eq!(exec(&mut client, &["SET order 1"]), Reply::Nil);
}

#[test]
fn a_watched_exec_with_a_command_that_fails_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    client.call("SET order 5").ok();
    for (command, cause) in [
        ("SET order 5", "could issue IDs twice"),
        ("DEL order", "DEL is refused"),
        ("IDGEN.SNOW", "cannot be queued after WATCH"),
    ] {
        client.call("WATCH order").ok();
        exec(&mut client, &["INCR order", "INCR new", command]).fails("EXECABORT", cause);
    }
    assert_eq!(
        client.call("MGET order new").items(),
        [Reply::bulk(5), Reply::Nil]
    );
}

#[test]
fn an_exec_after_a_failed_watch_does_not_run() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE ticket SCRAMBLE 6").ok();
    client.call("WATCH ticket").fails("ERR", "is scrambled");
    exec(&mut client, &["INCR order"]).fails("EXECABORT", "WATCH of 'ticket' failed");
    assert_eq!(exec(&mut client, &["INCR order"]).ids(), [1]);
}

#[test]
fn a_script_shares_the_transaction_of_a_watched_exec() {
    let server = Server::start();
    let mut client = server.client();
    client.call("WATCH order").ok();
    client.pipeline(["MULTI", "INCRBY order 7"]);
    client.call(&eval("return redis.call('incr', KEYS[1])", "1 order")[..]);
    assert_eq!(client.call("EXEC").ids(), [7, 8]);
}

#[test]
fn of_two_clients_that_watch_a_hash_and_add_to_a_field_one_wins() {
    let server = Server::start();
    let mut clients = [server.client(), server.client()];
    assert_eq!(clients[0].call("HINCRBY ids order 1").int(), 1);
    for client in &mut clients {
        client.call("WATCH ids").ok();
        assert_eq!(client.call("HGET ids order").text(), "1");
    }
    let [first, second] = clients.each_mut().map(|c| exec(c, &["HSET ids order 2"]));
    assert_eq!((first.items(), second), (&[Reply::Int(0)][..], Reply::Nil));

    // The field may have been read on another connection, where nothing watches it.
    clients[0].call("WATCH ids").ok();
    exec(&mut clients[0], &["HSET ids order 2"]).fails("EXECABORT", "covers no field");
}
