//! What a node says about itself.

use jiff::Timestamp;

use crate::support::{Reply, Server, assert_has, assert_lacks, eventually};

#[test]
fn info_has_what_clients_and_monitors_read() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(
        ["redis_mode", "role", "loading"].map(|name| client.info(name)),
        ["standalone", "master", "0"]
    );
    assert_eq!(client.info("redis_version").split('.').count(), 3);
    assert!(client.info("used_memory").parse::<u64>().unwrap() > 0);
    assert_eq!(client.info("blocked_clients"), "0");

    let mut other = server.client();
    other.ids("INCR order", 1000);
    other.call("INCR invoice").id();
    assert_eq!(
        ["connected_clients", "total_connections_received"].map(|name| client.info(name)),
        ["2", "2"]
    );
    assert!(
        client
            .info("total_commands_processed")
            .parse::<u64>()
            .unwrap()
            > 1000
    );
    assert!(client.info("db0").starts_with("keys=2,"));
    drop(other);
    eventually("the client is gone", || {
        client.info("connected_clients") == "1"
    });
}

#[test]
fn info_shows_the_sections_asked_for() {
    let server = Server::start();
    let mut client = server.client();
    let some = client.call("INFO Replication clients");
    assert_has(&some, "role:master");
    assert_has(&some, "connected_clients:");
    assert_lacks(&some, "redis_version");
    assert_has(client.call("INFO ALL"), "redis_version");
    assert_eq!(client.call("INFO nonsense").text(), "");
}

#[test]
fn command_describes_every_command() {
    let server = Server::start();
    let mut client = server.client();
    let (all, docs) = (client.call("COMMAND"), client.call("COMMAND DOCS").map());
    assert_eq!(
        client.call("COMMAND COUNT").id() as usize,
        all.items().len()
    );
    for name in [
        "seg", "snow", "range", "uuid", "decode", "create", "alter", "info", "layouts", "nodes",
    ] {
        assert!(
            !docs[&format!("idgen.{name}")]
                .field("summary")
                .text()
                .is_empty()
        );
    }
    assert_eq!(client.call("COMMAND DOCS IDGEN.SEG").map().len(), 1);
    assert_has(docs["idgen.seg"].field("arguments"), "count");

    let info = client.call("COMMAND INFO incr nonsense");
    assert_eq!(
        info.items()[0].items()[..2],
        [Reply::bulk("incr"), Reply::Int(2)]
    );
    assert_eq!(info.items()[1], Reply::Nil);
}

#[test]
fn each_command_enforces_the_arity_it_declares() {
    let server = Server::start();
    let mut client = server.client();
    for entry in client.call("COMMAND").items() {
        let (name, arity) = (entry.items()[0].text(), entry.items()[1].int());
        let too_few = (arity.abs() > 1).then_some(arity.abs() - 1);
        for words in too_few.into_iter().chain((arity > 0).then_some(arity + 1)) {
            let command = name.clone() + &" 1".repeat(words as usize - 1);
            assert_has(client.call(command).error(), "wrong number of arguments");
        }
    }
}

#[test]
fn a_node_looks_like_a_lone_master() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("ROLE").items()[0].text(), "master");
    client
        .call("CLUSTER SLOTS")
        .fails("ERR", "This instance has cluster support disabled");
    assert_eq!(
        client
            .call("CONFIG GET maxclients")
            .field("maxclients")
            .id(),
        10_000
    );
    client
        .call("CONFIG SET maxclients 1")
        .fails("ERR", "unknown subcommand 'SET'");

    let before = Timestamp::now().as_second() as u64;
    let [seconds, micros] = client.call("TIME").ids()[..] else {
        panic!("TIME has two parts")
    };
    assert!(
        (before..=Timestamp::now().as_second() as u64).contains(&seconds) && micros < 1_000_000
    );
}

#[test]
fn nodes_lists_this_node() {
    let server = Server::start();
    let nodes = server.client().call("IDGEN.NODES");
    assert_eq!(nodes.items().len(), 1);
    assert_has(nodes, &server.address().to_string());
}

#[test]
fn command_info_says_what_a_command_does_and_where_its_tags_are() {
    let server = Server::start();
    let mut client = server.client();
    let mut info = |name: &str| client.call(["COMMAND", "INFO", name]).items()[0].clone();
    for (name, flags, positions) in [
        ("incr", "[write fast]", [1, 1, 1]),
        ("idgen.snow", "[write]", [0, 0, 0]),
        ("idgen.raise", "[write]", [1, 1, 1]),
        ("idgen.info", "[readonly]", [1, 1, 1]),
        ("mget", "[readonly]", [1, -1, 1]),
        ("del", "[write]", [1, -1, 1]),
        ("quit", "[stale fast no_auth]", [0, 0, 0]),
    ] {
        let info = info(name);
        assert_eq!(info.items()[2].to_string(), flags, "{name}");
        assert_eq!(info.items()[3..6], positions.map(Reply::Int), "{name}");
    }
    let decode = info("idgen.decode");
    let search = decode.items()[8].items()[0].field("begin_search");
    assert_eq!(search.field("spec").field("keyword").text(), "TAG");
}
