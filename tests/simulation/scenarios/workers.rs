//! Claiming, keeping and releasing worker IDs.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use idgen::failover::ClaimPermit;
use idgen::model::Site;
use idgen::snowflake::RequestSize;
use idgen::snowflake::record::WorkerRecord;
use idgen::snowflake::{Settings, WorkerClaims};
use idgen::store::{Coordinator, Snapshot, StoreError};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tokio::time::sleep;

use super::{assert_fails, record, record_key, time_of, timed, tiny};
use crate::rig::{CLEAR, Fault, START, Setup, Weather, ms, secs, simulate};

#[test]
fn thirty_two_nodes_started_together_hold_every_js_worker_id_and_one_more_is_told_so() {
    simulate(Setup::default().layouts("js", ""), async |cluster| {
        (0..32).for_each(|index| cluster.machine(index).set_weather(Weather::Steady(ms(2))));
        let nodes = join_all((0..32).map(|index| cluster.start(index))).await;
        assert_eq!(
            nodes
                .iter()
                .filter_map(|node| node.worker("js"))
                .collect::<BTreeSet<_>>()
                .len(),
            32
        );
        let extra = cluster.start(32).await;
        assert_fails(extra.snow("js", 1).await, "no free worker ID: all 32");
        assert_eq!(extra.incr("order").await, Ok(1));
        nodes[7].stop().await;
        sleep(ms(1100)).await;
        extra.snow("js", 1).await.unwrap();
    });
}

#[test]
fn thirty_two_claims_at_once_on_a_slow_coordinator_all_land_in_time() {
    simulate(Setup::default(), async |cluster| {
        let nodes = join_all((0..32).map(|index| cluster.start(index))).await;
        nodes
            .iter()
            .for_each(|node| node.machine.set_weather(Weather::Steady(ms(120))));
        for ids in join_all(nodes.iter().map(|node| node.snow("js", 1))).await {
            ids.unwrap();
        }
        assert_eq!(
            nodes
                .iter()
                .filter_map(|node| node.worker("js"))
                .collect::<BTreeSet<_>>()
                .len(),
            32
        );
    });
}

#[test]
fn a_crash_loop_does_not_use_up_the_worker_ids() {
    simulate(Setup::default().layouts("js", ""), async |cluster| {
        for lifetime in [100, 1500, 300].into_iter().cycle().take(100) {
            let node = cluster.start(0).await;
            node.snow("js", 1).await.unwrap();
            assert!(node.worker("js") < Some(12));
            sleep(ms(lifetime)).await;
            node.crash();
        }
    });
}

#[test]
fn two_names_for_one_shape_hold_different_worker_ids() {
    simulate(tiny(Setup::default(), "4-5"), async |cluster| {
        let node = cluster.start(0).await;
        let (first, second) = join(node.snow("tiny", 6), node.snow("tiny2", 6)).await;
        assert!(first.is_ok() && second.is_ok());
        assert_eq!(
            [node.worker("tiny"), node.worker("tiny2")],
            [Some(4), Some(5)]
        );
        assert_eq!(
            node.generator("tiny").free_workers(),
            Some(1),
            "as of the last look"
        );
    });
}

#[test]
fn a_paused_node_whose_worker_id_was_taken_over_claims_another() {
    simulate(tiny(Setup::default(), "0-1"), async |cluster| {
        let sleeper = cluster.start(0).await;
        sleeper.snow("tiny", 4).await.unwrap();
        sleeper.pause();
        sleep(secs(5)).await;
        let heir = cluster.start(1).await;
        assert_eq!(heir.worker("tiny"), Some(0));
        sleeper.machine.set_weather(Weather::Steady(ms(200)));
        sleeper.resume();
        let (old, new) = join(sleeper.snow("tiny", 10), heir.snow("tiny", 10)).await;
        assert!(old.is_ok() && new.is_ok());
        assert_eq!(
            [sleeper.worker("tiny"), heir.worker("tiny")],
            [Some(1), Some(0)]
        );
    });
}

