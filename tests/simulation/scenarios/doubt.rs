//! A store that may have forgotten commits: when it is in doubt, and what ends the doubt.

use std::sync::Arc;

use idgen::failover::Replication;
use idgen::model::{Options, TagRow};
use tokio::time::sleep;

use super::{assert_fails, timed};
use crate::rig::{Backend, CLEAR, Cluster, Data, Process, Setup, Weather, ms, secs, simulate, tag};

const SERVERS: [Backend; 2] = [Backend::Database, Backend::DatabaseAndEtcd];
const ALL: [Backend; 3] = [Backend::File, Backend::Database, Backend::DatabaseAndEtcd];
const DOUBT: &str = "the store is in doubt";

fn backup(cluster: &Cluster) -> Data {
    cluster.store.lock().data().clone()
}

/// Two nodes that have seen each other.
async fn two_nodes(cluster: &Cluster) -> (Arc<Process>, Arc<Process>) {
    let nodes = (cluster.start(0).await, cluster.start(1).await);
    sleep(secs(2)).await;
    nodes
}

fn synchronous() -> Setup {
    let mut setup = Setup::on(Backend::Database);
    setup.node.replication = Replication::Synchronous;
    setup
}

#[test]
fn no_node_starts_on_a_restored_store_until_it_is_raised() {
    for backend in ALL {
        simulate(Setup::on(backend), async |cluster| {
            let backup = backup(cluster);
            let node = cluster.start(0).await;
            node.take("order", 50).await.unwrap();
            node.stop().await;
            cluster.store.lock().restore(backup);
            assert_fails(cluster.launch(0).ready().await, "idgen raise");
            assert_eq!(cluster.store.lock().data().meta.format(), 2);
            cluster.raise().await.unwrap();
            assert_eq!(cluster.store.lock().data().meta.format(), 1);
            assert!(cluster.start(0).await.incr("order").await.unwrap() > 50);
        });
    }
}

#[test]
fn an_honest_move_skips_nothing_once_the_operator_has_said_so() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.stop().await;
        let copy = backup(cluster);
        cluster.store.lock().restore(copy);
        assert_fails(cluster.launch(0).ready().await, "--nothing-lost");
        cluster.raise_with_nothing_lost().await.unwrap();
        assert_eq!(cluster.start(0).await.incr("order").await, Ok(2));
    });
}

#[test]
fn a_dead_node_leaves_the_store_in_doubt_while_buffers_serve() {
    for backend in SERVERS {
        simulate(Setup::on(backend), async |cluster| {
            let (survivor, dead) = two_nodes(cluster).await;
            survivor.incr("warm").await.unwrap();
            cluster.store.lock().stall_replica();
            dead.incr("order").await.unwrap();
            dead.crash();
            cluster.store.lock().fail_over();
            sleep(secs(300)).await;
            assert_fails(survivor.incr("order").await, DOUBT);
            assert_eq!(survivor.incr("warm").await, Ok(2));
            assert!(survivor.node().doubt().is_some());

            cluster.raise().await.unwrap();
            sleep(secs(2)).await;
            assert_eq!(survivor.node().doubt(), None);
            assert!(survivor.incr("order").await.unwrap() > 1000);
        });
    }
}

#[test]
fn a_node_that_returns_after_every_report_has_expired_is_waited_for() {
    for backend in SERVERS {
        simulate(Setup::on(backend), async |cluster| {
            let (early, late) = two_nodes(cluster).await;
            cluster.store.lock().stall_replica();
            late.incr("order").await.unwrap();
            early.machine.set_weather(Weather::Blackhole);
            late.machine.set_weather(Weather::Blackhole);
            sleep(secs(32)).await;
            cluster.store.lock().fail_over();
            early.machine.set_weather(CLEAR);
            sleep(secs(120)).await;
            assert_fails(early.incr("order").await, DOUBT);
            late.machine.set_weather(CLEAR);
            sleep(secs(5)).await;
            assert_eq!(early.incr("order").await, Ok(1001));
        });
    }
}

#[test]
fn a_restart_from_a_disk_snapshot_waits_for_a_node_whose_report_has_expired() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (early, late) = two_nodes(cluster).await;
        let snapshot = backup(cluster);
        early.machine.set_weather(Weather::Down);
        late.incr("order").await.unwrap();
        late.machine.set_weather(Weather::Down);
        sleep(secs(32)).await;
        cluster.store.lock().restart();
        cluster.store.lock().put_back(snapshot);
        early.machine.set_weather(CLEAR);
        sleep(secs(10)).await;
        assert_fails(early.incr("order").await, "the database server has changed");
        late.machine.set_weather(CLEAR);
        sleep(secs(5)).await;
        assert_eq!(early.incr("order").await, Ok(1001));
    });
}

