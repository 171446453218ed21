//! Taking IDs from tags, and the tags' options.

use std::thread;

use crate::support::{Idgen, Reply, Server, assert_has, assert_increasing};

#[test]
fn every_way_to_take_ids_continues_one_count() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("INCR order"), Reply::Int(1));
    assert_eq!(client.call("INCRBY order 10"), Reply::Int(11));
    assert_eq!(client.call("IDGEN.SEG order"), Reply::Int(12));
    assert_eq!(
        client.call("idgen.seg order 1"),
        Reply::Array(vec![Reply::Int(13)])
    );
    assert_eq!(client.call("IDGEN.SEG order 3").ids(), [14, 15, 16]);
    assert_eq!(client.ids("INCR order", 5000), Vec::from_iter(17..5017));
    assert_eq!(client.ids("INCRBY order 2", 3), [5018, 5020, 5022]);
}

#[test]
fn tags_compare_byte_for_byte() {
    let mut server = Server::start();
    let longest = "x".repeat(128);
    let tags = [
        "order",
        "ORDER",
        "order ",
        "örder",
        "o'; DROP TABLE IdGen; --",
        "%",
        "1",
        "01",
        &longest,
    ];
    for next in [1, 2] {
        let replies = server.client().pipeline(tags.map(|tag| ["INCR", tag]));
        assert_eq!(replies, vec![Reply::Int(next); tags.len()]);
        server.restart();
    }
}

#[test]
fn a_bad_tag_is_refused_and_not_created() {
    let server = Server::start();
    let mut client = server.client();
    let cases: [(&[u8], _); 6] = [
        (b"", "128"),
        (&[b'x'; 129], "128"),
        (b"a\r\n+OK", "control"),
        (b"a\0", "control"),
        (b"\xff", "UTF-8"),
        (b"\xac\xed\x00\x05t\x00\x05order", "StringRedisTemplate"),
    ];
    for (tag, cause) in cases {
        for command in ["INCR", "IDGEN.SEG", "IDGEN.CREATE"] {
            client.call([command.as_bytes(), tag]).fails("ERR", cause);
        }
        client.call([b"SET", tag, b"5"]).fails("ERR", cause);
    }
    assert_eq!(client.call("DBSIZE").int(), 0);
}

#[test]
fn a_bad_amount_consumes_nothing() {
    let server = Idgen::new().flag("--max-jump", i64::MAX).start();
    let mut client = server.client();
    assert_eq!(client.call("INCR order").id(), 1);
    let none = client.call("IDGEN.SEG order 0");
    none.fails("ERR", "count is from 1");
    for (amount, as_increment, as_count) in [
        ("-1", "must be at least 1", "count is from 1"),
        ("x", "not an integer", "not an integer"),
        ("1.5", "not an integer", "not an integer"),
        ("9223372036854775807", "would overflow", "count is at most"),
        ("18446744073709551616", "not an integer", "not an integer"),
    ] {
        client
            .call(["INCRBY", "order", amount])
            .fails("ERR", as_increment);
        client
            .call(["IDGEN.SEG", "order", amount])
            .fails("ERR", as_count);
    }
    assert_eq!(client.call("INCR order").id(), 2);
}

#[test]
fn any_count_works_at_any_step() {
    let server = Server::start();
    let mut client = server.client();
    for step in [1, 7, 1000, 1_000_000] {
        client
            .call(format!("IDGEN.CREATE by{step} STEP {step}"))
            .ok();
        let take = |count| client.call(format!("IDGEN.SEG by{step} {count}")).ids();
        assert_eq!(
            [1, 6, 1001, 20_000, 2].map(take).concat(),
            Vec::from_iter(1..=21_010)
        );
    }
}

#[test]
fn concurrent_runs_never_overlap() {
    let server = Server::start();
    server.client().call("IDGEN.CREATE order STEP 10").ok();
    let runs_of = |size: u64| {
        let lasts = server.client().ids(format!("INCRBY order {size}"), 500);
        assert_increasing(&lasts);
        lasts
            .into_iter()
            .map(|last| [last + 1 - size, last + 1])
            .collect::<Vec<_>>()
    };
    let mut runs = thread::scope(|scope| {
        [1, 1, 3, 17, 1000]
            .map(|size| scope.spawn(move || runs_of(size)))
            .map(|runs| runs.join().unwrap())
    })
    .concat();
    runs.sort();
    assert!(runs.as_flattened().is_sorted());
}

#[test]
fn create_can_be_repeated_but_not_contradicted() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE order START 500 STEP 20").ok();
    assert_eq!(client.call("INCR order").id(), 500);
    client.call("IDGEN.CREATE order step 20 start 500").ok();
    client
        .call("IDGEN.CREATE order START 1")
        .fails("ERR", "START 500 STEP 20");
    assert_eq!(client.call("INCR order").id(), 501);
}

#[test]
fn create_refuses_options_that_cannot_work() {
    let server = Server::start();
    let mut client = server.client();
    let cases = [
        ("START 0", "START"),
        ("START 10 MAX 9", "START"),
        ("STEP 0", "STEP"),
        ("STEP 2147483648", "STEP"),
        ("MAX 0", "MAX"),
        ("START -1", "START is from 1"),
        ("START soon", "not an integer"),
        ("START", "START needs a value"),
        ("COLOUR red", "'COLOUR' is none of"),
        ("SCRAMBLE 5", "6 to 15"),
        ("SCRAMBLE 16", "6 to 15"),
        ("SCRAMBLE 6 FORMAT {n}", "FORMAT"),
        ("FORMAT INV", "{n}"),
        ("FORMAT {n}{n}", "{n}"),
        ("FORMAT {mm}{n}", "{mm}"),
        ("FORMAT {n} TZ Mars/Olympus", "Mars/Olympus"),
        ("TZ UTC", "FORMAT"),
    ];
    for (options, cause) in cases {
        client
            .call(format!("IDGEN.CREATE order {options}"))
            .fails("ERR", cause);
    }
    assert_eq!(client.call("DBSIZE").int(), 0);
}

