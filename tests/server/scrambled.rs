//! Tags whose IDs hide how many were issued.

use std::fs;

use crate::database::{FILE, named_store};
use crate::support::{Server, assert_distinct, assert_lacks};

#[test]
fn six_digits_give_each_of_900_000_ids_once() {
    let mut server = Server::start();
    server.client().call("IDGEN.CREATE order SCRAMBLE 6").ok();
    let mut ids = server.client().ids("INCR order", 10_000);
    assert!(!ids.is_sorted());
    server.restart();
    let mut client = server.client();
    // Repeating this must keep the key.
    client.call("IDGEN.CREATE order SCRAMBLE 6").ok();
    ids.extend(client.ids("IDGEN.SEG order 10000", 89));
    client.call("INCR order").fails("ERR", "exhausted");

    let mut seen = vec![false; 900_000];
    ids.iter()
        .for_each(|&id| seen[id as usize - 100_000] = true);
    assert!(ids.len() == seen.len() && !seen.contains(&false));
}

#[test]
fn decode_gives_the_counter_back() {
    let server = Server::start();
    let mut client = server.client();
    for digits in 6..=15 {
        client
            .call(format!("IDGEN.CREATE t{digits} SCRAMBLE {digits}"))
            .ok();
        for (counter, id) in (1..).zip(client.call(format!("IDGEN.SEG t{digits} 20")).ids()) {
            assert_eq!(id.ilog10() + 1, digits);
            assert_eq!(
                client
                    .call(format!("IDGEN.DECODE {id} TAG t{digits}"))
                    .field("counter")
                    .id(),
                counter
            );
        }
    }
    client.call("INCR plain").id();
    for (arguments, cause) in [
        ("12345 TAG t6", "have 6 digits"),
        ("1234567 TAG t6", "have 6 digits"),
        (
            "123456 TAG nothing",
            "unknown tag 'nothing'; create it with IDGEN.CREATE",
        ),
        ("123456 TAG plain", "is not scrambled"),
    ] {
        client
            .call(format!("IDGEN.DECODE {arguments}"))
            .fails("ERR", cause);
    }
}

#[test]
fn each_tag_has_a_key_of_its_own() {
    let servers = [Server::start(), Server::start()];
    let mut firsts = Vec::new();
    for (server, tag) in servers
        .iter()
        .flat_map(|server| [(server, "a"), (server, "b")])
    {
        server
            .client()
            .call(["IDGEN.CREATE", tag, "SCRAMBLE", "15"])
            .ok();
        firsts.push(server.client().call(["INCR", tag]).id());
    }
    assert_distinct(&firsts);
}

#[test]
fn what_needs_consecutive_ids_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE order SCRAMBLE 8").ok();
    client.call("INCRBY order 2").fails("ERR", "IDGEN.SEG");
    client.call("SET order 99999999").fails("ERR", "scrambled");
    client.call("IDGEN.RAISE order 5").fails("ERR", "scrambled");
    let id = client.call("INCRBY order 1").id();
    assert_eq!(
        client
            .call(format!("IDGEN.DECODE {id} TAG order"))
            .field("counter")
            .id(),
        1
    );
}

#[test]
fn the_key_is_in_no_reply_or_log() {
    let mut server = named_store().flags("--log-level debug").start();
    let replies = server.client().pipeline([
        "IDGEN.CREATE order SCRAMBLE 6",
        "IDGEN.CREATE order SCRAMBLE 7",
        "INCR order",
        "IDGEN.ALTER order STEP 5",
        "IDGEN.INFO order",
        "IDGEN.DECODE 123456 TAG order",
        "IDGEN.NODES",
        "SET order 5",
        "GET order",
        "INFO ALL",
        "CONFIG GET *",
    ]);
    server.stop();

    let files =
        [FILE.into(), format!("{FILE}-wal")].map(|name| fs::read(server.idgen.home().join(name)));
    let store =
        String::from_utf8_lossy(&files.map(Result::unwrap_or_default).concat()).into_owned();
    let listed = store
        .split_once("\"key\":[")
        .unwrap()
        .1
        .split_once(']')
        .unwrap()
        .0;
    let key: Vec<u8> = listed
        .split(',')
        .map(|byte| byte.parse().unwrap())
        .collect();
    let hex: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
    let shown = format!("{replies:?}{}", server.log())
        .replace(' ', "")
        .to_lowercase();
    assert_lacks(&shown, listed);
    assert_lacks(&shown, &hex);
}