#[test]
fn a_crash_long_ago_is_no_cause_for_doubt() {
    for backend in SERVERS {
        simulate(Setup::on(backend), async |cluster| {
            let (survivor, dead) = two_nodes(cluster).await;
            dead.incr("order").await.unwrap();
            dead.crash();
            sleep(secs(40)).await;
            cluster.store.lock().fail_over();
            sleep(secs(4)).await;
            assert_eq!(survivor.incr("order").await, Ok(1001));
        });
    }
}

#[test]
fn a_retired_node_registers_again_and_raises_no_alarm() {
    for backend in ALL {
        simulate(Setup::on(backend), async |cluster| {
            let (_, sleeper) = two_nodes(cluster).await;
            let is_registered = || {
                backup(cluster)
                    .commits
                    .contains_key(&sleeper.node().token())
            };
            sleeper.incr("warm").await.unwrap();
            sleeper.pause();
            sleep(secs(60)).await;
            assert!(!is_registered());
            sleeper.resume();
            assert_eq!(
                (sleeper.incr("cold").await, sleeper.incr("warm").await),
                (Ok(1), Ok(2))
            );
            assert!(is_registered());
        });
    }
}

#[test]
fn a_retired_node_extends_no_ceiling_before_it_has_registered_again() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (_, sleeper) = two_nodes(cluster).await;
        sleeper.pause();
        sleep(secs(60)).await;
        sleeper.machine.store.set(Weather::Down);
        sleeper.resume();
        assert!(sleeper.snow("standard", 1).await.is_err());
        sleeper.machine.store.set(CLEAR);
        sleep(secs(1)).await;
        sleeper.snow("standard", 1).await.unwrap();
    });
}

#[test]
fn a_node_that_came_and_went_within_the_lost_commits_cannot_vouch() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let survivor = cluster.start(0).await;
        cluster.store.lock().stall_replica();
        let visitor = cluster.start(1).await;
        visitor.incr("order").await.unwrap();
        visitor.stop().await;
        sleep(secs(2)).await;
        cluster.store.lock().fail_over();
        sleep(secs(60)).await;
        assert_fails(survivor.incr("order").await, DOUBT);
    });
}

#[test]
fn a_node_that_started_within_the_lost_commits_is_no_witness() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        cluster.store.lock().stall_replica();
        // A node of format 1 leaves no record of having come and gone.
        let mut row = TagRow::new(Options::default());
        row.max_id = 1000;
        cluster.store.lock().data().rows.insert(tag("order"), row);
        let node = cluster.start(0).await;
        cluster.store.lock().fail_over();
        sleep(secs(60)).await;
        assert_fails(
            node.incr("order").await,
            "no node that ran across the change",
        );
    });
}

#[test]
fn a_vouch_from_before_a_second_failover_does_not_count() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (quick, slow) = two_nodes(cluster).await;
        slow.pause();
        cluster.store.lock().fail_over();
        sleep(secs(2)).await;
        cluster.store.lock().stall_replica();
        slow.resume();
        sleep(secs(5)).await;
        quick.incr("order").await.unwrap();
        quick.crash();
        cluster.store.lock().fail_over();
        sleep(secs(60)).await;
        assert_fails(slow.incr("order").await, DOUBT);
    });
}

#[test]
fn a_second_restore_does_not_lose_what_the_first_doubt_awaited() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let survivor = cluster.start(0).await;
        let backup = backup(cluster);
        let dead = cluster.start(1).await;
        dead.incr("order").await.unwrap();
        dead.crash();
        for _ in 0..2 {
            cluster.store.lock().restore(backup.clone());
            sleep(secs(10)).await;
            assert_fails(survivor.incr("order").await, DOUBT);
        }
    });
}

#[test]
fn a_change_is_not_confirmed_by_a_restored_store_that_lacks_a_live_nodes_report() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let setter = cluster.start(0).await;
        let backup = backup(cluster);
        let other = cluster.start(1).await;
        other.incr("order").await.unwrap();
        other.pause();
        let restore = async {
            sleep(ms(10)).await;
            cluster.store.lock().restore(backup);
        };
        let (outcome, ()) = tokio::join!(setter.set("order", 5000), restore);
        assert_fails(outcome, "may have gone back");
    });
}

