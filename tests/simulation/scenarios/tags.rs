//! Leasing: who waits, for how long, and in what order.

use futures_util::future::{join, join_all};
use idgen::model::{Options, Site, TagRow};
use idgen::segment::{Change, DrawRequest, Fill, Queueing, Step};
use tokio::time::sleep;

use super::{assert_fails, hourly, timed};
use crate::rig::{Fault, Setup, Weather, ms, secs, simulate, tag};

#[test]
fn only_the_first_request_waits_for_a_slow_store() {
    simulate(Setup::default().step("order", 100), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(Weather::Steady(ms(50)));
        assert_eq!(timed(node.incr("order")).await, (Ok(1), ms(50)));
        for id in 2..3000 {
            sleep(ms(1)).await;
            assert_eq!(timed(node.incr("order")).await, (Ok(id), ms(0)));
        }
        assert!(
            cluster.store.lock().commits < 12,
            "the step grows with the traffic"
        );
    });
}

#[test]
fn a_quiet_tag_leases_again_when_a_tenth_is_used() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        for (count, max_id) in [(99, 1000), (1, 2000)] {
            node.take("order", count).await.unwrap();
            sleep(ms(1)).await;
            assert_eq!(cluster.row("order").max_id, max_id);
        }
    });
}

#[test]
fn a_thousand_clients_at_step_ten_on_a_slow_store_see_no_error_and_cause_few_leases() {
    simulate(Setup::default().step("order", 10), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(Weather::Steady(ms(50)));
        for _ in 0..3 {
            let ids = join_all((0..1000).map(|_| node.incr("order"))).await;
            assert!(ids.iter().all(Result::is_ok));
        }
        assert!(cluster.store.lock().commits <= 6);
    });
}

#[test]
fn a_delayed_prefetch_keeps_the_order() {
    simulate(Setup::default().step("order", 10), async |cluster| {
        let (slow, other) = (cluster.start(0).await, cluster.start(1).await);
        slow.take("order", 1).await.unwrap();
        slow.machine.store.plan(Fault::SlowAnswer(secs(2)));
        other.take("order", 1).await.unwrap();
        let ids: Vec<_> = join_all((0..8).map(|_| slow.take("order", 5))).await;
        assert!(ids.into_iter().flat_map(Result::unwrap).is_sorted());
    });
}

#[test]
fn any_count_works_at_any_step() {
    for step in [1, 2, 10, 1000, Options::MAX_STEP] {
        simulate(Setup::default().step("order", step), async |cluster| {
            let (node, mut next) = (cluster.start(0).await, 1);
            for count in [1, 11, 2, 1001, 9, 5000] {
                assert_eq!(node.take("order", count).await.unwrap()[0], next);
                assert_eq!(node.incrby("order", count).await.unwrap()[0], next + count);
                next += 2 * count;
            }
        });
    }
}

#[test]
fn a_consecutive_run_discards_the_remainder_that_it_skips() {
    simulate(Setup::default().step("order", 100), async |cluster| {
        let (node, other) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(
            (node.incr("order").await, other.incr("order").await),
            (Ok(1), Ok(101))
        );
        assert_eq!(node.incrby("order", 100).await.unwrap()[0], 201);
        assert_eq!(node.incr("order").await, Ok(301));
    });
}

#[test]
fn a_small_request_passes_a_waiting_one_only_if_its_queueing_allows() {
    for (queueing, expected) in [(Queueing::Any, 2), (Queueing::AfterWaiters, 5002)] {
        simulate(Setup::default(), async |cluster| {
            let (node, one) = (
                cluster.start(0).await,
                DrawRequest {
                    count: 1,
                    fill: Fill::Partial,
                    takes_text: false,
                    at: None,
                    creates: true,
                },
            );
            node.incr("order").await.unwrap();
            assert_eq!(
                join(node.take("order", 5000), node.draw("order", one, queueing))
                    .await
                    .1,
                Ok(vec![expected])
            );
        });
    }
}

#[test]
fn cold_tags_share_a_commit_and_a_damaged_one_fails_alone() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        join_all(["a", "b", "c"].map(|name| node.incr(name))).await;
        assert_eq!(cluster.store.lock().commits, 1);

        cluster.store.lock().poisoned = Some(tag("e"));
        let ids = join_all(["d", "e", "f", "g"].map(|name| node.incr(name))).await;
        assert_eq!(ids, [Ok(1), Err("the row is damaged".into()), Ok(1), Ok(1)]);
        assert_eq!(node.node().segments.tags_in_memory(), 6);
        assert_fails(node.set("e", 5).await, "damaged");
    });
}

