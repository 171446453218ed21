//! Redis's key commands, where a tag differs from a string key.

use crate::support::{Reply, Server, assert_distinct};

#[test]
fn get_shows_the_last_id_and_changes_nothing() {
    let mut server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("GET order"), Reply::Nil);
    assert_eq!(client.call("EXISTS order").int(), 0);
    client.call("INCRBY order 7").id();
    assert_eq!(
        client.call("MGET order nothing").items(),
        [Reply::bulk(7), Reply::Nil]
    );
    server.restart();
    assert_eq!(
        server.client().pipeline(["GET order", "INCR order"]),
        [Reply::bulk(7), Reply::Int(8)]
    );
}

#[test]
fn set_raises_the_floor_within_and_past_the_buffer() {
    let server = Server::start();
    let mut client = server.client();
    for floor in [0, 2, 50, 1_000_000] {
        client.call(format!("SET order {floor}")).ok();
        assert_eq!(client.call("GET order"), Reply::bulk(floor));
        assert_eq!(client.call("INCR order").id(), floor + 1);
    }
}

#[test]
fn set_never_lowers() {
    let mut server = Server::start();
    let mut client = server.client();
    client.call("INCRBY order 50").id();
    client.call("SET order 49").fails("ERR", "50");
    for (value, cause) in [
        ("-1", "below 0"),
        ("text", "not an integer"),
        ("9223372036854775808", "not an integer"),
    ] {
        client.call(["SET", "order", value]).fails("ERR", cause);
    }
    client.call("SET order 70").ok();
    server.restart();
    let mut client = server.client();
    client.call("SET order 69").fails("ERR", "70");
    assert_eq!(client.call("INCR order").id(), 71);
}

#[test]
fn set_heeds_nx_and_xx() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("SET order 5 XX"), Reply::Nil);
    client.call("SET order 10 NX").ok();
    assert_eq!(client.call("SET order 0 NX"), Reply::Nil);
    assert_eq!(
        client.pipeline(["SETNX order 99", "SETNX other 99"]),
        [0, 1].map(Reply::Int)
    );
    assert_eq!(
        client.pipeline(["INCR order", "INCR other"]),
        [11, 100].map(Reply::Int)
    );
    client.call("SET order 20 XX").ok();
    assert_eq!(client.call("INCR order").id(), 21);
}

#[test]
fn tags_never_expire() {
    let mut server = Server::start();
    let mut client = server.client();
    client.call("SET order 5 PXAT 1").ok();
    client.call("SET order 6 EX 1").ok();
    for command in [
        "EXPIRE order 0",
        "PEXPIRE order 1",
        "EXPIREAT order 1",
        "PEXPIREAT order 1",
        "PERSIST order",
    ] {
        assert_eq!(client.call(command).int(), 0, "{command}");
    }
    let lives = client.pipeline(["TTL order", "PTTL order", "TTL nothing", "PTTL nothing"]);
    assert_eq!(lives, [-1, -1, -2, -2].map(Reply::Int));
    assert_eq!(client.call("INCR order").id(), 7);
    server.stop();
    assert_eq!(
        server
            .log()
            .lines()
            .filter(|line| line.to_lowercase().contains("expir"))
            .count(),
        1
    );
}

#[test]
fn commands_that_would_reissue_ids_are_refused() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("INCR order").id(), 1);
    let commands = [
        "DEL order",
        "UNLINK order",
        "DECR order",
        "DECRBY order 1",
        "GETSET order 0",
        "GETDEL order",
        "RENAME order other",
        "FLUSHDB",
        "FLUSHALL ASYNC",
    ];
    client
        .pipeline(commands)
        .iter()
        .for_each(|reply| reply.fails("ERR", "twice"));
    assert_eq!(client.call("INCR order").id(), 2);
}

#[test]
fn every_database_number_has_the_same_tags() {
    let server = Server::start();
    let mut client = server.client();
    for database in 0..16 {
        client.call(format!("SELECT {database}")).ok();
        assert_eq!(client.call("INCR order").id(), database + 1);
    }
}

#[test]
fn scan_visits_each_stored_tag_while_others_are_added() {
    let mut server = Server::start();
    let mut tags: Vec<_> = (0..1200).map(|number| format!("order:{number}")).collect();
    tags.sort();
    server
        .client()
        .pipeline(tags.iter().map(|tag| ["INCR", tag]));
    server.restart();

    let mut client = server.client();
    assert_eq!(client.call("DBSIZE").int(), 1200);
    let mut listed = client.call("KEYS *").texts();
    assert_distinct(&listed);
    listed.sort();
    assert_eq!(listed, tags);

    let (mut cursor, mut found) = ("0".to_owned(), Vec::new());
    for page in 0.. {
        let reply = client.call(format!("SCAN {cursor} MATCH order:* COUNT 100"));
        cursor = reply.items()[0].id().to_string();
        found.extend(reply.items()[1].texts());
        client.pipeline([format!("INCR a:{page}"), format!("INCR z:{page}")]);
        if cursor == "0" {
            break;
        }
        assert!(page < 100, "the scan does not end");
    }
    found.sort();
    found.dedup();
    assert_eq!(found, tags);
}
