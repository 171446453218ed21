//! Sockets, from the first connection to the last reply.

use std::fs;

use crate::database::{Database, named_store};
use crate::support::{Client, Idgen, Request, Server, Signal, assert_has, eventually};

fn on_unix_socket() -> Idgen {
    Idgen::new().flags("--listen unix:idgen.sock")
}

fn unix_client(server: &Server) -> Client {
    server.wait_for_log("idgen.sock");
    Client::unix(&server.idgen.home().join("idgen.sock")).unwrap()
}

#[test]
fn port_0_is_logged_as_the_port_it_got() {
    let server = Idgen::new().flags("--listen 127.0.0.1:0").start();
    eventually("both listeners are logged", || {
        server.log().matches("listening address=").count() == 2
    });
    for (next, rest) in (1..).zip(server.log().split("listening address=").skip(1)) {
        let address = rest.split_whitespace().next().unwrap().parse().unwrap();
        assert_eq!(
            Client::connect(address).unwrap().call("INCR order").id(),
            next
        );
    }
}

#[test]
fn a_unix_socket_is_taken_over_after_a_crash_and_removed_at_shutdown() {
    let mut server = on_unix_socket().start();
    assert_eq!(unix_client(&server).call("INCR order").id(), 1);
    assert_eq!(server.client().call("INCR order").id(), 2);
    server.crash_and_restart();
    assert!(unix_client(&server).call("INCR order").id() > 2);
    server.stop();
    assert!(!server.idgen.home().join("idgen.sock").exists());
}

#[test]
fn a_live_socket_or_another_file_is_not_replaced() {
    let server = on_unix_socket().start();
    assert_has(server.idgen.refusal(), "idgen.sock");
    assert_eq!(unix_client(&server).call("INCR order").id(), 1);

    let idgen = on_unix_socket();
    let file = idgen.write("idgen.sock", "precious");
    assert_has(idgen.refusal(), "idgen.sock");
    assert_eq!(fs::read_to_string(file).unwrap(), "precious");
}

#[test]
fn shutdown_answers_what_was_received() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = named_store().start();
        let (mut idle, mut client) = (server.client(), server.client());
        idle.call("PING").text();
        client.call("PING").text();
        // The first command waits for the store, so the signal finds all of them unanswered.
        let mut database = Database::of(&server.idgen);
        database.lock();
        client.send("INCR order".encode().repeat(1000));
        server.signal(signal);
        assert_eq!(idle.rest(), "");
        database.unlock();

        assert_eq!(
            client.rest(),
            (1..=1000)
                .map(|id| format!(":{id}\r\n"))
                .collect::<String>()
        );
        drop((idle, client));
        assert_eq!(server.wait().code(), Some(0));
        server.start_again();
        assert_eq!(server.client().call("INCR order").id(), 1001);
    }
}

#[test]
fn a_client_that_never_reads_cannot_hold_up_a_shutdown() {
    let mut server = Server::start();
    let mut deaf = server.client();
    deaf.send("IDGEN.SEG order 100000\r\n".repeat(1000));
    deaf.read().ids();
    server.stop();
}

#[test]
fn a_node_serves_through_its_shutdown_delay_until_a_second_signal() {
    let mut server = Idgen::new().flags("--shutdown-delay 10m").start();
    server.signal(Signal::TERM);
    server.wait_for_log("stopping");
    assert_eq!(
        server.client().ids("INCR order", 3000),
        Vec::from_iter(1..=3000)
    );
    server.signal(Signal::TERM);
    server.wait();
    server.start_again();
    assert!(server.client().call("INCR order").id() > 3000);
}
