//! Gapless tags, through commits without an answer and stores that forget.

use std::sync::Arc;

use futures_util::future::{join, join_all};
use tokio::time::sleep;

use super::assert_fails;
use crate::rig::{Backend, CLEAR, Cluster, Fault, Process, Setup, Weather, ms, secs, simulate};

/// Two nodes and the tag `t`, of which the replica has all that there is so far.
async fn pair(cluster: &Cluster) -> (Arc<Process>, Arc<Process>) {
    let (one, other) = (cluster.start(0).await, cluster.start(1).await);
    one.create_gapless("t", None).await.unwrap();
    other.create_gapless("t", None).await.unwrap();
    cluster.store.lock().stall_replica();
    (one, other)
}

/// The commit of the key meets the fault, and the node hears nothing more from the store.
async fn leave_unanswered(node: &Process, key: &str, fault: Fault) {
    node.machine.store.plan(fault);
    let cut_off = async {
        sleep(ms(10)).await;
        node.machine.store.set(Weather::Down);
    };
    join(node.number("t", key), cut_off).await.0.unwrap_err();
}

/// More long keys than a node can hold.
async fn flood(node: &Process) {
    for round in 0..14 {
        let keys = (0..4096).map(|index| format!("{round:0>200}{index:0>55}"));
        let ask = async |key: String| node.number("t", &key).await.unwrap();
        join_all(keys.map(ask)).await;
    }
}

#[test]
fn keys_that_arrive_together_share_a_commit() {
    simulate(Setup::default(), async |cluster| {
        let (node, _) = pair(cluster).await;
        let before = cluster.store.lock().commits;
        let ask = async |index| node.number("t", &format!("k{index}")).await.unwrap();
        join_all((0..20).chain(0..20).map(ask)).await;
        assert_eq!(cluster.store.lock().commits - before, 1);
        assert_eq!(cluster.row("t").max_id, 20);
        cluster.audit();
    });
}

#[test]
fn a_commit_that_fails_in_any_way_leaves_no_gap() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (node, other) = pair(cluster).await;
        let faults = [
            Fault::Lost,
            Fault::Late(ms(0)),
            Fault::Late(secs(1)),
            Fault::SlowAnswer(secs(4)),
            Fault::Rerun(ms(50)),
        ];
        for (number, fault) in (1..).zip(faults) {
            let key = format!("{fault:?}");
            node.machine.store.plan(fault);
            let _ = node.number("t", &key).await;
            assert_eq!(other.number("t", &key).await, Ok(number.to_string()));
            sleep(secs(3)).await;
        }
        cluster.store.lock().fail_over();
        sleep(secs(5)).await;
        cluster.audit();
    });
}

#[test]
fn a_lost_tag_comes_back_with_its_takeover_and_every_nodes_keys() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (one, other) = pair(cluster).await;
        one.create_gapless("f", Some("F-{yyyy}-{n}")).await.unwrap();
        other.raise("f", 812).await.unwrap();
        for (node, key) in [(&one, "a"), (&other, "b"), (&one, "c")] {
            node.number("f", key).await.unwrap();
            let late = format!("{key} late");
            let date = Some("2026-12-31");
            node.number_at("f", &late, date).await.unwrap();
        }
        // The second replica has none of the repair.
        for _ in 0..2 {
            cluster.store.lock().fail_over();
            cluster.store.lock().stall_replica();
            assert!(cluster.store.lock().data().keys.is_empty());
            sleep(secs(5)).await;
            cluster.audit();
        }
        assert_eq!(other.number("f", "d").await.unwrap(), "F-2027-816");
    });
}

#[test]
fn an_unanswered_commit_is_written_back_if_a_peer_has_relied_on_it() {
    // The peer gives out the next number, or only repeats the key. Either node may vouch first.
    for (key, is_peer_first) in [("b", true), ("b", false), ("a", true), ("a", false)] {
        simulate(Setup::on(Backend::Database), async |cluster| {
            let (node, peer) = pair(cluster).await;
            leave_unanswered(&node, "a", Fault::Late(ms(0))).await;
            peer.number("t", key).await.unwrap();
            peer.machine.store.set(Weather::Down);
            cluster.store.lock().fail_over();
            let order = if is_peer_first {
                [&peer, &node]
            } else {
                [&node, &peer]
            };
            for node in order {
                node.machine.store.set(CLEAR);
                sleep(secs(4)).await;
            }
            peer.number("t", "c").await.unwrap();
            assert_eq!(peer.number("t", "a").await.unwrap(), "1");
            cluster.audit();
        });
    }
}

#[test]
fn an_unanswered_commit_that_was_never_applied_is_not_written_back() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (node, peer) = pair(cluster).await;
        leave_unanswered(&node, "a", Fault::Lost).await;
        assert_eq!(peer.number("t", "b").await.unwrap(), "1");
        cluster.store.lock().fail_over();
        node.machine.store.set(CLEAR);
        sleep(secs(5)).await;
        assert_eq!(node.number("t", "a").await.unwrap(), "2");
        cluster.audit();
    });
}

#[test]
fn keys_that_have_left_memory_leave_the_store_in_doubt_only_if_it_loses_them() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (node, _) = pair(cluster).await;
        let backup = cluster.store.lock().data().clone();
        flood(&node).await;
        cluster.store.lock().stall_replica();
        node.number("t", "held").await.unwrap();
        cluster.store.lock().fail_over();
        sleep(secs(5)).await;
        node.number("t", "next").await.unwrap();
        cluster.audit();

        cluster.store.lock().restore(backup);
        sleep(secs(60)).await;
        assert_fails(node.number("t", "new").await, "no longer holds all");
        assert_fails(cluster.raise_with_nothing_lost().await, "lost commits");
    });
}

#[test]
fn a_dead_nodes_lost_keys_need_a_raise_which_leaves_a_gap_and_repeats_nothing() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (dead, survivor) = pair(cluster).await;
        survivor.number("t", "a").await.unwrap();
        dead.number("t", "b").await.unwrap();
        dead.crash();
        cluster.store.lock().fail_over();
        sleep(secs(60)).await;
        assert_fails(survivor.number("t", "b").await, "has not vouched");
        cluster.raise().await.unwrap();
        sleep(secs(2)).await;
        assert_eq!(survivor.number("t", "a").await.unwrap(), "1");
        assert_eq!(survivor.number("t", "c").await.unwrap(), "3");
    });
}

#[test]
fn a_peer_that_only_a_keys_commit_has_seen_is_awaited() {
    simulate(Setup::default(), async |cluster| {
        let survivor = cluster.start(0).await;
        survivor.create_gapless("t", None).await.unwrap();
        let backup = cluster.store.lock().data().clone();
        let brief = cluster.start(1).await;
        brief.number("t", "a").await.unwrap();
        brief.crash();
        assert_eq!(survivor.number("t", "b").await.unwrap(), "2");
        cluster.store.lock().restore(backup);
        sleep(secs(60)).await;
        assert_fails(survivor.number("t", "a").await, "has not vouched");
    });
}

#[test]
fn a_backup_in_which_a_held_number_has_another_key_stays_in_doubt() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (node, peer) = pair(cluster).await;
        leave_unanswered(&node, "a", Fault::Late(ms(0))).await;
        let backup = cluster.store.lock().data().clone();
        cluster.store.lock().fail_over();
        node.machine.store.set(CLEAR);
        sleep(secs(5)).await;
        assert_eq!(peer.number("t", "b").await.unwrap(), "1");
        cluster.store.lock().restore(backup);
        sleep(secs(60)).await;
        assert_fails(node.number("t", "a").await, "could not write back");
    });
}