#[test]
fn a_node_vouches_only_once_it_has_written_back_its_ceilings() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (other, holder) = two_nodes(cluster).await;
        cluster.store.lock().stall_replica();
        holder.snow("js", 1).await.unwrap();
        holder.machine.coordinator.set(Weather::Down);
        cluster.store.lock().fail_over();
        sleep(secs(60)).await;
        assert_fails(other.snow("js", 1).await, DOUBT);
        holder.machine.coordinator.set(CLEAR);
        sleep(secs(3)).await;
        other.snow("js", 1).await.unwrap();
    });
}

#[test]
fn more_lost_departures_than_the_store_remembers_are_covered_by_no_node() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        cluster.store.lock().stall_replica();
        // So many that the store no longer remembers the first by name.
        for _ in 0..40 {
            let node = cluster.start(0).await;
            node.incr("order").await.unwrap();
            node.stop().await;
        }
        let node = cluster.start(0).await;
        cluster.store.lock().fail_over();
        sleep(secs(60)).await;
        assert_fails(node.incr("order").await, "nodes that have stopped");
    });
}

#[test]
fn a_dropped_tag_is_covered_only_if_its_commits_have_survived() {
    for (loses_the_lease, expected) in [(true, None), (false, Some(2))] {
        let mut setup = Setup::on(Backend::Database);
        setup.node.segments.max_tags = 1;
        simulate(setup, async |cluster| {
            let node = cluster.start(0).await;
            cluster.store.lock().stall_replica();
            for name in ["dropped", "kept"] {
                node.incr(name).await.unwrap();
                sleep(secs(2)).await;
            }
            if !loses_the_lease {
                cluster.store.lock().catch_up_replica();
            }
            cluster.store.lock().fail_over();
            sleep(secs(5)).await;
            assert_eq!(node.incr("dropped").await.ok(), expected);
        });
    }
}

#[test]
fn a_lost_raise_is_covered_by_no_node() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let node = cluster.start(0).await;
        cluster.store.lock().stall_replica();
        let forgotten = (tag("forgotten"), 10);
        cluster.store.lock().losses.highest.extend([forgotten]);
        cluster.raise().await.unwrap();
        cluster.store.lock().fail_over();
        sleep(secs(5)).await;
        assert_fails(
            node.incr("order").await,
            "an import or a raise is among the lost",
        );
        assert_fails(cluster.raise_with_nothing_lost().await, "has lost commits");
    });
}

#[test]
fn a_tag_written_back_after_a_raise_still_skips_the_margin() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (sleeper, dead) = two_nodes(cluster).await;
        cluster.store.lock().stall_replica();
        sleeper.incr("order").await.unwrap();
        sleeper.pause();
        dead.incr("order").await.unwrap();
        dead.crash();
        sleep(secs(35)).await;
        cluster.store.lock().fail_over();
        cluster.raise().await.unwrap();
        sleeper.resume();
        sleep(secs(40)).await;
        assert!(cluster.start(1).await.incr("order").await.unwrap() > 2000);
    });
}

#[test]
fn a_starting_node_waits_while_living_nodes_may_vouch() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (_, slow) = two_nodes(cluster).await;
        cluster.store.lock().stall_replica();
        slow.incr("order").await.unwrap();
        slow.pause();
        cluster.store.lock().fail_over();
        let newcomer = cluster.launch(2);
        sleep(secs(100)).await;
        assert!(!newcomer.is_serving() && !newcomer.has_ended());
        slow.resume();
        newcomer.ready().await.unwrap();
        assert_eq!(newcomer.incr("order").await, Ok(1001));
    });
}

#[test]
fn a_node_that_is_stopping_vouches_first() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (survivor, leaver) = two_nodes(cluster).await;
        cluster.store.lock().stall_replica();
        leaver.incr("order").await.unwrap();
        survivor.pause();
        cluster.store.lock().fail_over();
        leaver.stop().await;
        survivor.resume();
        sleep(secs(35)).await;
        assert_eq!(survivor.incr("order").await, Ok(1001));
    });
}

#[test]
fn a_store_in_doubt_keeps_old_worker_ids_alive_and_grants_no_new_one() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (survivor, dead) = two_nodes(cluster).await;
        sleep(secs(200)).await;
        dead.crash();
        cluster.store.lock().fail_over();
        sleep(secs(3600)).await;
        survivor.snow("standard", 1).await.unwrap();
        assert_fails(survivor.snow("js", 1).await, DOUBT);
    });
}

