//! More requests than the store can take, and the tags that must not suffer from them.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::{join, join_all};
use tokio::time::{Instant, sleep, timeout};

use super::pipelines::{connect, pipeline};
use super::sessions::open;
use super::timed;
use crate::rig::{Process, Setup, Weather, ms, secs, simulate, tag};

/// About as a database that is 20 ms away, which takes a few thousand new tags a second.
const SLOW: Weather = Weather::PerTag(ms(140), Duration::from_micros(200));

fn with_room_for(max_tags: usize) -> Setup {
    let mut setup = Setup::default().step("warm", 10);
    setup.node.segments.max_tags = max_tags;
    setup
}

/// Pipelines new tags on each connection for some seconds. Returns how many IDs each one got.
async fn flood(node: &Process, prefix: &str, connections: usize, seconds: u64) -> Vec<usize> {
    let (issuer, end) = (node.issuer(), Instant::now() + secs(seconds));
    let one = async |connection| {
        let (mut session, mut served) = (open(issuer.clone()), 0);
        for round in 0.. {
            let commands = (0..4000).map(|n| format!("INCR {prefix}{connection}:{round}:{n}"));
            let replies = pipeline(&mut session, commands, end).await;
            assert_eq!(replies.iter().find(|reply| *reply != ":1"), None);
            served += replies.len();
            if Instant::now() >= end {
                break;
            }
        }
        served
    };
    join_all((0..connections).map(one)).await
}

#[test]
fn a_flood_of_new_tags_is_served_at_the_stores_pace_and_starves_no_other_tag() {
    simulate(with_room_for(1000), async |cluster| {
        let node = cluster.start(0).await;
        let create = ["IDGEN.CREATE strict STRICT".into(), "INCRBY warm 9".into()];
        node.machine.store.set(SLOW);
        pipeline(&mut connect(&node), create, Instant::now() + secs(9)).await;

        let (end, most_in_memory) = (Instant::now() + secs(8), Cell::new(0));
        let keep_drawing = async |name| {
            while Instant::now() < end {
                let (id, took) = timed(node.incr(name)).await;
                id.unwrap();
                // A commit in flight, a poll, and the tag's own commit.
                assert!(took <= ms(1200), "{name} waited {took:?}");
                let in_memory = node.node().segments.tags_in_memory();
                most_in_memory.set(most_in_memory.get().max(in_memory));
                sleep(ms(10)).await;
            }
        };
        let others = ["strict", "warm"].map(keep_drawing);
        let (served, _) = join(flood(&node, "flood", 20, 8), join_all(others)).await;
        assert!(most_in_memory.get() < 8000, "{most_in_memory:?}");
        let total: usize = served.iter().sum();
        assert!(served.iter().all(|&n| n > total / 100), "{served:?}");

        let (id, took) = timed(node.incr("afterwards")).await;
        assert!(id == Ok(1) && took < secs(2), "{id:?} after {took:?}");
        let alone = flood(&node, "alone", 1, 8).await[0];
        assert!(total >= alone * 8 / 10, "{total} against {alone}");
    });
}

#[test]
fn scripts_on_new_tags_wait_in_their_connections_too() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.store.set(SLOW);
        let (issuer, end) = (node.issuer(), Instant::now() + secs(4));
        let one = async |connection| {
            let script = r#""return redis.call('INCR', KEYS[1])""#;
            let commands = (0..2000).map(|n| format!("EVAL {script} 1 tag{connection}:{n}"));
            pipeline(&mut open(issuer.clone()), commands, end).await
        };
        for replies in join_all((0..10).map(one)).await {
            assert!(replies.len() > 100 && replies.iter().all(|reply| reply == ":1"));
        }
    });
}

#[test]
fn what_the_store_cannot_take_in_time_is_refused_and_not_blamed_on_it() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.store.set(SLOW);
        let draw = async |n| timed(node.incr(&format!("tag{n}"))).await;
        let outcomes = join_all((0..18_000).map(draw)).await;

        let (served, refused): (Vec<_>, Vec<_>) = outcomes.iter().partition(|(id, _)| id.is_ok());
        assert!(served.len() > 3000, "{}", served.len());
        assert!(refused.iter().any(|(_, took)| took.is_zero()));
        for (error, _) in refused {
            let error = error.as_ref().unwrap_err();
            assert!(error.contains("overloaded"), "{error}");
        }
        assert_eq!(node.node().segments.health().last_error(), None);
        sleep(secs(3)).await;
        let rows = cluster.store.lock().data().rows.len();
        assert!(rows <= served.len() + 1000, "{rows} rows");
    });
}

#[test]
fn a_tag_that_nobody_waits_for_any_more_is_not_leased() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.store.set(SLOW);
        let give_up = async {
            sleep(ms(10)).await;
            timeout(ms(10), node.incr("unwanted")).await.unwrap_err();
        };
        join(node.incr("first"), give_up).await.0.unwrap();
        sleep(secs(3)).await;
        assert!(
            !cluster
                .store
                .lock()
                .data()
                .rows
                .contains_key(&tag("unwanted"))
        );
        assert_eq!(node.node().segments.tags_in_memory(), 1);
    });
}

#[test]
fn a_request_passes_the_refills_that_nobody_waits_for() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let (mut session, end) = (connect(&node), Instant::now() + secs(60));
        let add = |count| (0..9000).map(move |n| format!("INCRBY tag{n:04} {count}"));
        pipeline(&mut session, add(2), end).await;
        node.machine.store.set(SLOW);
        pipeline(&mut session, add(500), end).await;
        let (ids, took) = timed(node.take("tag8999", 900)).await;
        assert_eq!(ids.unwrap()[0], 503);
        assert!(took <= ms(900), "{took:?}");
    });
}

#[test]
fn busy_tags_stay_in_memory_while_more_new_ones_come_than_fit() {
    simulate(with_room_for(50), async |cluster| {
        let node = cluster.start(0).await;
        node.change("invoice", super::hourly(1000)).await.unwrap();
        let names = ["order", "user", "invoice"];
        for name in names {
            node.take(name, 20).await.unwrap();
        }
        node.machine.store.set(Weather::Steady(ms(300)));
        let keep_drawing = async |name| {
            for _ in 0..3 {
                sleep(ms(1100)).await;
                let (ids, took) = timed(node.take(name, 1)).await;
                assert!(ids.is_ok() && took.is_zero(), "{name} was evicted");
            }
        };
        let others = join_all(names.map(keep_drawing));
        join(flood(&node, "flood", 1, 4), others).await;
        sleep(secs(3)).await;
        assert!(node.node().segments.tags_in_memory() <= 50);
    });
}