#[test]
fn a_lease_of_unknown_outcome_is_neither_assumed_nor_wasted() {
    let faults = [
        (Fault::Lost, 1001),
        (Fault::Late(ms(0)), 1),
        (Fault::Late(secs(1)), 1),
    ];
    for (fault, first) in faults {
        simulate(Setup::default(), async |cluster| {
            let (node, other) = (cluster.start(0).await, cluster.start(1).await);
            node.machine.store.plan(fault);
            let lease_meanwhile = async {
                sleep(ms(10)).await;
                other.incr("order").await
            };
            let ids = join(node.incr("order"), lease_meanwhile).await;
            assert_eq!(ids, (Ok(first), Ok(1002 - first)), "{fault:?}");
        });
    }
}

#[test]
fn commits_that_keep_landing_too_late_skip_nothing() {
    for strict in [false, true] {
        let options = Options {
            strict,
            ..Options::default()
        };
        simulate(Setup::default().tag("order", options), async |cluster| {
            let node = cluster.start(0).await;
            let keep_late = async {
                for _ in 0..9000 {
                    node.machine.store.plan(Fault::Late(ms(200)));
                    sleep(ms(10)).await;
                }
            };
            let (_, refused) = join(keep_late, node.incr("order")).await;
            assert_fails(refused, "broke");
            assert_eq!(cluster.row("order").max_id, if strict { 1 } else { 1000 });
            sleep(secs(2)).await;
            assert_eq!(node.incr("order").await, Ok(1));
        });
    }
}

#[test]
fn a_strict_tag_keeps_real_time_order_and_shares_commits() {
    simulate(
        Setup::default().tag(
            "invoice",
            Options {
                strict: true,
                ..Options::default()
            },
        ),
        async |cluster| {
            let (slow, other) = (cluster.start(0).await, cluster.start(1).await);
            slow.machine.store.plan(Fault::SlowAnswer(secs(1)));
            let later = async {
                sleep(ms(100)).await;
                assert_eq!(other.incr("invoice").await, Ok(2));
                join_all((0..50).map(|_| slow.incr("invoice"))).await
            };
            assert_eq!(
                join(slow.incr("invoice"), later).await,
                (Ok(1), (3..53).map(Ok).collect())
            );
            sleep(secs(2)).await;
            assert_eq!(
                (
                    cluster.row("invoice").max_id,
                    cluster.store.lock().data().commits.len()
                ),
                (52, 2)
            );
            assert_eq!(cluster.store.lock().commits, 3);
        },
    );
}

#[test]
fn no_node_sits_on_many_of_a_capped_tags_ids() {
    simulate(
        Setup::default().tag(
            "seat",
            Options {
                max: 160,
                ..Options::default()
            },
        ),
        async |cluster| {
            let (idle, busy) = (cluster.start(0).await, cluster.start(1).await);
            idle.incr("seat").await.unwrap();
            assert_fails(busy.take("seat", 142).await, "exhausted");
            for id in 20..=160 {
                assert_eq!(busy.incr("seat").await, Ok(id));
            }
            assert_fails(busy.incr("seat").await, "MAX of 160");
        },
    );
}

#[test]
fn a_tag_made_on_one_node_is_usable_at_once_on_another() {
    let mut setup = Setup::default();
    setup.node.segments.auto_create = false;
    simulate(setup, async |cluster| {
        let (maker, user) = (cluster.start(0).await, cluster.start(1).await);
        assert_fails(user.incr("order").await, "unknown tag");
        maker
            .change(
                "order",
                Change::Create(
                    Options {
                        start: 7,
                        ..Options::default()
                    },
                    Step::Given,
                ),
            )
            .await
            .unwrap();
        assert_eq!(timed(user.incr("order")).await, (Ok(7), ms(0)));
    });
}

#[test]
fn a_period_goes_on_where_it_was_when_the_clock_returns_to_it() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.change("invoice", hourly(10)).await.unwrap();
        assert_fails(node.incr("invoice").await, "formatted");
        for (error_ms, number) in [(0, 1), (20_000, 1), (0, 2), (20_000, 2)] {
            node.machine.set_clock(error_ms);
            assert_eq!(node.take("invoice", 1).await, Ok(vec![number]));
        }
    });
}

