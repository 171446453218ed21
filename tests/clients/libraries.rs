//! Each library singly, pipelined and in a transaction, with a password and without.

use redis::Commands;

use crate::script::Language;
use crate::support::{Idgen, Server, assert_has, assert_increasing};

/// `exercise` gets a URL, and must take the first seven IDs of `order`.
fn with_each_url(exercise: impl Fn(&str)) {
    let open = Server::start();
    exercise(&open.url());
    assert_eq!(open.client().call("INCR order").id(), 8);

    let guarded = Idgen::new().flags("--password secret").start();
    exercise(&format!("redis://:secret@{}/1", guarded.address()));
    assert_eq!(
        guarded.client().pipeline(["AUTH secret", "INCR order"])[1].id(),
        8
    );
}

#[test]
fn redis_py() {
    with_each_url(|url| drop(Language::Python.run(include_str!("redis_py.py"), url)));
}

#[test]
fn node_redis() {
    with_each_url(|url| drop(Language::JavaScript.run(include_str!("node_redis.mjs"), url)));
}

#[test]
fn ioredis() {
    with_each_url(|url| drop(Language::JavaScript.run(include_str!("ioredis.mjs"), url)));
}

#[test]
fn redis_rs() {
    for query in ["", "?protocol=resp3"] {
        with_each_url(|url| {
            let mut idgen = redis::Client::open(url.to_owned() + query)
                .unwrap()
                .get_connection()
                .unwrap();
            assert_eq!(idgen.incr("order", 1), Ok(1));
            let mut pipeline = redis::pipe();
            pipeline
                .incr("order", 1)
                .cmd("IDGEN.SEG")
                .arg("order")
                .arg(2);
            assert_eq!(pipeline.query(&mut idgen), Ok((2, vec![3, 4])));
            assert_eq!(pipeline.atomic().query(&mut idgen), Ok((5, vec![6, 7])));
            assert_eq!(idgen.get("order"), Ok(7));

            let snowflakes: Vec<u64> = redis::cmd("IDGEN.SNOW")
                .arg(4096)
                .query(&mut idgen)
                .unwrap();
            assert_increasing(&snowflakes);
            assert_has(idgen.del::<_, u64>("order").unwrap_err(), "twice");
        });
    }
}
