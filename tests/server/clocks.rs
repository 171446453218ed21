//! Snowflakes on a wall clock that jumps.

use crate::database::{Database, FILE, named_store};
use crate::layouts::own;
use crate::support::{
    Client, FakeClock, Idgen, Server, assert_distinct, assert_has, assert_increasing, eventually,
};

/// With one worker ID, every process must use the same one.
fn one_worker() -> String {
    own("time:41 worker:1 sequence:12", "1ms", "workers = '0'")
}

fn once_served(client: &mut Client, command: &str) -> Vec<u64> {
    eventually("snowflakes are served", || !client.call(command).is_error());
    client.call(command).ids()
}

#[test]
fn a_small_step_back_goes_unnoticed() {
    let mut clock = FakeClock::new();
    let server = Idgen::new().clock(&clock).start();
    let mut client = server.client();
    let mut ids = client.ids("IDGEN.SNOW", 100);
    clock.step(-8);
    ids.extend(client.ids("IDGEN.SNOW 5000", 4));
    assert_increasing(&ids);
}

#[test]
fn a_large_step_back_refuses_snowflakes_until_the_clock_recovers() {
    let mut clock = FakeClock::new();
    let server = Idgen::new().clock(&clock).start();
    let mut client = server.client();
    let mut ids = client.ids("IDGEN.SNOW", 100);
    let uuid = client.call("IDGEN.UUID").text();
    clock.step(-3600);
    client.call("IDGEN.SNOW").fails("TRYAGAIN", "clock");
    assert_eq!(client.ids("INCR order", 3000).len(), 3000);
    assert!(client.call("IDGEN.UUID").text() > uuid);
    clock.step(3600);
    ids.extend(once_served(&mut client, "IDGEN.SNOW 100"));
    assert_increasing(&ids);
}

#[test]
fn switch_carries_on_under_another_worker_id() {
    let mut clock = FakeClock::new();
    let server = Idgen::new()
        .clock(&clock)
        .config("on_clock_rollback = 'Switch'")
        .start();
    let mut client = server.client();
    let mut workers = Vec::new();
    for _ in 0..4 {
        let ids = client.ids("IDGEN.SNOW", 100);
        assert_increasing(&ids);
        workers.push(ids[0] >> 12 & 1023);
        clock.step(-3600);
    }
    assert_distinct(&workers);
}

#[test]
fn a_step_forward_is_followed() {
    let mut clock = FakeClock::new();
    let server = Idgen::new().clock(&clock).start();
    let mut client = server.client();
    let before = client.call("IDGEN.SNOW").id();
    clock.step(86_400);
    assert!((client.call("IDGEN.SNOW").id() >> 22) - (before >> 22) >= 86_400_000);
}

#[test]
fn a_restart_on_an_earlier_clock_repeats_no_tick() {
    for end in [Server::kill, Server::stop] {
        let mut clock = FakeClock::new();
        let mut server = Idgen::new().clock(&clock).config(&one_worker()).start();
        let mut ids = server.client().ids("IDGEN.SNOW own", 100);
        // Far past the ceiling of the claim, so only an extension can cover these.
        clock.step(3600);
        ids.extend(server.client().ids("IDGEN.SNOW own", 100));
        end(&mut server);

        clock.step(-600);
        server.start_again();
        let mut client = server.client();
        client.call("IDGEN.SNOW own").fails("TRYAGAIN", "worker");
        assert_eq!(client.call("INCR order").id(), 1);
        clock.step(3600);
        ids.extend(once_served(&mut client, "IDGEN.SNOW own 100"));
        assert_increasing(&ids);
    }
}

#[test]
fn a_crash_loop_does_not_use_up_the_worker_ids() {
    let mut clock = FakeClock::new();
    let mut server = Idgen::new().clock(&clock).start();
    let mut ids = Vec::new();
    for _ in 0..40 {
        ids.extend(server.client().ids("IDGEN.SNOW js", 10));
        clock.step(1);
        server.crash_and_restart();
    }
    assert_increasing(&ids);
}

