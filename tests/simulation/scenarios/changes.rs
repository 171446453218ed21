//! `SET` and `IDGEN.ALTER` reach every buffer.

use futures_util::future::join;
use idgen::segment::{Change, Presence};
use tokio::time::sleep;

use super::{assert_fails, hourly, timed};
use crate::rig::{CLEAR, Fault, Setup, Weather, ms, secs, simulate};

fn max(max: u64) -> Change {
    Change::Alter {
        step: None,
        max: Some(max),
        strict: None,
    }
}

#[test]
fn a_floor_reaches_every_nodes_buffer() {
    simulate(Setup::default(), async |cluster| {
        let (setter, other) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(
            (setter.incr("order").await, other.incr("order").await),
            (Ok(1), Ok(1001))
        );
        let (confirmed, took) = timed(setter.set("order", 1500)).await;
        assert!(
            confirmed == Ok(true) && took < ms(1200),
            "{confirmed:?} after {took:?}"
        );
        assert_eq!(
            (setter.incr("order").await, other.incr("order").await),
            (Ok(2001), Ok(1501))
        );
    });
}

#[test]
fn a_floor_reaches_a_lease_in_flight() {
    simulate(Setup::default(), async |cluster| {
        let (other, setter) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(
            (other.incr("order").await, setter.incr("order").await),
            (Ok(1), Ok(1001))
        );
        other.machine.store.plan(Fault::SlowAnswer(ms(1500)));
        other.take("order", 200).await.unwrap();
        sleep(ms(10)).await;
        assert_eq!(cluster.row("order").max_id, 3000);
        setter.set("order", 2500).await.unwrap();
        assert_eq!(other.incr("order").await, Ok(2501));
    });
}

#[test]
fn a_lone_node_goes_on_right_above_a_floor_and_never_below_its_last_id() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let set_if = async |presence| {
            node.change(
                "order",
                Change::Set {
                    floor: 9,
                    only_if: Some(presence),
                },
            )
            .await
        };
        assert_eq!(set_if(Presence::Present).await, Ok(false));
        assert_eq!(
            [
                set_if(Presence::Absent).await,
                set_if(Presence::Absent).await
            ],
            [Ok(true), Ok(false)]
        );
        assert_eq!(node.incr("order").await, Ok(10));
        assert_fails(node.set("order", 9).await, "twice");
        for floor in [10, 50, 7000] {
            node.set("order", floor).await.unwrap();
            assert_eq!(node.incr("order").await, Ok(floor + 1));
        }
    });
}

#[test]
fn a_silent_node_is_named_until_it_is_no_longer_live() {
    simulate(Setup::default(), async |cluster| {
        let (setter, silent) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(
            (setter.incr("order").await, silent.incr("order").await),
            (Ok(1), Ok(1001))
        );
        silent.machine.set_weather(Weather::Down);
        assert_fails(
            setter.set("order", 5000).await,
            "on host1 has not confirmed",
        );
        assert_eq!(cluster.row("order").floor, 5000);
        sleep(secs(27)).await;
        assert_eq!(
            (setter.set("order", 5000).await, silent.incr("order").await),
            (Ok(true), Ok(1002))
        );
        silent.machine.set_weather(CLEAR);
        sleep(ms(200)).await;
        assert_eq!(silent.incr("order").await, Ok(6001));
    });
}

#[test]
fn a_node_that_has_left_or_been_replaced_delays_no_change() {
    simulate(Setup::default(), async |cluster| {
        let setter = cluster.start(0).await;
        setter.incr("order").await.unwrap();
        cluster.start(1).await.crash();
        cluster.start(1).await.stop().await;
        assert_eq!(timed(setter.set("order", 5000)).await, (Ok(true), ms(0)));
    });
}

#[test]
fn a_change_of_unknown_outcome_is_left_to_its_client() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.store.plan(Fault::Lost);
        assert_fails(node.set("order", 50).await, "broke");
        sleep(secs(2)).await;
        assert_eq!(node.incr("order").await, Ok(2));
    });
}

#[test]
fn a_lower_max_reaches_every_buffer_and_a_higher_one_revives_the_tag() {
    for formatted in [false, true] {
        simulate(Setup::default(), async |cluster| {
            let (admin, other) = (cluster.start(0).await, cluster.start(1).await);
            if formatted {
                admin.change("seat", hourly(1000)).await.unwrap();
            }
            other.take("seat", 1).await.unwrap();
            admin.change("seat", max(3)).await.unwrap();
            assert_eq!(other.take("seat", 2).await, Ok(vec![2, 3]));
            assert_fails(other.take("seat", 1).await, "MAX of 3");
            admin.change("seat", max(5000)).await.unwrap();
            assert_eq!(other.take("seat", 1).await, Ok(vec![1001]));
        });
    }
}

#[test]
fn a_tag_turned_strict_drops_every_buffer() {
    simulate(Setup::default(), async |cluster| {
        let (other, admin) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(
            (other.incr("order").await, admin.incr("order").await),
            (Ok(1), Ok(1001))
        );
        admin
            .change(
                "order",
                Change::Alter {
                    step: None,
                    max: None,
                    strict: Some(true),
                },
            )
            .await
            .unwrap();
        assert_eq!(
            (admin.incr("order").await, other.incr("order").await),
            (Ok(1002), Ok(1003))
        );
    });
}

#[test]
fn a_lease_from_before_a_period_turned_strict_serves_no_later_request() {
    simulate(Setup::default(), async |cluster| {
        let (admin, slow) = (cluster.start(0).await, cluster.start(1).await);
        admin.change("invoice", hourly(1)).await.unwrap();
        slow.take("invoice", 50).await.unwrap();
        slow.machine.store.set(Weather::Down);
        slow.machine.store.plan(Fault::SlowAnswer(secs(1)));
        let turn_strict = async {
            let strict = Change::Alter {
                step: None,
                max: None,
                strict: Some(true),
            };
            let mend = async {
                sleep(ms(50)).await;
                slow.machine.store.set(CLEAR);
            };
            join(admin.change("invoice", strict), mend).await.0.unwrap();
            let before = admin.take("invoice", 1).await.unwrap();
            assert!(slow.take("invoice", 1).await.unwrap() > before);
        };
        join(slow.take("invoice", 1), turn_strict).await.0.unwrap();
    });
}
