//! Where the store is, and when a node refuses to start.

use std::fs;
use std::net::TcpListener;

use crate::database::{Database, FILE, named_store};
use crate::support::{Idgen, Server, assert_has};

#[test]
fn the_default_store_is_in_the_data_folder_and_the_log_says_so() {
    let mut server = Server::start();
    let folder = server.idgen.home().join("idgen");
    assert_has(server.log(), folder.to_str().unwrap());
    assert_eq!(server.client().call("INCR order").id(), 1);
    server.stop();

    // Another working folder and another home, with the same data folder.
    let elsewhere = Idgen::new()
        .env("XDG_DATA_HOME", server.idgen.home())
        .start();
    assert_eq!(elsewhere.client().call("INCR order").id(), 2);
}

#[test]
fn a_named_store_must_have_been_made() {
    let idgen = Idgen::new().flags("--store sqlite://typo.db");
    assert_has(idgen.refusal(), "idgen init");
    assert!(!idgen.home().join("typo.db").exists());
    idgen.write("typo.db", "");
    assert_has(idgen.refusal(), "idgen init");
}

#[test]
fn making_a_store_again_keeps_its_counters() {
    let idgen = Idgen::new();
    let url = format!("sqlite://{}", idgen.home().join(FILE).display());
    let idgen = idgen.flag("--store", url);
    for next in [1, 2] {
        let mut server = idgen.clone().flags("--init").start();
        assert_eq!(server.client().call("INCR order").id(), next);
        server.stop();
        idgen.run("init").success();
    }
}

#[test]
fn only_the_flag_can_ask_for_init() {
    let idgen = Idgen::new().flags("--store sqlite://ids.db");
    assert_has(
        idgen.clone().env("IDGEN_INIT", "true").refusal(),
        "idgen init",
    );
    assert_has(idgen.config("init = true").refusal(), "init");
}

#[test]
fn a_damaged_store_is_refused_and_left_alone() {
    let idgen = named_store();
    let path = idgen.home().join(FILE);
    let whole = fs::read(&path).unwrap();
    for damaged in [
        b"not a database".repeat(1000),
        whole[..whole.len() / 3].to_vec(),
    ] {
        fs::write(&path, &damaged).unwrap();
        assert_has(idgen.refusal(), FILE);
        assert_has(idgen.clone().flags("--init").refusal(), FILE);
        assert!(fs::read(&path).unwrap() == damaged);
    }
}

#[test]
fn a_store_from_a_newer_version_is_refused() {
    let idgen = named_store();
    Database::of(&idgen).execute("UPDATE idgen_meta SET format = 99");
    assert_has(idgen.refusal(), "upgrade");
    assert_has(idgen.run("init").refusal(), "upgrade");
}

#[test]
fn a_data_folder_that_cannot_be_made_is_named() {
    let idgen = Idgen::new();
    // No permission stops root, but a file in the way does.
    let obstacle = idgen.write("obstacle", "");
    assert_has(idgen.env("XDG_DATA_HOME", obstacle).refusal(), "obstacle");
}

#[test]
fn a_taken_port_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--http"] {
        let refusal = Idgen::new().flag(flag, &address).refusal();
        assert_has(&refusal, &address);
        assert_has(&refusal, flag);
    }
}

#[test]
fn beyond_loopback_a_node_needs_a_named_store_and_a_password() {
    for exposed in ["--listen 0.0.0.0:0", "--http 0.0.0.0:0"] {
        assert_has(
            Idgen::new()
                .flags(exposed)
                .flags("--password secret")
                .refusal(),
            "--store",
        );
        let named = named_store().flags(exposed);
        assert_has(named.refusal(), "--no-password");
        for choice in ["--password secret", "--no-password"] {
            named.clone().flags(choice).run("check").success();
        }
    }
}

#[test]
fn a_site_is_fixed_when_the_store_is_made() {
    let idgen = Idgen::new().flags("--store sqlite://ids.db");
    let mut server = idgen.clone().flags("--site 1/3 --init").start();
    assert_eq!(server.client().ids("INCR order", 3), [1, 4, 7]);
    server.stop();
    assert_has(idgen.refusal(), "site");
    assert_has(idgen.flags("--site 2/3").refusal(), "site");
}

#[test]
fn a_store_of_an_unknown_kind_is_refused() {
    assert_has(
        Idgen::new().flags("--store oracle://ids").refusal(),
        "sqlite://",
    );
}
