//! Scripts and `WATCH` beside other nodes' buffers, and through faults.

use idgen::store::Table;
use tokio::time::sleep;

use super::creating::{begin_import, end_scan};
use super::{assert_fails, timed};
use crate::rig::{Backend, Fault, Setup, Weather, ms, secs, simulate};

#[test]
fn a_script_goes_above_what_other_nodes_hold_and_then_all_are_in_order() {
    simulate(Setup::default().step("t", 100), async |cluster| {
        let (a, b) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!((a.incr("t").await, b.incr("t").await), (Ok(1), Ok(101)));
        assert_eq!(a.script(&[("t", 1)]).await, Ok(vec![200]));
        assert_eq!((b.incr("t").await, a.incr("t").await), (Ok(202), Ok(203)));
    });
}

#[test]
fn a_value_that_a_script_has_read_is_not_given_back_under_it() {
    simulate(Setup::default().step("t", 100), async |cluster| {
        let (a, b) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!((a.incr("t").await, b.incr("t").await), (Ok(1), Ok(101)));
        assert_eq!(a.script(&[("t", 0)]).await, Ok(vec![200]));
        assert!(!cluster.row("t").options.strict);
        b.stop().await;
        assert_eq!(a.script(&[("t", 0)]).await, Ok(vec![200]));
        // A loop of `GET` and a script that compares would otherwise never end.
        let read = a.converse(&mut a.session(), "GET t\n").await.unwrap();
        assert_eq!(read[1], "200");
    });
}

#[test]
fn a_watch_is_answered_only_when_no_live_node_reads_from_its_buffer() {
    simulate(Setup::default().step("t", 100), async |cluster| {
        let (a, b) = (cluster.start(0).await, cluster.start(1).await);
        assert_eq!(b.incr("t").await, Ok(1));
        b.pause();
        for _ in 0..2 {
            assert_fails(a.converse(&mut a.session(), "WATCH t\n").await, "TRYAGAIN");
        }
        b.resume();
        a.converse(&mut a.session(), "WATCH t\n").await.unwrap();
        let read = b.converse(&mut b.session(), "GET t\n").await.unwrap();
        assert_eq!(read[1], "100");
    });
}

#[test]
fn pipelined_scripts_share_a_commit_and_unwatch_needs_none() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let session = &mut node.session();
        node.machine.set_weather(Weather::Steady(ms(50)));
        let script = |key| format!("EVAL \"return redis.call('incr', KEYS[1])\" 1 t{key}\n");
        let (_, one) = timed(node.converse(session, &script(0))).await;
        let many: String = (1..=200).map(|n| script(1 + n / 3)).collect();
        let (replies, took) = timed(node.converse(session, &many)).await;
        assert_eq!(replies.unwrap()[2..5], [":1", ":2", ":3"]);
        assert!(took <= 3 * one, "{took:?}, and {one:?} for one");
        let (replies, took) = timed(node.converse(session, "UNWATCH\nPING\n")).await;
        assert_eq!(
            (replies.unwrap().join(" "), took),
            ("+OK +PONG".into(), ms(0))
        );
    });
}

#[test]
fn a_script_during_an_outage_is_loading_and_leaves_the_buffer_alone() {
    simulate(Setup::default().step("t", 100), async |cluster| {
        let node = cluster.start(0).await;
        assert_eq!(node.incr("t").await, Ok(1));
        node.machine.set_weather(Weather::Down);
        for _ in 0..2 {
            assert_fails(node.script(&[("t", 1)]).await, "-LOADING");
        }
        assert_eq!(node.incr("t").await, Ok(2));
    });
}

#[test]
fn a_script_whose_commit_has_an_unknown_outcome_fails_and_is_not_run_again() {
    simulate(Setup::on(Backend::DatabaseAndEtcd), async |cluster| {
        let node = cluster.start(0).await;
        assert_eq!(node.script(&[("t", 1)]).await, Ok(vec![0]));
        node.machine.store.plan(Fault::Late(ms(0)));
        assert_fails(node.script(&[("t", 1)]).await, "-LOADING");
        sleep(secs(2)).await;
        assert_eq!(node.script(&[("t", 1)]).await, Ok(vec![2]));
    });
}

#[test]
fn what_scripts_moved_is_written_back_after_a_failover() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (a, b) = (cluster.start(0).await, cluster.start(1).await);
        a.script(&[("old", 2)]).await.unwrap();
        cluster.store.lock().stall_replica();
        assert_eq!(a.script(&[("old", 5), ("new", 4)]).await, Ok(vec![2, 0]));
        let session = &mut a.session();
        a.converse(session, "WATCH old\n").await.unwrap();
        cluster.store.lock().fail_over();
        // From a lower value, a client would add its way to the present one, which it may write.
        assert_eq!(a.converse(session, "GET old\n").await.unwrap()[1], "7");
        sleep(secs(20)).await;
        assert_eq!(b.script(&[("old", 1), ("new", 1)]).await, Ok(vec![7, 4]));
    });
}

#[test]
fn a_script_cannot_take_a_tag_that_an_import_will_bring_for_a_new_one() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        begin_import(cluster);
        let caught = "EVAL \"redis.pcall('exists', KEYS[1]) return 1\" 1 old:a\n";
        let error = node
            .converse(&mut node.session(), caught)
            .await
            .unwrap_err();
        assert!(error.starts_with("-LOADING") && error.contains("has not finished"));
        assert_fails(node.script(&[("new", 1), ("old:a", 1)]).await, "-LOADING");
        assert!(cluster.store.lock().data().rows.is_empty());
        end_scan(cluster);
        assert_eq!(node.script(&[("old:a", 1)]).await, Ok(vec![500]));
    });
}

#[test]
fn nothing_is_written_to_an_exported_store() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.script(&[("old", 5)]).await.unwrap();
        cluster.store.lock().data().meta.exported = true;
        for request in ["WATCH old\n", "MSET old 9\n", "MSETNX new 9\n"] {
            assert_fails(
                node.converse(&mut node.session(), request).await,
                "exported",
            );
        }
        for name in ["old", "new"] {
            assert_fails(node.script(&[(name, 1)]).await, "exported");
        }
        assert_eq!(node.script(&[("old", 0)]).await, Ok(vec![5]));
    });
}

#[test]
fn on_leafs_table_a_script_only_reads_and_gives_nothing_back() {
    let mut setup = Setup::default();
    setup.node.segments.table = Table::Leaf;
    simulate(setup, async |cluster| {
        let node = cluster.start(0).await;
        assert_eq!(node.incr("t").await, Ok(1));
        assert_fails(node.script(&[("t", 1)]).await, "on Leaf's table");
        assert_fails(node.check_and_set(&["t"], ms(0)).await, "on Leaf's table");
        assert_eq!(node.script(&[("t", 0)]).await, Ok(vec![1000]));
        assert_eq!(node.incr("t").await, Ok(2));
    });
}

#[test]
fn a_script_that_loses_a_race_takes_effect_once() {
    simulate(Setup::on(Backend::DatabaseAndEtcd), async |cluster| {
        let node = cluster.start(0).await;
        assert_eq!(node.incr("t").await, Ok(1));
        node.machine.store.plan(Fault::Rerun(ms(100)));
        assert_eq!(node.script(&[("t", 3)]).await, Ok(vec![1]));
        assert_eq!(node.incr("t").await, Ok(5));
    });
}
