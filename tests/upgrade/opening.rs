//! This build on the stores that the released one left behind when it crashed.

use testkit::{FakeClock, Reply, assert_has, eventually};

use crate::fixture::{ANSWERS, CONFIG, Fixture, LAST_SNOWFLAKE, MADE_AT, OPENED_AT, answer};
use crate::store::{Kind, Store};

on_every_store!(every_tag_goes_on_as_under_the_released_build);
on_every_store!(a_workers_ceiling_and_a_layouts_shape_still_hold);

fn every_tag_goes_on_as_under_the_released_build(kind: Kind) {
    let clock = FakeClock::at(OPENED_AT);
    let (store, fixture) = (Store::empty_on(kind, &clock), Fixture::of(kind));
    fixture.load(&store);
    let idgen = store.this_build().config(CONFIG).clock(&clock);
    idgen.run("check").success();

    let mut node = idgen.start();
    let mut client = node.client();
    for line in fixture.read(ANSWERS).lines() {
        let (command, expected) = line.split_once('\t').unwrap();
        assert_eq!(answer(&mut client, command), expected, "{command}");
    }

    // The first start wrote to the store, and the crashed node must not count against the next.
    let last = client.call("INCR strict").id();
    node.crash_and_restart();
    assert_eq!(node.client().call("INCR strict").id(), last + 1);
    assert_eq!(store.format(), "1");
}

fn a_workers_ceiling_and_a_layouts_shape_still_hold(kind: Kind) {
    let mut clock = FakeClock::at(MADE_AT);
    clock.step(-600);
    let (store, fixture) = (Store::empty_on(kind, &clock), Fixture::of(kind));
    fixture.load(&store);
    // The crashed node's report would stop snowflakes too, since its clock is ahead of this one.
    store
        .database
        .sql("DELETE FROM idgen_entry WHERE expires IS NOT NULL");
    let idgen = store.this_build().clock(&clock);
    let reshaped = idgen.clone().config(&CONFIG.replace("leaf", "discord"));
    assert_has(reshaped.refusal(), "single");

    let node = idgen.config(CONFIG).start();
    let mut client = node.client();
    client.call("IDGEN.SNOW single").fails("TRYAGAIN", "worker");

    clock.set(OPENED_AT);
    let mut reply = Reply::Nil;
    eventually("the worker ID is claimed", || {
        reply = client.call("IDGEN.SNOW single");
        !reply.is_error()
    });
    let last: u64 = fixture.read(LAST_SNOWFLAKE).trim().parse().unwrap();
    assert!(reply.id() > last, "{reply} is not above {last}");
}
