//! The built-in layouts, on a clock that behaves.

use std::thread;
use std::time::Duration;

use jiff::Timestamp;

use crate::support::{Idgen, Reply, Server, assert_distinct, assert_has, assert_increasing};

const EPOCH_MS: u64 = 1_735_689_600_000;

pub fn now_ms() -> u64 {
    Timestamp::now().as_millisecond() as u64
}

#[test]
fn a_standard_snowflake_is_a_bulk_string_that_holds_the_time() {
    let server = Server::start();
    let mut client = server.client();
    let before = now_ms();
    let id: u64 = client.call("IDGEN.SNOW").text().parse().unwrap();
    let time = (id >> 22) + EPOCH_MS;
    assert!((before..=now_ms()).contains(&time));

    let decoded = client.call(format!("IDGEN.DECODE {id}"));
    let names: Vec<_> = decoded.items().iter().step_by(2).map(Reply::text).collect();
    assert_eq!(names, ["layout", "time", "unix_ms", "worker", "sequence"]);
    assert_eq!(decoded.field("layout").text(), "standard");
    let numbers = ["unix_ms", "worker", "sequence"].map(|name| decoded.field(name).id());
    assert_eq!(numbers, [time, id >> 12 & 1023, id & 4095]);
}

#[test]
fn a_js_snowflake_is_an_integer_of_53_bits() {
    let server = Server::start();
    let mut client = server.client();
    let before = now_ms() / 1000;
    let id = client.call("IDGEN.SNOW js").int() as u64;
    assert!(id < 1 << 53 && (before..=now_ms() / 1000).contains(&((id >> 21) + EPOCH_MS / 1000)));
    assert_eq!(
        client
            .call(format!("IDGEN.DECODE {id}"))
            .field("layout")
            .text(),
        "js"
    );
}

#[test]
fn snowflakes_increase_however_they_are_asked_for() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("IDGEN.SNOW 1").texts().len(), 1);
    for layout in ["", "standard", "JS"] {
        let (one, many) = (
            format!("IDGEN.SNOW {layout}"),
            format!("IDGEN.SNOW {layout} 23000"),
        );
        let ids = [
            client.ids(&one, 5000),
            client.ids(many, 3),
            client.ids(&one, 1),
        ]
        .concat();
        assert_eq!(ids.len(), 74_001);
        assert_increasing(&ids);
    }
}

#[test]
fn concurrent_clients_get_distinct_snowflakes() {
    let server = Server::start();
    let take = || server.client().ids("IDGEN.SNOW", 20_000);
    let ids = thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(take))
            .map(|ids| ids.join().unwrap())
    });
    ids.iter().for_each(|ids| assert_increasing(ids));
    assert_distinct(&ids.concat());
}

#[test]
fn low_traffic_fills_shards_evenly() {
    let server = Server::start();
    let mut client = server.client();
    let mut shards = [0; 8];
    for _ in 0..800 {
        shards[client.call("IDGEN.SNOW").id() as usize % 8] += 1;
        thread::sleep(Duration::from_millis(1));
    }
    // Six standard deviations to either side of 100.
    assert!(
        shards.iter().all(|count| (44..=156).contains(count)),
        "{shards:?}"
    );
}

#[test]
fn bad_arguments_are_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.SNOW nowhere").fails("ERR", "standard");
    client.call("IDGEN.SNOW twitter").fails("ERR", "decode");
    for (arguments, cause) in [
        ("0", "count is from 1"),
        ("-1", "count is from 1"),
        ("js 0", "count is from 1"),
        ("js many", "not an integer"),
        ("5 js", "wrong number of arguments"),
        ("js 1 1", "wrong number of arguments"),
    ] {
        client
            .call(format!("IDGEN.SNOW {arguments}"))
            .fails("ERR", cause);
    }
}

#[test]
fn layouts_shows_when_each_runs_out() {
    let server = Server::start();
    let layouts = server.client().call("IDGEN.LAYOUTS");
    for part in [
        "standard",
        "time:41",
        "2094-09-07",
        "js",
        "sequence:16",
        "2161-02-07",
    ] {
        assert_has(&layouts, part);
    }
}

#[test]
fn the_default_layout_can_be_changed() {
    let server = Idgen::new().flags("--default-layout js").start();
    assert!(server.client().call("IDGEN.SNOW").int() < 1 << 53);
}