#[test]
fn a_new_worker_id_starts_above_the_last_tick_used_under_the_old_one() {
    simulate(tiny(Setup::default(), "0-1"), async |cluster| {
        let sleeper = cluster.start(0).await;
        let before = sleeper.snow("tiny", 1).await.unwrap();
        sleeper.pause();
        sleep(secs(3)).await;
        cluster.start(1).await;
        sleeper.machine.set_clock(-8000);
        sleeper.resume();
        sleep(ms(100)).await;
        assert_eq!(sleeper.worker("tiny"), Some(1));
        assert!(sleeper.snow("tiny", 1).await.unwrap() > before);
    });
}

#[test]
fn a_claim_and_an_extension_of_one_lapsed_record_never_both_succeed() {
    for delay in (0..1500).step_by(100) {
        simulate(tiny(Setup::default(), "0"), async |cluster| {
            let owner = cluster.start(0).await;
            owner.pause();
            sleep(secs(3)).await;
            cluster.machine(1).set_weather(Weather::Steady(ms(200)));
            let rival = cluster.launch(1);
            sleep(ms(delay)).await;
            owner.resume();
            rival.ready().await.unwrap();
            let (first, second) = join(owner.snow("tiny", 20), rival.snow("tiny", 20)).await;
            assert!(
                first.is_ok() != second.is_ok(),
                "after {delay} ms: {first:?} and {second:?}"
            );
        });
    }
}

#[test]
fn a_node_without_its_coordinator_stops_at_the_ceiling_that_its_heir_starts_above() {
    simulate(tiny(Setup::default(), "0"), async |cluster| {
        let stranded = cluster.start(0).await;
        stranded.machine.set_weather(Weather::Down);
        let ceiling = record(cluster, &record_key(&stranded, "tiny", 0)).ceiling.0;
        cluster.machine(1).set_clock(2100);
        let heir = cluster.start(1).await;
        heir.machine.set_clock(0);
        assert_eq!(
            time_of(&heir, "tiny", heir.snow("tiny", 1).await.unwrap()[0]),
            ceiling + 100
        );
        let mut last = 0;
        while let Ok(ids) = stranded.snow("tiny", 1).await {
            last = time_of(&stranded, "tiny", ids[0]);
        }
        assert_eq!(last, ceiling);
    });
}

#[test]
fn a_ceiling_of_unknown_outcome_grants_nothing_until_it_is_read_back() {
    for fault in [Fault::Lost, Fault::Late(ms(0)), Fault::Late(ms(900))] {
        simulate(tiny(Setup::default(), "0-1"), async |cluster| {
            let node = cluster.start(0).await;
            node.machine.coordinator.plan(fault);
            sleep(ms(1100)).await;
            node.machine.set_weather(Weather::Down);
            sleep(ms(1000)).await;
            assert_fails(node.snow("tiny", 1).await, "cannot record a ceiling");
            node.machine.set_weather(CLEAR);
            sleep(ms(300)).await;
            node.snow("tiny", 1).await.unwrap();
            assert_eq!(node.worker("tiny"), Some(0));
        });
    }
}

#[test]
fn extending_never_lowers_a_ceiling() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let key = record_key(&node, "standard", 0);
        let raised = WorkerRecord {
            ceiling: START.plus(secs(3600)),
            ..record(cluster, &key)
        };
        cluster
            .coordinator
            .lock()
            .data()
            .entries
            .insert(key.clone(), (serde_json::to_string(&raised).unwrap(), None));
        sleep(secs(10)).await;
        node.snow("standard", 1).await.unwrap();
        assert_eq!(record(cluster, &key), raised);
    });
}

#[test]
fn a_clean_stop_lowers_the_ceiling_to_the_last_tick_used() {
    simulate(tiny(Setup::default(), "0"), async |cluster| {
        let node = cluster.start(0).await;
        sleep(secs(20)).await;
        let last = time_of(&node, "tiny", node.snow("tiny", 1).await.unwrap()[0]);
        sleep(ms(100)).await;
        node.stop().await;
        assert_eq!(
            record(cluster, &record_key(&node, "tiny", 0)).ceiling.0,
            last
        );
        assert_eq!(timed(cluster.start(0).await.snow("tiny", 1)).await.1, ms(0));
    });
}