#[test]
fn synchronous_replication_excuses_a_dead_node_after_a_promotion() {
    simulate(synchronous(), async |cluster| {
        let (survivor, dead) = two_nodes(cluster).await;
        dead.incr("order").await.unwrap();
        dead.crash();
        cluster.store.lock().fail_over();
        sleep(secs(35)).await;
        assert_eq!(survivor.incr("order").await, Ok(1001));
    });
}

#[test]
fn synchronous_replication_excuses_no_restore_no_missing_commit_and_no_start() {
    for story in ["restore", "missing commit", "start"] {
        simulate(synchronous(), async |cluster| {
            let (survivor, dead) = two_nodes(cluster).await;
            dead.crash();
            match story {
                "restore" => {
                    let copy = backup(cluster);
                    cluster.store.lock().restore(copy);
                }
                "missing commit" => {
                    cluster.store.lock().stall_replica();
                    survivor.incr("lost").await.unwrap();
                    cluster.store.lock().fail_over();
                }
                _ => {
                    survivor.crash();
                    cluster.store.lock().fail_over();
                    return assert_fails(cluster.launch(0).ready().await, DOUBT);
                }
            }
            sleep(secs(60)).await;
            assert_fails(survivor.incr("order").await, DOUBT);
        });
    }
}

#[test]
fn another_store_at_the_same_address_is_never_leased_from() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let mut other = backup(cluster);
        let node = cluster.start(0).await;
        node.incr("warm").await.unwrap();
        let (identity, _) = other.entries.get_mut(idgen::store::IDENTITY_KEY).unwrap();
        let mut parsed: serde_json::Value = serde_json::from_str(identity).unwrap();
        parsed["id"] = serde_json::to_value(node.node().token()).unwrap();
        *identity = parsed.to_string();
        *cluster.store.lock().data() = other;
        assert_fails(
            node.incr("cold").await,
            "not the one that this node started on",
        );
        assert!(node.snow("js", 1).await.is_err());
        assert_eq!(node.incr("warm").await, Ok(2));
        assert!(backup(cluster).rows.is_empty());
    });
}

#[test]
fn a_process_restored_from_a_snapshot_stops_and_gives_nothing_back() {
    for original_has_left in [false, true] {
        simulate(Setup::default(), async |cluster| {
            let node = cluster.start(0).await;
            node.incr("order").await.unwrap();
            // The original went on after the snapshot was taken.
            let (token, mut later) = (node.node().token(), backup(cluster));
            let commit_number = later.commits.remove(&token).unwrap() + 1;
            if original_has_left {
                let departures = &mut later.meta.trust.departures;
                departures.count += 1;
                departures.latest.push_front((token, commit_number));
            } else {
                later.commits.insert(token, commit_number);
            }
            *cluster.store.lock().data() = later;
            assert!(node.incr("cold").await.is_err());
            assert!(node.has_ended());
            assert_eq!(cluster.row("order").max_id, 1000);
        });
    }
}

#[test]
fn a_change_waits_for_a_node_that_cannot_reach_etcd() {
    simulate(Setup::on(Backend::DatabaseAndEtcd), async |cluster| {
        let setter = cluster.start(0).await;
        cluster.machine(1).coordinator.set(Weather::Down);
        let stray = cluster.start(1).await;
        stray.incr("order").await.unwrap();
        sleep(secs(60)).await;
        assert!(backup(cluster).commits.contains_key(&stray.node().token()));
        for floor in [5000, 9000] {
            let (confirmed, took) = timed(setter.set("order", floor)).await;
            assert!(
                confirmed == Ok(true) && took < ms(1500),
                "{confirmed:?} after {took:?}"
            );
            assert!(stray.incr("order").await.unwrap() > floor);
        }
    });
}

#[test]
fn a_report_left_in_the_store_delays_no_change_once_its_node_reaches_etcd() {
    simulate(Setup::on(Backend::DatabaseAndEtcd), async |cluster| {
        let (setter, other) = two_nodes(cluster).await;
        setter.incr("order").await.unwrap();
        let key = other.report_key();
        let report = cluster.coordinator.lock().data().entries[&key].clone();
        cluster.store.lock().data().entries.insert(key, report);
        assert_eq!(setter.set("order", 5000).await, Ok(true));
    });
}
