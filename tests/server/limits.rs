//! Each limit is crossed under a cap on memory, while another client is served.

use std::thread;
use std::time::Duration;

use crate::support::{
    Client, Idgen, Reply, Request, Resource, Server, assert_increasing, eventually,
};

pub const KIB: usize = 1024;
pub const MIB: usize = KIB * KIB;

pub fn capped(flags: &str) -> Server {
    let server = Idgen::new().flags("--threads 2").flags(flags).start();
    server.limit(Resource::Data, Some(768 * MIB as u64));
    server
}

#[track_caller]
fn assert_protocol_error(mut client: Client, request: impl AsRef<[u8]>) {
    client.send(request);
    client.read().fails("ERR", "Protocol error");
    assert_eq!(client.rest(), "");
}

fn exists(arguments: usize) -> String {
    format!("EXISTS{}", " a".repeat(arguments - 1))
}

/// Queues about `bytes` in a transaction; `Err` is the first reply that is not `QUEUED`.
fn queue(client: &mut Client, bytes: usize) -> Result<(), Reply> {
    client.call("MULTI").ok();
    (0..bytes / (16 * KIB)).try_for_each(|_| match client.call(["ECHO", &"x".repeat(16 * KIB)]) {
        Reply::Status(_) => Ok(()),
        other => Err(other),
    })
}

#[test]
fn a_count_has_a_maximum() {
    let server = capped("");
    let mut client = server.client();
    for command in ["IDGEN.SEG order", "IDGEN.SNOW", "IDGEN.UUID"] {
        for count in [100_001, i64::MAX] {
            client
                .call(format!("{command} {count}"))
                .fails("ERR", "100000");
        }
        assert_eq!(
            client.call(format!("{command} 100000")).items().len(),
            100_000
        );
    }
    assert_eq!(client.call("INCRBY order 5000000000").id(), 5_000_100_000);
}

#[test]
fn a_command_has_a_maximum_size() {
    let server = capped("");
    let mut bystander = server.client();
    assert_eq!(
        bystander.call(["ECHO", &"x".repeat(63 * KIB)]).text().len(),
        63 * KIB
    );
    assert_eq!(bystander.call(exists(1024)).int(), 0);

    let half = "x".repeat(33 * KIB);
    assert_protocol_error(server.client(), ["MGET", &half, &half].encode());
    assert_protocol_error(server.client(), exists(1025).encode());
    assert_protocol_error(server.client(), exists(1025) + "\r\n");
    // These never end, so the refusal cannot wait for the rest.
    for start in [
        "*1025\r\n",
        "*2\r\n$4\r\nECHO\r\n$65537\r\n",
        "*2\r\n$4\r\nECHO\r\n$500000000\r\n",
    ] {
        assert_protocol_error(server.client(), start);
    }
    for start in ["ECHO ", "*", "*1\r\n$"] {
        assert_protocol_error(server.client(), start.to_owned() + &"1".repeat(65 * KIB));
    }
    assert_eq!(bystander.call("INCR order").id(), 1);
}

#[test]
fn a_command_is_smaller_before_auth() {
    let server = capped("--password secret");
    let long = ["ECHO", &"x".repeat(17 * KIB)].encode();
    server
        .client()
        .call(exists(10))
        .fails("NOAUTH", "Authentication required");
    server
        .client()
        .call(["ECHO", &"x".repeat(15 * KIB)])
        .fails("NOAUTH", "Authentication required");
    assert_protocol_error(server.client(), exists(11).encode());
    assert_protocol_error(server.client(), &long);

    let mut client = server.client();
    client.send(["AUTH secret".encode(), exists(11).encode(), long].concat());
    client.read().ok();
    assert_eq!(
        (client.read().int(), client.read().text().len()),
        (0, 17 * KIB)
    );
}

#[test]
fn a_transaction_counts_as_input() {
    let server = capped("--max-input 1MiB");
    let mut client = server.client();
    for _ in 0..4 {
        queue(&mut client, MIB / 2).unwrap();
        assert_eq!(client.call("EXEC").items().len(), 32);
    }
    queue(&mut client, 2 * MIB)
        .unwrap_err()
        .fails("ERR", "input");
    assert_eq!(client.rest(), "");
    assert_eq!(server.client().call("INCR order").id(), 1);
}

#[test]
fn the_largest_connection_is_closed_when_all_hold_too_much() {
    let server = capped("--max-input 8MiB --max-total-input 8MiB");
    let [mut largest, mut second, mut third] = [(); 3].map(|()| server.client());
    queue(&mut largest, 6 * MIB).unwrap();
    queue(&mut second, 3 * MIB / 2).unwrap();
    queue(&mut third, 3 * MIB / 2).unwrap();
    let farewell = largest.rest();
    assert!(
        farewell.starts_with("-ERR") && farewell.contains("input"),
        "{farewell}"
    );
    for client in [&mut second, &mut third] {
        assert_eq!(client.call("EXEC").items().len(), 96);
    }
}

#[test]
fn connections_have_a_maximum() {
    let server = capped("--max-connections 3");
    let mut clients: Vec<_> = (0..3).map(|_| server.client()).collect();
    assert_eq!(
        clients
            .iter_mut()
            .map(|client| client.call("INCR order").id())
            .collect::<Vec<_>>(),
        [1, 2, 3]
    );
    for _ in 0..5 {
        assert_eq!(
            server.client().rest(),
            "-ERR max number of clients reached\r\n"
        );
    }
    clients.pop();
    assert_eq!(clients[0].call("INCR order").id(), 4);
    eventually("there is room", || {
        server
            .client()
            .try_call("PING")
            .is_ok_and(|reply| !reply.is_error())
    });
}

#[test]
fn idle_tags_are_dropped_and_reload_without_a_gap() {
    let server = capped("--max-tags 50");
    let mut client = server.client();
    let commands: Vec<_> = (0..400)
        .map(|number| format!("INCR tag:{number}"))
        .collect();
    for next in 1..=3 {
        assert_eq!(client.pipeline(&commands), vec![Reply::Int(next); 400]);
        // Only a tag that was dropped has given its unused IDs back.
        eventually("most tags are dropped", || {
            let infos = client.pipeline((0..400).map(|number| format!("IDGEN.INFO tag:{number}")));
            infos
                .iter()
                .filter(|info| info.field("max_id").int() == next)
                .count()
                >= 350
        });
    }
}

#[test]
fn running_out_of_descriptors_neither_ends_nor_spins_the_server() {
    let server = capped("");
    let mut bystander = server.client();
    let mut ids = vec![bystander.call("INCR order").id()];
    let allowed = server.descriptors() + 10;
    server.limit(Resource::Nofile, Some(allowed));
    let crowd: Vec<_> = (0..50).map(|_| server.client()).collect();
    eventually("the descriptors are used up", || {
        server.descriptors() >= allowed
    });

    let before = server.cpu_time();
    thread::sleep(Duration::from_secs(1));
    assert!(
        server.cpu_time() - before < Duration::from_millis(100),
        "the node spins"
    );
    assert!(server.log().lines().count() < 50, "the node floods its log");
    ids.extend(bystander.ids("INCR order", 5000));

    drop(crowd);
    ids.push(server.client().call("INCR order").id());
    assert_increasing(&ids);
}
