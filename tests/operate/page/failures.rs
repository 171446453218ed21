//! The page while something is wrong, and as that ends.

use std::process::Command;

use crate::browser::Page;
use crate::support::cluster::{Backend, Deployment};
use crate::support::services::Etcd;
use crate::support::{FakeClock, Idgen, Outcome, Port, Proxy, Signal, assert_has, assert_lacks};
use crate::web::idgen;

#[test]
fn requests_that_fail_through_no_fault_of_their_own_are_not_healthy() {
    let server = idgen().flags("--max-connections 2").start();
    let mut client = server.client();
    client.pipeline([
        "IDGEN.CREATE seat MAX 100 STRICT",
        "DEL seat",
        "INCRBY seat x",
    ]);
    let mut page = Page::of(&server);
    page.sees("#figures", "request 2");
    assert_eq!(page.text("#verdict h2"), "Healthy");

    let mut last = server.client();
    last.call("PING");
    assert_has(server.client().rest(), "max number of clients");
    drop(last);
    page.sees("#verdict", "1 of 2 are open");
    assert_has(page.text("#verdict h2"), "refused");

    client.call("INCRBY seat 101").fails("ERR", "exhausted");
    page.sees("#health.bad h2", "Requests are failing");
    page.sees("#verdict", "too few IDs are left up to its MAX of 100");
}

#[test]
fn the_page_recovers_with_its_node_and_says_when_the_password_has_changed() {
    let http = Port::reserve();
    let idgen = Idgen::new().flags("--password-file passwords");
    idgen.write("passwords", "first\n");
    let mut server = idgen.clone().flag("--http", http.address()).start();
    let mut page = Page::open(&format!("http://anyone:first@{}/", http.address()));
    page.sees("#verdict", "Healthy");

    server.stop();
    page.fill("#id", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f");
    page.sees("#decoded", "The node does not answer");
    page.sees("#verdict", "No answer");
    page.assert_legible();
    server.start_again();
    page.sees("#decoded", "2022-02-22T19:22:22.000Z");
    page.sees("#verdict", "Healthy");

    idgen.write("passwords", "second\n");
    server.signal(Signal::HUP);
    page.sees("#verdict", "Signed out");
    page.sees("#health a", "Sign in again");
    page.go_to(&format!("http://anyone:second@{}/", http.address()));
    page.sees("#verdict", "Healthy");
}

#[test]
fn a_drifting_clock_shows_and_a_store_that_is_down_leaves_what_memory_knows() {
    let deployment = Deployment::start(Backend::Postgres);
    let proxy = Proxy::to(deployment.server.port());
    let mut clock = FakeClock::new();
    clock.step(8);
    let mut peer = deployment.idgen().spawn();
    let idgen = deployment.idgen_via(proxy.port(), &[]).clock(&clock);
    let server = idgen.flags("--http 127.0.0.1:0").start();
    peer.wait_until_listening();
    server.client().call("INCRBY order 41").int();
    peer.client().call("INCR ordeal").int();

    let mut page = Page::of(&server);
    page.sees("#health.warn h2", "The clock is drifting");
    page.sees("#checks .warn", "Clock vs others");
    page.sees("#nodes .warn", "drifting");
    page.fill("#search", "ord");
    page.sees("#tag-list", "ordeal");

    proxy.cut();
    peer.kill();
    page.sees("#verdict h2", "The store is failing");
    page.sees("#tag-list", "Only this node’s memory was searched");
    assert_eq!(page.text("#tag-list .name"), "order");
    page.sees("#tag-list .last", "41");
    page.sees("#nodes .plain", "unknown");
    page.assert_legible();
}

#[test]
fn etcd_shows_as_the_coordinator_and_fails_apart_from_the_store() {
    let etcd = Etcd::start(1);
    let idgen = idgen().flag("--coordinator", etcd.url("idgen"));
    let (server, mut peer) = (idgen.start(), idgen.start());
    let peer_row = |class: &str| format!("#nodes tr:nth-child(2):has(.dot.{class})");
    let mut page = Page::of(&server);
    page.sees("#verdict", "Healthy");
    page.sees("#checks .good", "Coordinator\netcd");
    page.sees(&peer_row("good"), &peer.address().to_string());

    peer.kill();
    etcd.members[0].kill();
    page.sees("#verdict h2", "The coordinator is failing");
    page.sees("#checks .bad", "etcd, failing");
    assert_lacks(page.text("#checks .bad"), "Store");
    page.sees(&peer_row("plain"), "unknown");
}

#[test]
fn a_store_in_doubt_shows_with_its_remedy_until_it_is_raised() {
    let idgen = idgen().flags("--store sqlite://ids.db");
    idgen.run("init").success();
    let sqlite3 = |input: &str| {
        let mut command = Command::new("sqlite3");
        command.args(["-cmd", ".timeout 5000", "ids.db"]);
        Outcome::of(command.current_dir(idgen.home()), input).success();
    };
    let (server, mut peer) = (idgen.start(), idgen.start());
    sqlite3(".backup backup.db");
    // The survivor misses a commit of its own, so it knows that the restore lost some.
    for node in [&server, &peer] {
        node.client().call("INCR order").int();
    }
    peer.kill();
    sqlite3(".restore backup.db");

    let mut page = Page::of(&server);
    page.sees("#verdict", "The store is in doubt");
    page.sees("#verdict", "idgen raise");
    assert_eq!(server.metrics()["idgen_store_in_doubt"], 1.0);

    assert_has(idgen.run("raise --ids 0").refusal(), "has lost commits");

    // The dead peer's report would hold up the raise for 30 seconds.
    sqlite3("DELETE FROM idgen_entry WHERE key LIKE 'node/%'");
    idgen.run("raise --ids 10000").success();
    // Snowflakes pause after a raise, which is now the gravest trouble.
    page.sees("#verdict", "No free worker ID");
    assert_eq!(server.metrics()["idgen_store_in_doubt"], 0.0);
}
