//! Wall clocks that step, disagree or run out.

use idgen::snowflake::OnRollback;
use tokio::time::sleep;

use super::{assert_fails, time_of, timed, tiny};
use crate::rig::{Backend, Process, START, Setup, ms, secs, simulate};

fn switching(workers: &str) -> Setup {
    let mut setup = tiny(Setup::default(), workers);
    setup.node.snowflakes.on_rollback = OnRollback::Switch;
    setup
}

#[test]
fn a_restart_with_the_clock_set_back_repeats_nothing() {
    for crashes in [true, false] {
        simulate(tiny(Setup::default(), "0-1"), async |cluster| {
            let node = cluster.start(0).await;
            node.snow("tiny", 40).await.unwrap();
            if crashes {
                node.crash()
            } else {
                node.stop().await
            }
            node.machine.set_clock(-1900);
            let node = cluster.start(0).await;
            node.snow("tiny", 40).await.unwrap();
            assert_eq!(node.worker("tiny"), Some(1));
        });
    }
}

#[test]
fn borrowed_ticks_are_not_used_again_after_a_restart() {
    let spec = "[tiny]\nfields = ['time:40', 'worker:1', 'sequence:1']\ntick = '100ms'\n\
                epoch = '2027-01-01T00:00:00Z'\nborrow = '20s'";
    simulate(Setup::default().layouts("tiny", spec), async |cluster| {
        let node = cluster.start(0).await;
        let take_300 = async |node: &Process| {
            let mut ids = Vec::new();
            for _ in 0..6 {
                ids.extend(node.snow("tiny", 50).await.unwrap());
            }
            ids
        };
        let (ids, took) = timed(take_300(&node)).await;
        assert!(time_of(&node, "tiny", ids[299]) >= START.0 + 14_900 && took < secs(1));
        node.stop().await;
        sleep(secs(1)).await;
        take_300(&*cluster.start(0).await).await;
    });
}

#[test]
fn a_small_step_back_neither_fails_nor_stalls_nor_races_ahead() {
    simulate(tiny(Setup::default(), "0"), async |cluster| {
        let node = cluster.start(0).await;
        node.snow("tiny", 2).await.unwrap();
        node.machine.set_clock(-9000);
        for _ in 0..50 {
            let (ids, took) = timed(node.snow("tiny", 2)).await;
            assert_eq!((ids.map(|ids| ids.len()), took), (Ok(2), ms(100)));
        }
    });
}

#[test]
fn a_large_step_back_stops_only_snowflakes_until_the_clock_recovers() {
    simulate(tiny(Setup::default(), "0-1"), async |cluster| {
        let node = cluster.start(0).await;
        node.snow("tiny", 1).await.unwrap();
        node.machine.set_clock(-15_000);
        assert_fails(node.snow("tiny", 1).await, "15.0 s behind");
        assert_eq!(node.incr("order").await, Ok(1));
        sleep(secs(5)).await;
        node.snow("tiny", 1).await.unwrap();
        assert_eq!(node.worker("tiny"), Some(0));
    });
}

#[test]
fn switching_takes_a_spare_worker_id_while_there_is_one() {
    simulate(switching("0-1"), async |cluster| {
        let node = cluster.start(0).await;
        node.snow("tiny", 20).await.unwrap();
        node.machine.set_clock(-15_000);
        let id = node.snow("tiny", 1).await.unwrap()[0];
        assert!(node.worker("tiny") == Some(1) && time_of(&node, "tiny", id) < START.0 - 13_000);
        node.machine.set_clock(-30_000);
        assert_fails(node.snow("tiny", 1).await, "behind");
        node.machine.set_clock(-1000);
        sleep(ms(1100)).await;
        node.snow("tiny", 20).await.unwrap();
    });
}

#[test]
fn a_node_that_starts_far_from_its_peers_claims_nothing_until_corrected() {
    for error_ms in [-31_000, 31_000] {
        simulate(Setup::default(), async |cluster| {
            let peer = cluster.start(0).await;
            sleep(secs(8)).await;
            cluster.machine(1).set_clock(error_ms);
            let wrong = cluster.start(1).await;
            sleep(secs(2)).await;
            assert_fails(
                wrong.snow("standard", 1).await,
                "31.0 s from the other nodes",
            );
            assert_eq!(
                (wrong.worker("standard"), wrong.incr("order").await),
                (None, Ok(1))
            );
            assert_eq!(wrong.node().snowflakes.clock_offset_ms(), error_ms);
            peer.snow("standard", 1).await.unwrap();
            wrong.machine.set_clock(0);
            sleep(ms(1100)).await;
            wrong.snow("standard", 1).await.unwrap();
        });
    }
}

