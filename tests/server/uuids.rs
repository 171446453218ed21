//! `IDGEN.UUID`.

use uuid::{Uuid, Variant};

use crate::snowflakes::now_ms;
use crate::support::{Reply, Server, assert_distinct, assert_increasing};

fn version(text: &str) -> usize {
    let uuid = Uuid::parse_str(text).unwrap();
    assert_eq!(
        (&*uuid.hyphenated().to_string(), uuid.get_variant()),
        (text, Variant::RFC4122)
    );
    uuid.get_version_num()
}

#[test]
fn version_7_is_the_default_and_increases_across_connections() {
    let server = Server::start();
    let mut clients = [server.client(), server.client()];
    let (before, mut uuids) = (now_ms(), Vec::new());
    for turn in 0..100 {
        let client = &mut clients[turn % 2];
        uuids.extend(
            client
                .pipeline(["IDGEN.UUID", "IDGEN.UUID", "idgen.uuid v7"])
                .iter()
                .map(Reply::text),
        );
        uuids.extend(client.call("IDGEN.UUID 50").texts());
    }
    assert!(uuids.len() == 5300 && uuids.iter().all(|uuid| version(uuid) == 7));
    assert_increasing(&uuids);
    let time = clients[0]
        .call(["IDGEN.DECODE", &uuids[0]])
        .field("unix_ms")
        .id();
    assert!((before..=now_ms()).contains(&time));
}

#[test]
fn a_range_bounds_the_uuids_of_a_span_of_time() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(
        client
            .call("IDGEN.RANGE 1960-01-01 1970-01-01 uuid")
            .texts(),
        [
            "00000000-0000-7000-8000-000000000000",
            "00000526-5bff-7fff-bfff-ffffffffffff"
        ]
    );
    let uuid = client.call("IDGEN.UUID").text();
    let time = client.call(["IDGEN.DECODE", &uuid]).field("unix_ms").id();
    let mut bounds = |time| client.call(format!("IDGEN.RANGE {time} {time} V7")).texts();
    let (earlier, own, later) = (bounds(time - 1), bounds(time), bounds(time + 1));
    assert_increasing(&[&earlier[1], &own[0], &uuid, &own[1], &later[0]]);
    for (arguments, cause) in [
        ("2027-01-02 2027-01-01 V7", "before it begins"),
        ("1960-01-01 1969-12-31 V7", "from 1970"),
        ("2027-01-01 2027-01-02 V4", "unknown layout"),
    ] {
        client
            .call(format!("IDGEN.RANGE {arguments}"))
            .fails("ERR", cause);
    }
}

#[test]
fn version_4_differs_between_runs() {
    let mut server = Server::start();
    let mut uuids = server.client().call("IDGEN.UUID V4 1000").texts();
    server.restart();
    uuids.extend(
        server
            .client()
            .pipeline(["IDGEN.UUID V4"; 1000])
            .iter()
            .map(Reply::text),
    );
    assert!(uuids.len() == 2000 && uuids.iter().all(|uuid| version(uuid) == 4));
    assert_distinct(&uuids);
}

#[test]
fn bad_arguments_are_refused() {
    let server = Server::start();
    for (arguments, cause) in [
        ("V1", "unknown UUID version"),
        ("0", "count is from 1"),
        ("V4 0", "count is from 1"),
        ("V7 many", "not an integer"),
        ("3 V7", "wrong number of arguments"),
    ] {
        server
            .client()
            .call(format!("IDGEN.UUID {arguments}"))
            .fails("ERR", cause);
    }
}
