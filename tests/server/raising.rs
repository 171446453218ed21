//! `IDGEN.RAISE`, and the relatives of `SET` that take an expiry.

use crate::support::{Idgen, Server};

#[test]
fn raise_creates_a_tag_and_can_be_repeated() {
    let mut server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.RAISE order 500").ok();
    assert_eq!(client.call("INCR order").id(), 501);
    for floor in [500, 0, 501] {
        client.call(format!("IDGEN.RAISE order {floor}")).ok();
    }
    assert_eq!(client.call("INCR order").id(), 502);
    client.call("IDGEN.RAISE order 700").ok();
    assert_eq!(client.call("INCR order").id(), 701);
    client.call("IDGEN.RAISE order 1000000").ok();
    server.crash_and_restart();
    assert!(server.client().call("INCR order").id() > 1_000_000);
}

#[test]
fn a_bad_raise_creates_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for (arguments, cause) in [
        ("order", "wrong number of arguments"),
        ("order -1", "below 0"),
        ("order many", "not an integer"),
    ] {
        client
            .call(format!("IDGEN.RAISE {arguments}"))
            .fails("ERR", cause);
    }
    assert_eq!(client.call("EXISTS order").int(), 0);
}

#[test]
fn setex_and_psetex_neither_lower_a_tag_nor_expire_it() {
    let server = Server::start();
    let mut client = server.client();
    client.call("SETEX order 1 50").ok();
    client.call("PSETEX order 1 60").ok();
    client.call("SETEX order 1 10").fails("ERR", "60");
    client.call("PSETEX order 1 10").fails("ERR", "60");
    assert_eq!(client.call("TTL order").int(), -1);
    assert_eq!(client.call("INCR order").id(), 61);
}

#[test]
fn an_error_names_the_command_that_would_help() {
    let server = Server::start();
    let mut client = server.client();
    client.call("SET order 50").ok();
    client.call("IDGEN.CREATE invoice FORMAT N-{n}").ok();
    client.call("IDGEN.CREATE ticket SCRAMBLE 6").ok();
    for (command, ending) in [
        (
            "SET order 10",
            "twice; to make later IDs higher than 10, use IDGEN.RAISE",
        ),
        (
            "SET invoice 10",
            "SET; to raise its current period, use IDGEN.RAISE",
        ),
        ("INCR invoice", "its IDs are text; use IDGEN.SEG"),
        (
            "INCRBY ticket 2",
            "not consecutive; use IDGEN.SEG tag count",
        ),
        (
            "IDGEN.INFO nothing",
            "'nothing'; create it with IDGEN.CREATE",
        ),
    ] {
        client.call(command).fails("ERR", ending);
    }
}

#[test]
fn an_unconfirmed_set_points_to_the_command_that_can_be_repeated() {
    let idgen = Idgen::new();
    let (node, mut dead) = (idgen.start(), idgen.start());
    node.client().pipeline(["INCR a", "INCR b", "INCR c"]);
    dead.kill();
    let mut clients = ["SET a 5000", "MSET b 5000", "IDGEN.RAISE c 5000"].map(|command| {
        let mut client = node.client();
        client.send(format!("{command}\r\n"));
        client
    });
    let [set, mset, raise] = clients.each_mut().map(|client| client.read());
    set.fails("TRYAGAIN", "send IDGEN.RAISE");
    mset.fails("TRYAGAIN", "send IDGEN.RAISE");
    raise.fails("TRYAGAIN", "send it again");
}