#[test]
fn a_clock_that_jumps_forward_leaves_no_ceiling_in_the_future() {
    simulate(tiny(Setup::default(), "0-1"), async |cluster| {
        let (peer, jumper) = (cluster.start(0).await, cluster.start(1).await);
        jumper.machine.set_clock(86_400_000);
        assert_fails(jumper.snow("tiny", 1).await, "from the other nodes");
        sleep(secs(15)).await;
        peer.snow("tiny", 1).await.unwrap();
        jumper.crash();
        jumper.machine.set_clock(0);
        cluster.start(1).await.snow("tiny", 1).await.unwrap();
    });
}

#[test]
fn the_last_tick_works_and_the_next_is_an_error_that_shows_the_date() {
    let spec = "[brief]\nfields = ['time:4', 'worker:1', 'sequence:1']\ntick = '1s'\n\
                epoch = '2027-01-02T11:59:40Z'";
    simulate(Setup::default().layouts("brief", spec), async |cluster| {
        let node = cluster.start(0).await;
        sleep(secs(10)).await;
        assert_eq!(
            node.snow("brief", 2).await,
            Ok(vec![15 << 2, (15 << 2) + 1])
        );
        assert_fails(
            node.snow("brief", 1).await,
            "ran out of time at 2027-01-02T11:59:56.000Z",
        );
    });
}

#[test]
fn low_traffic_fills_every_shard() {
    simulate(Setup::default(), async |cluster| {
        let (node, mut shards) = (cluster.start(0).await, [0; 8]);
        for _ in 0..800 {
            shards[node.snow("standard", 1).await.unwrap()[0] as usize % 8] += 1;
            sleep(ms(3)).await;
        }
        assert!(
            shards.iter().all(|count| (60..140).contains(count)),
            "{shards:?}"
        );
    });
}

#[test]
fn low_traffic_uses_every_value_of_a_narrow_sequence() {
    for bits in [1, 3] {
        let spec = format!(
            "[narrow]\nfields = ['time:41', 'worker:10', 'sequence:{bits}']\ntick = '1ms'\n\
             epoch = '2027-01-01T00:00:00Z'"
        );
        simulate(Setup::default().layouts("narrow", &spec), async |cluster| {
            let (node, mut shards) = (cluster.start(0).await, vec![0; 1 << bits]);
            for _ in 0..100 << bits {
                shards[node.snow("narrow", 1).await.unwrap()[0] as usize % (1 << bits)] += 1;
                sleep(ms(3)).await;
            }
            assert!(
                shards.iter().all(|count| (60..140).contains(count)),
                "{shards:?}"
            );
        });
    }
}

#[test]
fn a_node_that_passed_alone_yields_to_two_others() {
    simulate(Setup::default(), async |cluster| {
        cluster.machine(0).set_clock(365 * 86_400_000);
        let ahead = cluster.start(0).await;
        ahead.snow("standard", 1).await.unwrap();
        let (second, third) = (cluster.start(1).await, cluster.start(2).await);
        sleep(secs(3)).await;
        assert_fails(ahead.snow("standard", 1).await, "from the other nodes");
        second.snow("standard", 1).await.unwrap();
        third.snow("standard", 1).await.unwrap();
    });
}

#[test]
fn two_nodes_outvote_the_database() {
    for backend in [Backend::Database, Backend::DatabaseAndEtcd] {
        simulate(Setup::on(backend), async |cluster| {
            (0..2).for_each(|index| cluster.machine(index).set_clock(3_600_000));
            let first = cluster.start(0).await;
            assert_fails(first.snow("standard", 1).await, "+3600.0 s");
            let second = cluster.start(1).await;
            sleep(secs(2)).await;
            first.snow("standard", 1).await.unwrap();
            second.snow("standard", 1).await.unwrap();
        });
    }
}