#[test]
fn a_tag_ends_at_its_max_until_that_is_raised() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE seat MAX 5").ok();
    client.call("INCRBY seat 6").fails("ERR", "MAX");
    let replies = client.pipeline(["INCR seat"; 7]);
    assert_eq!(replies[..5], [1, 2, 3, 4, 5].map(Reply::Int));
    replies[5..]
        .iter()
        .for_each(|reply| reply.fails("ERR", "MAX"));
    client.call("IDGEN.ALTER seat MAX 6").ok();
    assert_eq!(client.call("INCR seat").id(), 6);
    client.call("INCR seat").fails("ERR", "MAX");
}

#[test]
fn a_lower_max_cuts_the_buffer() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("INCR seat").id(), 1);
    client.call("IDGEN.ALTER seat MAX 2").ok();
    assert_eq!(client.call("INCR seat").id(), 2);
    client.call("INCR seat").fails("ERR", "MAX");
}

#[test]
fn a_tag_never_wraps() {
    let mut server = Server::start();
    let mut client = server.client();
    client
        .call(format!("IDGEN.CREATE big START {}", i64::MAX - 1))
        .ok();
    assert_eq!(
        client.pipeline(["INCR big"; 2]),
        [i64::MAX - 1, i64::MAX].map(Reply::Int)
    );
    client.call("INCR big").fails("ERR", "would overflow");
    server.restart();
    server
        .client()
        .call("INCR big")
        .fails("ERR", "would overflow");
}

#[test]
fn a_strict_tag_reserves_only_what_it_issues() {
    let mut server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE invoice STRICT").ok();
    assert_eq!(client.ids("INCR invoice", 300), Vec::from_iter(1..=300));
    assert_eq!(client.call("IDGEN.INFO invoice").field("max_id").id(), 300);
    server.crash_and_restart();
    assert_eq!(server.client().call("INCR invoice").id(), 301);
}

#[test]
fn alter_moves_a_tag_between_buffered_and_strict() {
    let server = Server::start();
    let mut client = server.client();
    let mut ids = vec![client.call("INCR order").id()];
    client.call("IDGEN.ALTER order STRICT").ok();
    ids.push(client.call("INCR order").id());
    assert_eq!(client.call("IDGEN.INFO order").field("max_id").id(), ids[1]);
    client.call("IDGEN.ALTER order BUFFERED STEP 50000").ok();
    ids.push(client.call("INCR order").id());
    assert!(client.call("IDGEN.INFO order").field("max_id").id() >= ids[1] + 50_000);
    assert_increasing(&ids);

    for (bad, cause) in [
        (
            "nothing STEP 5",
            "unknown tag 'nothing'; create it with IDGEN.CREATE",
        ),
        ("order STEP 0", "STEP is from 1"),
        ("order START 1", "'START' is none of"),
        ("order SCRAMBLE 6", "'SCRAMBLE' is none of"),
    ] {
        client
            .call(format!("IDGEN.ALTER {bad}"))
            .fails("ERR", cause);
    }
    assert_eq!(client.call("EXISTS nothing").int(), 0);
}

#[test]
fn info_shows_the_store_and_the_buffer() {
    let server = Server::start();
    let mut client = server.client();
    client
        .call("IDGEN.CREATE order START 101 STEP 500 MAX 900000")
        .ok();
    assert_eq!(client.call("INCRBY order 7").id(), 107);
    let info = client.call("IDGEN.INFO order");
    let numbers =
        ["start", "max", "step", "last_id", "max_id", "buffered"].map(|name| info.field(name).id());
    assert_eq!(numbers, [101, 900_000, 500, 107, 600, 493]);
    assert_has(&info, "runway_seconds");
    client.call("IDGEN.INFO nothing").fails("ERR", "nothing");
}

#[test]
fn without_auto_create_an_unknown_tag_is_an_error() {
    let server = Idgen::new().flags("--auto-create false").start();
    let mut client = server.client();
    for command in ["INCR order", "INCRBY order 2", "IDGEN.SEG order 2"] {
        client.call(command).fails("ERR", "IDGEN.CREATE");
    }
    client.call("IDGEN.CREATE order").ok();
    assert_eq!(client.call("INCR order").id(), 1);
}

#[test]
fn a_new_tag_follows_the_first_rule_that_matches() {
    let rules = "auto_create = false
        [[tags]]
        match = 'invoice:test*'
        auto_create = false
        [[tags]]
        match = 'invoice:*'
        auto_create = true
        strict = true
        start = 100
        max = 101";
    let server = Idgen::new().config(rules).start();
    let mut client = server.client();
    assert_eq!(client.call("INCR invoice:2027").id(), 100);
    assert_eq!(
        client.call("IDGEN.INFO invoice:2027").field("max_id").id(),
        100
    );
    assert_eq!(client.call("INCR invoice:2027").id(), 101);
    client.call("INCR invoice:2027").fails("ERR", "MAX");
    client
        .call("INCR invoice:test1")
        .fails("ERR", "IDGEN.CREATE");
    client.call("INCR order").fails("ERR", "IDGEN.CREATE");
}
