//! A database server that is replaced by a copy that lags.

use futures_util::future::join;
use idgen::model::{Options, Scramble, TagKind};
use idgen::segment::{Change, Step};
use tokio::time::sleep;

use super::{assert_fails, hourly, record, record_key, timed, tiny};
use crate::rig::{Backend, CLEAR, Setup, Weather, ms, secs, simulate};

const BACKENDS: [Backend; 2] = [Backend::Database, Backend::DatabaseAndEtcd];

/// With a clock this far ahead, even a young ceiling outlasts the pause.
const AHEAD_MS: i64 = 20_000;

#[test]
fn forgotten_leases_floors_options_and_keys_are_written_back() {
    for backend in BACKENDS {
        simulate(Setup::on(backend), async |cluster| {
            let holder = cluster.start(0).await;
            holder.incr("order").await.unwrap();
            cluster.store.lock().stall_replica();
            let form = TagKind::Scrambled(Scramble::new(6, [7; 16]).unwrap().into());
            holder
                .change(
                    "code",
                    Change::Create(
                        Options {
                            form,
                            ..Options::default()
                        },
                        Step::Given,
                    ),
                )
                .await
                .unwrap();
            holder.change("invoice", hourly(10)).await.unwrap();
            holder.set("order", 5000).await.unwrap();
            holder
                .change(
                    "order",
                    Change::Alter {
                        step: Some(7),
                        max: None,
                        strict: None,
                    },
                )
                .await
                .unwrap();
            for name in ["order", "code", "invoice", "new"] {
                holder.take(name, 5).await.unwrap();
            }
            sleep(ms(10)).await;
            let before = cluster.store.lock().data().clone();
            cluster.store.lock().fail_over();
            assert_eq!(cluster.row("order").max_id, 1000);
            sleep(ms(1100)).await;
            let after = cluster.store.lock().data().clone();
            assert_eq!(
                (after.rows, after.meta.revision),
                (before.rows, before.meta.revision)
            );
        });
    }
}

#[test]
fn a_starting_node_pauses_while_its_peers_repair() {
    simulate(tiny(Setup::on(Backend::Database), "0-1"), async |cluster| {
        cluster.machine(0).set_clock(AHEAD_MS);
        let holder = cluster.launch(0);
        sleep(ms(10)).await;
        cluster.store.lock().stall_replica();
        holder.ready().await.unwrap();
        holder.incr("order").await.unwrap();
        sleep(ms(100)).await;
        cluster.store.lock().fail_over();
        let (newcomer, took) = timed(cluster.start(1)).await;
        assert_eq!(
            (newcomer.incr("order").await, newcomer.worker("tiny"), took),
            (Ok(1001), Some(1), secs(1 + 3))
        );
    });
}

#[test]
fn a_running_node_pauses_for_a_peer_whose_report_was_forgotten_too() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let other = cluster.start(0).await;
        cluster.store.lock().stall_replica();
        cluster.machine(1).set_clock(AHEAD_MS);
        let holder = cluster.start(1).await;
        holder.incr("order").await.unwrap();
        holder.snow("js", 1).await.unwrap();
        holder.pause();
        cluster.store.lock().fail_over();
        let ask = async {
            sleep(ms(2500)).await;
            tokio::join!(other.incr("order"), other.snow("js", 1)).0
        };
        let resume = async {
            sleep(ms(2900)).await;
            holder.resume();
        };
        assert_eq!(join(ask, resume).await.0, Ok(1001));
        assert_eq!(other.worker("js"), Some(1));
    });
}

#[test]
fn leases_wait_until_every_live_node_has_repaired_and_buffers_serve_meanwhile() {
    for backend in BACKENDS {
        simulate(Setup::on(backend), async |cluster| {
            let (other, holder) = (cluster.start(0).await, cluster.start(1).await);
            other.incr("warm").await.unwrap();
            cluster.store.lock().stall_replica();
            holder.incr("order").await.unwrap();
            // It goes on reporting, but has not seen the new server.
            holder.machine.store.set(Weather::Down);
            cluster.store.lock().fail_over();
            sleep(secs(15)).await;
            assert_fails(other.incr("order").await, "has not vouched");
            assert_eq!(other.incr("warm").await, Ok(2));
            holder.machine.store.set(CLEAR);
            sleep(ms(1500)).await;
            assert_eq!(other.incr("order").await, Ok(1001));
        });
    }
}