#[test]
fn a_paused_node_never_overlaps_the_one_that_took_its_worker_id() {
    let idgen = named_store().config(&one_worker());
    let (paused, successor) = (idgen.start(), idgen.start());
    let (mut old, mut new) = (paused.client(), successor.client());
    let mut ids = old.ids("IDGEN.SNOW own", 100);
    // A node that is paused inside a transaction would keep the whole file locked.
    let mut database = Database::of(&idgen);
    database.lock();
    paused.pause();
    database.unlock();

    ids.extend(once_served(&mut new, "IDGEN.SNOW own 100"));
    paused.resume();
    old.call("IDGEN.SNOW own")
        .fails("TRYAGAIN", "no free worker ID");
    ids.extend(new.ids("IDGEN.SNOW own", 100));
    assert_increasing(&ids);
}

#[test]
fn the_last_tick_works_and_the_next_is_an_error() {
    let mut clock = FakeClock::at("2030-12-13T10:07:00Z");
    let server = Idgen::new()
        .clock(&clock)
        .config(&own("time:23 worker:2 sequence:10", "1m", ""))
        .start();
    let mut client = server.client();
    assert_has(client.call("IDGEN.LAYOUTS"), "2030-12-13T10:08:00");
    assert_eq!(client.call("IDGEN.SNOW own").id() >> 12, (1 << 23) - 1);
    clock.step(60);
    client
        .call("IDGEN.SNOW own")
        .fails("ERR", "2030-12-13T10:08:00");
}

#[test]
fn a_clock_before_the_epoch_gives_no_snowflakes_but_serves_tags() {
    let mut clock = FakeClock::at("2001-01-01T00:00:00Z");
    let idgen = Idgen::new().clock(&clock);
    // Until a layout has worked once, its epoch is as likely to be wrong as the clock.
    assert_has(idgen.refusal(), "2001-01-01");
    clock.set("2029-01-01T00:00:00Z");
    let mut server = idgen.start();
    clock.set("2001-01-01T00:00:00Z");
    server.restart();
    let mut client = server.client();
    client.call("IDGEN.SNOW").fails("TRYAGAIN", "clock");
    assert_eq!(client.call("INCR order").id(), 1);
    clock.set("2030-01-01T00:00:00Z");
    assert_increasing(&once_served(&mut client, "IDGEN.SNOW 100"));
}

const YEAR: i64 = 365 * 24 * 3600;

#[test]
fn a_node_killed_while_a_year_ahead_blocks_nothing() {
    let mut clock = FakeClock::new();
    clock.step(YEAR);
    let idgen = named_store();
    let mut ahead = idgen.clone().clock(&clock).start();
    let from_the_future = ahead.client().call("IDGEN.SNOW").id();
    ahead.kill();
    assert_has(idgen.run("check").success(), "live nodes: 0");

    let mut server = idgen.start();
    let mut client = server.client();
    assert!(client.call("IDGEN.SNOW").id() < from_the_future);
    assert_eq!(client.call("SET order 500").to_string(), "OK");
    let reports = "SELECT count(*) FROM idgen_entry WHERE key LIKE 'node/%'";
    assert_eq!(Database::of(&idgen).number(reports), 1);
    server.stop();

    let (source, next) = (idgen.home().join(FILE), named_store());
    next.run(&format!("import sqlite://{}", source.display()))
        .success();
    assert!(next.start().client().call("IDGEN.SNOW").id() < from_the_future);
}

#[test]
fn uuids_follow_a_clock_that_is_corrected() {
    let mut clock = FakeClock::new();
    let server = Idgen::new().clock(&clock).start();
    let mut client = server.client();
    for step in [YEAR, -YEAR] {
        clock.step(step);
        let uuid = client.call("IDGEN.UUID").text();
        let made = client.call(["IDGEN.DECODE", &uuid]).field("unix_ms").int();
        assert!(
            (made - clock.now().as_millisecond()).abs() < 60_000,
            "{uuid}"
        );
    }
}

#[test]
fn a_zone_may_be_an_offset() {
    let clock = FakeClock::at("2027-03-04T18:00:00Z");
    let mut server = Idgen::new().clock(&clock).start();
    for (tag, zone) in [("east", "+07:00"), ("india", "+05:30"), ("west", "-03:00")] {
        let create = format!("IDGEN.CREATE {tag} FORMAT {{dd}}T{{HH}}-{{n}} TZ {zone}");
        assert!(!server.client().call(create).is_error());
    }
    server.restart();
    let first = |tag| server.client().call(["IDGEN.SEG", tag]).text();
    assert_eq!(
        ["east", "india", "west"].map(first),
        ["05T01-1", "04T23-1", "04T15-1"]
    );
}