#[test]
fn a_deleted_row_does_not_start_again() {
    simulate(Setup::default().step("order", 10), async |cluster| {
        let node = cluster.start(0).await;
        node.set("order", 500).await.unwrap();
        cluster.store.lock().data().rows.clear();
        assert_eq!(node.incr("order").await, Ok(501));
        assert_eq!(cluster.row("order").floor, 500);
    });
}

#[test]
fn a_row_that_was_deleted_and_made_anew_gets_its_options_back() {
    simulate(Setup::default().step("order", 10), async |cluster| {
        let node = cluster.start(0).await;
        node.set("order", 0).await.unwrap();
        node.change(
            "order",
            Change::Alter {
                step: Some(1000),
                max: None,
                strict: None,
            },
        )
        .await
        .unwrap();
        node.incr("order").await.unwrap();
        cluster.store.lock().data().rows.insert(
            tag("order"),
            TagRow::new(Options {
                step: 10,
                ..Options::default()
            }),
        );
        node.take("order", 99).await.unwrap();
        sleep(ms(10)).await;
        assert_eq!(
            (
                cluster.row("order").max_id,
                cluster.row("order").options.step
            ),
            (2000, 1000)
        );
    });
}

#[test]
fn sites_that_share_nothing_never_collide() {
    let [even, odd] = [0, 1].map(|index| {
        let mut setup = Setup::default().step("order", 3);
        setup.node.segments.site = Site::new(index, 2).unwrap();
        let history = simulate(setup, async |cluster| {
            let node = cluster.start(0).await;
            assert_eq!(
                node.take("order", 8).await.unwrap()[0],
                [2, 1][usize::from(index)]
            );
            assert_fails(node.incrby("order", 2).await, "not consecutive");
            node.snow("js", 65_536).await.unwrap();
        });
        history
            .replies
            .into_iter()
            .flat_map(|reply| reply.ids)
            .collect::<std::collections::HashSet<_>>()
    });
    assert!(even.is_disjoint(&odd));
}

#[test]
fn a_period_begins_above_its_tags_start_and_the_margin_of_a_restore() {
    simulate(Setup::default(), async |cluster| {
        let (node, Change::Create(hourly, Step::Given)) = (cluster.start(0).await, hourly(10))
        else {
            unreachable!()
        };
        node.change(
            "invoice",
            Change::Create(
                Options {
                    start: 100,
                    ..hourly
                },
                Step::Given,
            ),
        )
        .await
        .unwrap();
        cluster.store.lock().data().meta.margin = 5000;
        assert_eq!(node.take("invoice", 1).await, Ok(vec![5100]));
    });
}

#[test]
fn a_counter_lowered_by_hand_goes_on_above_what_the_node_holds() {
    simulate(Setup::default().step("order", 100), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        cluster
            .store
            .lock()
            .data()
            .rows
            .get_mut(&tag("order"))
            .unwrap()
            .max_id = 0;
        assert_eq!(node.take("order", 300).await, Ok((2..302).collect()));
    });
}

#[test]
fn a_period_keeps_its_tags_options_when_its_own_row_is_read() {
    simulate(Setup::default(), async |cluster| {
        let (node, Change::Create(hourly, Step::Given)) = (cluster.start(0).await, hourly(10))
        else {
            unreachable!()
        };
        node.change(
            "invoice",
            Change::Create(Options { max: 3, ..hourly }, Step::Given),
        )
        .await
        .unwrap();
        assert_eq!(node.take("invoice", 3).await, Ok(vec![1, 2, 3]));
        assert_fails(node.take("invoice", 1).await, "exhausted");
    });
}

#[test]
fn one_huge_block_is_not_taken_for_a_rate_but_many_blocks_are() {
    simulate(Setup::default(), async |cluster| {
        let (node, peer) = (cluster.start(0).await, cluster.start(1).await);
        node.incrby("once", 1_000_000).await.unwrap();
        sleep(secs(1)).await;
        assert_eq!(peer.incr("once").await, Ok(1_002_001));

        for _ in 0..20 {
            node.incrby("often", 10_000).await.unwrap();
            sleep(ms(1)).await;
        }
        node.machine.store.set(Weather::Down);
        for _ in 0..15 {
            node.incrby("often", 10_000).await.unwrap();
        }
    });
}