#[test]
fn claims_wait_until_every_live_node_has_written_back_its_ceilings() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (other, holder) = (cluster.start(0).await, cluster.start(1).await);
        cluster.store.lock().stall_replica();
        holder.snow("js", 1).await.unwrap();
        let key = record_key(&holder, "js", 0);
        let written = record(cluster, &key);
        holder.pause();
        cluster.store.lock().fail_over();
        sleep(secs(5)).await;
        assert!(other.snow("js", 1).await.is_err());
        other.pause();
        holder.resume();
        sleep(ms(100)).await;
        assert_eq!(record(cluster, &key), written);
    });
}

#[test]
fn a_dead_node_holds_up_leases_for_at_most_35_seconds_after_a_restart() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let node = cluster.start(0).await;
        cluster.start(1).await.crash();
        cluster.store.lock().restart();
        sleep(secs(35)).await;
        assert_eq!(node.incr("order").await, Ok(1));
    });
}

#[test]
fn a_lease_sent_before_the_node_has_noticed_takes_nothing() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (other, holder) = (cluster.start(0).await, cluster.start(1).await);
        sleep(ms(500)).await;
        cluster.store.lock().stall_replica();
        holder.incr("order").await.unwrap();
        cluster.store.lock().fail_over();
        assert!(other.incr("order").await.is_err());
        sleep(secs(1)).await;
        assert_eq!(other.incr("order").await, Ok(1001));
    });
}

#[test]
fn a_stopping_node_repairs_and_gives_nothing_back_to_a_new_server() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (leaver, holder) = (cluster.start(0).await, cluster.start(1).await);
        leaver.incr("order").await.unwrap();
        cluster.store.lock().stall_replica();
        leaver.incr("new").await.unwrap();
        holder.incr("order").await.unwrap();
        holder.pause();
        cluster.store.lock().fail_over();
        leaver.stop().await;
        assert_eq!(
            ["order", "new"].map(|name| cluster.row(name).max_id),
            [1000; 2]
        );
    });
}

#[test]
fn a_change_is_not_confirmed_by_a_server_that_has_forgotten_a_live_node() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let setter = cluster.start(0).await;
        setter.incr("order").await.unwrap();
        cluster.store.lock().stall_replica();
        let other = cluster.start(1).await;
        other.incr("order").await.unwrap();
        sleep(ms(200)).await;
        let fail_over = async {
            sleep(ms(100)).await;
            cluster.store.lock().fail_over();
        };
        assert_fails(
            join(setter.set("order", 5000), fail_over).await.0,
            "the change is stored, but",
        );
        sleep(secs(3)).await;
        assert_eq!(
            (setter.raise("order", 5000).await, other.incr("order").await),
            (Ok(true), Ok(6001))
        );
    });
}

#[test]
fn a_node_that_has_not_seen_the_new_servers_tags_claims_nothing_there() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.store.set(Weather::Down);
        cluster.store.lock().fail_over();
        assert!(node.snow("js", 1).await.is_err());
    });
}

#[test]
fn a_change_written_back_after_a_later_one_still_reaches_every_node() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (early, late, reader) = (
            cluster.start(0).await,
            cluster.start(1).await,
            cluster.start(2).await,
        );
        reader.incr("a").await.unwrap();
        reader.incr("b").await.unwrap();
        reader.pause();
        cluster.store.lock().stall_replica();
        assert_fails(early.set("a", 5000).await, "has not confirmed");
        early.pause();
        assert_fails(late.set("b", 5000).await, "has not confirmed");
        cluster.store.lock().fail_over();
        for node in [&reader, &early] {
            sleep(secs(2)).await;
            node.resume();
        }
        sleep(secs(4)).await;
        assert!(reader.incr("a").await.unwrap() > 5000);
    });
}

/// As when a file is put back under a running server: only the commit numbers show it.
#[test]
fn a_store_that_forgets_without_a_new_server_is_repaired_before_the_next_lease() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let node = cluster.start(0).await;
        sleep(ms(500)).await;
        let backup = cluster.store.lock().data().clone();
        node.incr("order").await.unwrap();
        cluster.store.lock().put_back(backup);
        node.incr("other").await.unwrap();
        assert_eq!(cluster.row("order").max_id, 1000);
    });
}

#[test]
fn a_forgotten_change_is_written_back_by_a_node_that_only_read_it() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let (setter, reader) = (cluster.start(0).await, cluster.start(1).await);
        reader.incr("order").await.unwrap();
        reader.set("cold", 0).await.unwrap();
        cluster.store.lock().stall_replica();
        setter.set("cold", 5000).await.unwrap();
        setter.crash();
        cluster.store.lock().fail_over();
        sleep(ms(1100)).await;
        assert_eq!(cluster.row("cold").floor, 5000);
    });
}
