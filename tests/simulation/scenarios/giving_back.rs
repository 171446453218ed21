//! What a restart or an eviction skips, and what it must not hand back.

use futures_util::future::{join, join_all};
use idgen::store::Table;
use tokio::time::sleep;

use super::changes::max;
use super::hourly;
use crate::rig::{Fault, Setup, Weather, ms, secs, simulate, tag};

fn with_room_for(max_tags: usize, mut setup: Setup) -> Setup {
    setup.node.segments.max_tags = max_tags;
    setup
}

#[test]
fn a_clean_restart_of_a_lone_node_skips_nothing() {
    simulate(Setup::default().step("order", 10), async |cluster| {
        let mut next = 1;
        for count in [1, 9, 10, 500, 1] {
            let node = cluster.start(0).await;
            node.change("invoice", hourly(10)).await.unwrap();
            for name in ["order", "invoice"] {
                assert_eq!(node.take(name, count).await.unwrap()[0], next);
            }
            next += count;
            sleep(ms(1)).await;
            node.stop().await;
        }
        assert!(
            cluster.store.lock().data().commits.is_empty(),
            "a node that leaves deletes its row"
        );
    });
}

#[test]
fn a_crash_skips_at_most_twice_what_was_issued_and_two_steps() {
    for (step, requests, count) in [
        (1000, 1, 1),
        (1000, 1, 100),
        (10, 300, 1),
        (10, 20, 77),
        (1, 1, 5000),
    ] {
        simulate(Setup::default().step("order", step), async |cluster| {
            let (node, issued) = (cluster.start(0).await, requests * count);
            for _ in 0..requests {
                node.take("order", count).await.unwrap();
                sleep(ms(1)).await;
            }
            node.crash();
            let skipped = cluster.start(0).await.incr("order").await.unwrap() - 1 - issued;
            assert!(
                (1..=2 * issued + 2 * u64::from(step)).contains(&skipped),
                "{skipped} after {issued}"
            );
        });
    }
}

#[test]
fn a_stopping_node_waits_for_its_lease_in_flight() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.store.plan(Fault::SlowAnswer(secs(1)));
        node.take("order", 199).await.unwrap();
        sleep(ms(10)).await;
        assert_eq!(cluster.row("order").max_id, 2000);
        node.stop().await;
        assert_eq!(cluster.row("order").max_id, 200);
    });
}

#[test]
fn a_tag_is_not_evicted_while_its_lease_is_pending() {
    simulate(with_room_for(1, Setup::default()), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.store.set(Weather::Steady(ms(20)));
        for round in 0..5 {
            let ids = join_all(["a", "b", "c"].map(|name| node.take(name, 700))).await;
            assert!(
                ids.iter()
                    .all(|ids| ids.as_ref().unwrap()[0] == round * 700 + 1)
            );
            sleep(ms(15 * round)).await;
        }
        sleep(secs(1)).await;
        assert_eq!(node.node().segments.tags_in_memory(), 1);
    });
}

#[test]
fn the_tag_unused_for_longest_is_evicted_and_given_back() {
    simulate(with_room_for(2, Setup::default()), async |cluster| {
        let node = cluster.start(0).await;
        for name in ["a", "b", "a", "c"] {
            node.incr(name).await.unwrap();
            sleep(secs(2)).await;
        }
        assert_eq!(
            ["a", "b", "c"].map(|name| cluster.row(name).max_id),
            [1000, 1, 1000]
        );
    });
}

#[test]
fn only_the_range_that_ends_at_max_id_goes_back() {
    simulate(Setup::default(), async |cluster| {
        let (first, second) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(
            (first.incr("order").await, second.incr("order").await),
            (Ok(1), Ok(1001))
        );
        first.take("order", 200).await.unwrap();
        sleep(ms(1)).await;
        second.stop().await;
        assert_eq!(cluster.row("order").max_id, 3000);
        first.stop().await;
        assert_eq!(cluster.row("order").max_id, 2000);
    });
}

#[test]
fn a_give_back_of_unknown_outcome_is_not_retried() {
    simulate(with_room_for(1, Setup::default()), async |cluster| {
        let (giver, taker) = (cluster.start(0).await, cluster.start(1).await);
        giver.take("order", 1000).await.unwrap();
        sleep(secs(2)).await;
        assert_eq!(cluster.row("order").max_id, 3000);
        giver.machine.store.set(Weather::Steady(ms(20)));
        giver.take("busier", 5000).await.unwrap();
        giver.machine.store.plan(Fault::Late(ms(0)));
        sleep(ms(50)).await;
        assert_eq!(taker.take("order", 100).await.unwrap()[0], 1001);
        sleep(ms(1)).await;
        assert_eq!(cluster.row("order").max_id, 3000);
        sleep(secs(3)).await;
        assert_eq!(giver.incr("order").await, Ok(3001));
    });
}

#[test]
fn a_give_back_stops_at_a_floor_that_the_node_has_not_heard_of() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.store.plan(Fault::Rerun(ms(100)));
        let import = async {
            sleep(ms(50)).await;
            cluster
                .store
                .lock()
                .data()
                .rows
                .get_mut(&tag("order"))
                .unwrap()
                .floor = 500;
        };
        join(node.stop(), import).await;
        assert_eq!(cluster.row("order").max_id, 500);
    });
}

#[test]
fn nothing_goes_back_to_leafs_table() {
    let mut setup = Setup::default();
    setup.node.segments.table = Table::Leaf;
    simulate(setup, async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.stop().await;
        assert_eq!(cluster.row("order").max_id, 1000);
    });
}

#[test]
fn what_a_lower_max_cuts_from_a_period_goes_back() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.change("invoice", hourly(1000)).await.unwrap();
        node.take("invoice", 1).await.unwrap();
        node.change("invoice", max(500)).await.unwrap();
        node.take("invoice", 1).await.unwrap();
        node.stop().await;
        assert_eq!(cluster.start(0).await.take("invoice", 1).await, Ok(vec![3]));
    });
}
