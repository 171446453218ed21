//! `SET`, `IDGEN.RAISE` and `IDGEN.ALTER` reach every buffer.

use futures_util::future::{join, join_all};
use idgen::model::{Options, Site};
use idgen::segment::{Change, Presence};
use tokio::time::sleep;

use super::{assert_fails, hourly, timed};
use crate::rig::{CLEAR, Fault, Setup, Weather, ms, secs, simulate};

pub fn max(max: u64) -> Change {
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
        let (confirmed, took) = timed(setter.raise("order", 1500)).await;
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
        setter.raise("order", 2500).await.unwrap();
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
        assert_fails(node.set("order", 10).await, "twice");
        for floor in [11, 50, 7000] {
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
            (
                setter.raise("order", 5000).await,
                silent.incr("order").await
            ),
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
            assert_eq!(other.take("seat", 1).await, Ok(vec![4]));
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

#[test]
fn of_several_nodes_that_set_one_number_only_one_succeeds() {
    for strict in [false, true] {
        let options = Options {
            strict,
            ..Options::default()
        };
        simulate(Setup::default().tag("order", options), async |cluster| {
            let nodes = [cluster.start(0).await, cluster.start(1).await];
            nodes[0].incr("order").await.unwrap();
            for number in [2, 3, 5000] {
                let set = |node: usize| nodes[node].set("order", number);
                let replies = join_all([0, 1, 0, 1].map(set)).await;
                assert_eq!(replies.iter().flatten().count(), 1, "{replies:?}");
            }
        });
    }
}

#[test]
fn a_set_into_another_nodes_buffer_fails_and_still_raises_every_floor() {
    simulate(Setup::default(), async |cluster| {
        let (setter, other) = (cluster.start(0).await, cluster.start(1).await);
        setter.incr("order").await.unwrap();
        other.incr("order").await.unwrap();
        assert_fails(setter.set("order", 1500).await, "could issue IDs twice");
        assert_eq!(other.incr("order").await, Ok(1501));
    });
}

#[test]
fn a_set_fails_if_the_node_issues_its_number_during_the_commit() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.store.set(Weather::Steady(ms(100)));
        let draw = async {
            sleep(ms(50)).await;
            node.incr("order").await
        };
        let (set, drawn) = join(node.set("order", 2), draw).await;
        assert_eq!(drawn, Ok(2));
        assert_fails(set, "twice");
    });
}

#[test]
fn zero_can_be_set_until_the_tag_has_begun() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        for _ in 0..2 {
            assert_eq!(node.set("order", 0).await, Ok(true));
        }
        assert_eq!(node.incr("order").await, Ok(1));
        assert_fails(node.set("order", 0).await, "twice");
    });
}

#[test]
fn a_set_of_another_sites_number_fails_and_still_raises_the_floor() {
    let mut setup = Setup::default();
    setup.node.segments.site = Site::new(1, 2).unwrap();
    simulate(setup, async |cluster| {
        let node = cluster.start(0).await;
        for number in [10, 5000] {
            assert_fails(node.set("order", number).await, "another site");
            assert_eq!(node.incr("order").await, Ok(number + 1));
        }
        assert_eq!(node.set("order", 5003).await, Ok(true));
    });
}

#[test]
fn a_floor_above_max_changes_nothing() {
    let options = Options {
        max: 100,
        ..Options::default()
    };
    simulate(Setup::default().tag("seat", options), async |cluster| {
        let node = cluster.start(0).await;
        for next in [1, 2] {
            assert_fails(node.set("seat", 101).await, "above the MAX of 100");
            assert_fails(node.raise("seat", 101).await, "above the MAX of 100");
            assert_eq!(cluster.store.lock().data().rows.len() as u64, next - 1);
            assert_eq!(node.incr("seat").await, Ok(next));
        }
    });
}

#[test]
fn a_raise_can_be_repeated_and_skips_nothing_that_it_need_not() {
    simulate(Setup::default(), async |cluster| {
        let (holder, raiser) = (cluster.start(0).await, cluster.start(1).await);
        for next in 51..54 {
            assert_eq!(raiser.raise("order", 50).await, Ok(true));
            assert_eq!(holder.incr("order").await, Ok(next));
        }
    });
}

#[test]
fn a_raise_of_a_formatted_tag_holds_for_its_current_period_on_every_node() {
    simulate(Setup::default(), async |cluster| {
        let (holder, raiser) = (cluster.start(0).await, cluster.start(1).await);
        holder.change("invoice", hourly(1000)).await.unwrap();
        // The checker takes a floor to hold for all periods, so it is not told of these.
        let issuer = raiser.issuer();
        let raise = |floor| {
            issuer
                .change(b"invoice", Change::Raise { floor, at: None })
                .unwrap()
        };
        for floor in [812, 900] {
            raise(floor).await.unwrap();
            assert_eq!(holder.take("invoice", 1).await, Ok(vec![floor + 1]));
        }
        sleep(secs(3600)).await;
        assert_eq!(holder.take("invoice", 1).await, Ok(vec![1]));
    });
}

#[test]
fn an_alter_that_fails_leaves_the_buffer_alone() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.store.set(Weather::Down);
        assert_fails(node.change("order", max(5000)).await, "broke");
        assert_eq!(node.incr("order").await, Ok(2));
    });
}

#[test]
fn after_a_lower_max_one_node_does_not_hold_all_that_is_left() {
    simulate(Setup::default(), async |cluster| {
        let (holder, other) = (cluster.start(0).await, cluster.start(1).await);
        holder.incr("seat").await.unwrap();
        holder.change("seat", max(100)).await.unwrap();
        assert_eq!(other.take("seat", 80).await.map(|ids| ids.len()), Ok(80));
    });
}