#[test]
fn a_clean_stop_keeps_the_ceiling_found_at_the_claim() {
    simulate(tiny(Setup::default(), "0"), async |cluster| {
        sleep(ms(50)).await;
        let first = cluster.start(0).await;
        first.snow("tiny", 10).await.unwrap();
        first.crash();
        let key = record_key(&first, "tiny", 0);
        let found = record(cluster, &key).ceiling;
        sleep(secs(3)).await;
        let idle = cluster.start(0).await;
        assert_eq!(idle.worker("tiny"), Some(0));
        idle.stop().await;
        assert_eq!(record(cluster, &key).ceiling, found);
    });
}

#[test]
fn a_burst_waits_for_its_ticks_and_one_too_many_is_refused_at_the_deadline() {
    simulate(tiny(Setup::default(), "0"), async |cluster| {
        let node = cluster.start(0).await;
        let most = node.generator("tiny").max_count();
        assert_eq!(
            (most, timed(node.snow("tiny", most)).await.1),
            (54, ms(2600))
        );
        assert_fails(node.snow("tiny", most + 1).await, "count is at most 54");
        let two_bursts =
            async { tokio::join!(biased; node.snow("tiny", most), node.snow("tiny", most)) };
        let ((served, refusal), took) = timed(two_bursts).await;
        assert_eq!(served.unwrap().len(), 54);
        assert_eq!(took, secs(3));
        assert_fails(refusal, "can supply in time");
    });
}

#[test]
fn a_free_worker_id_outside_the_layouts_range_is_left_alone() {
    let layouts = "[low]\npreset = 'js'\nworkers = '0'\n[high]\npreset = 'js'\nworkers = '9'";
    simulate(
        Setup::default().layouts("standard", layouts),
        async |cluster| {
            let first = cluster.start(0).await;
            first.snow("low", 1).await.unwrap();
            first.stop().await;
            sleep(secs(2)).await;
            let second = cluster.start(0).await;
            second.snow("high", 1).await.unwrap();
            assert_eq!(second.worker("high"), Some(9));
        },
    );
}

#[test]
fn in_doubt_only_a_worker_id_that_nobody_can_have_taken_is_kept() {
    let reason = StoreError::Rejected("the store is in doubt".into());
    let in_doubt = ClaimPermit::InDoubt {
        reason: reason.clone(),
    };
    let extend_only = ClaimPermit::ExtendOnly { reason };
    for (seconds_held, permit, kept) in [
        (200, &in_doubt, true),
        (30, &in_doubt, false),
        (30, &extend_only, true),
    ] {
        simulate(Setup::default(), async |cluster| {
            let (machine, mut rng) = (cluster.machine(0), SmallRng::seed_from_u64(1));
            let coordinator: Arc<dyn Coordinator> = machine.coordinator.clone();
            let (mut claims, snowflakes) =
                WorkerClaims::new(Settings::default(), Site::ONLY, machine.clock(), &mut rng)
                    .unwrap();
            for (permit, seconds) in [(&ClaimPermit::ClaimAndExtend, seconds_held), (permit, 1800)]
            {
                for _ in 0..seconds {
                    let mut snapshot = Snapshot::list(&coordinator, "").await.unwrap();
                    claims.register_layouts(&mut snapshot).await.unwrap();
                    claims.renew(&mut snapshot, permit).await.unwrap();
                    sleep(secs(1)).await;
                }
            }
            let [standard, js] = snowflakes.generators() else {
                panic!("two layouts are built in");
            };
            assert_eq!(standard.take(1, RequestSize::Small).await.is_ok(), kept);

            // The first request makes the layout want a worker ID.
            snowflakes.health().succeeded();
            assert_eq!(js.try_take(1), Ok(None));
            let mut snapshot = Snapshot::list(&coordinator, "").await.unwrap();
            claims.renew(&mut snapshot, permit).await.unwrap();
            for waits in [secs(3), secs(0)] {
                let (refusal, took) = timed(js.take(1, RequestSize::Small)).await;
                let passing = StoreError::Unavailable("the store is in doubt".into());
                assert_eq!((refusal.unwrap_err(), took), (passing.into(), waits));
            }
        });
    }
}
