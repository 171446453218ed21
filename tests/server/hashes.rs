//! Hashes of counters, `GETEX`, `INCREX`, and integers that JavaScript would round.

use crate::support::{Reply, Server};

#[test]
fn a_field_is_the_tag_of_its_key_and_name() {
    let server = Server::start();
    let mut client = server.client();
    let expected: Vec<_> = (1..=3000).collect();
    assert_eq!(client.ids("HINCRBY ids order 1", 3000), expected);
    assert_eq!(client.call("INCR ids:order").id(), 3001);
    client.call("HSET ids order 7").fails("ERR", "twice");
    client.call("HINCRBY ids order -1").fails("ERR", "twice");
    assert_eq!(client.call("HINCRBY ids order 1").id(), 3002);
    let undeclared = [
        "EVAL",
        "return redis.call('hincrby', 'ids', 'order', 1)",
        "0",
    ];
    client.call(undeclared).fails("ERR", "not in KEYS");
}

#[test]
fn adding_nothing_reads_in_the_order_of_the_pipeline() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE a STRICT").ok();
    let commands = [
        "INCR a",
        "INCRBY a 0",
        "INCRBY a 5",
        "INCRBY a 0",
        "INCR a",
        "INCRBY b 0",
    ];
    assert_eq!(
        client.pipeline(commands),
        [1, 1, 6, 6, 7, 0].map(Reply::Int)
    );
    assert_eq!(client.call("EXISTS b").int(), 0);
}

#[test]
fn increx_answers_the_id_and_the_increment() {
    let server = Server::start();
    let mut client = server.client();
    let pair = |client: &mut crate::support::Client, command: &[&str]| {
        let reply = client.call(command);
        reply.items().iter().map(Reply::int).collect::<Vec<_>>()
    };
    assert_eq!(pair(&mut client, &["INCREX", "a"]), [1, 1]);
    let options = ["INCREX", "a", "ex", "60", "ENX", "byint", "5"];
    assert_eq!(pair(&mut client, &options), [6, 5]);
    assert_eq!(pair(&mut client, &["INCREX", "a", "BYINT", "0"]), [6, 0]);
    let script = "return redis.call('increx', KEYS[1], 'BYINT', 2, 'PERSIST')";
    assert_eq!(pair(&mut client, &["EVAL", script, "1", "a"]), [8, 2]);
    for (options, cause) in [
        ("BYINT -1", "twice"),
        ("BYFLOAT 1", "use BYINT"),
        ("UBOUND 9", "MAX"),
        ("BYINT", "syntax"),
        ("EX 1 PX 1", "syntax"),
        ("EX 0", "invalid expire time"),
        ("ENX", "requires an expiration"),
    ] {
        client
            .call(format!("INCREX a {options}"))
            .fails("ERR", cause);
    }
    assert_eq!(client.call("INCR a").id(), 9);
}

#[test]
fn only_a_javascript_client_gets_large_integers_as_text() {
    const EXACT: u64 = 1 << 53;
    let server = Server::start();
    for (library, rounds) in [
        ("ioredis", true),
        ("node-redis(app)", true),
        ("redis-py", false),
    ] {
        let mut client = server.client();
        client.call(["CLIENT", "SETINFO", "LIB-NAME", library]).ok();
        client.call(format!("SET {library} {}", EXACT - 26)).ok();
        let mut replies = client.pipeline(vec![format!("INCR {library}"); 50]);
        let batch = client.call(format!("IDGEN.SEG {library} 20"));
        replies.extend_from_slice(batch.items());
        replies.push(client.call(["EVAL", "return redis.call('incr', KEYS[1])", "1", library]));
        for (id, reply) in (EXACT - 25..).zip(replies) {
            match reply {
                Reply::Int(number) => assert!(number as u64 == id && !(rounds && id > EXACT)),
                text => assert!(text == Reply::bulk(id) && rounds && id > EXACT - 10),
            }
        }
    }
}
