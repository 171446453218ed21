//! A clean stop with many tags in memory, and what many crashes leave behind.

use futures_util::future::{join, join_all};
use tokio::time::{Instant, sleep};

use super::pipelines::{connect, pipeline};
use super::{record, record_key, timed};
use crate::rig::{Backend, Process, Setup, Weather, ms, secs, simulate};

const TAGS: usize = 20_000;

async fn stock(node: &Process) {
    let draws = (0..TAGS).map(|n| format!("INCR tag{n}"));
    pipeline(&mut connect(node), draws, Instant::now() + secs(60)).await;
}

#[test]
fn a_slow_store_gets_the_first_tags_in_key_order_and_does_not_hold_up_the_stop() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        stock(&node).await;
        node.machine.store.set(Weather::Steady(ms(1200)));
        let ((), took) = timed(node.stop()).await;
        assert!(took < secs(14), "{took:?}");

        let rows = cluster.store.lock().data().rows.clone();
        let max_ids: Vec<_> = rows.values().map(|row| row.max_id).collect();
        assert!(max_ids.is_sorted());
        assert_eq!((max_ids[0], max_ids[TAGS - 1]), (1, 1000));
    });
}

#[test]
fn a_store_that_never_answers_does_not_hold_up_the_stop() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.set_weather(Weather::Steady(secs(60)));
        let ((), took) = timed(node.stop()).await;
        assert!(took < secs(14), "{took:?}");
    });
}

#[test]
fn worker_ids_are_free_and_changes_go_on_while_a_node_gives_back() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let nodes = join_all([0, 1].map(|machine| cluster.start(machine))).await;
        nodes[0].snow("standard", 1).await.unwrap();
        let key = record_key(&nodes[0], "standard", nodes[0].worker("standard").unwrap());
        stock(&nodes[0]).await;
        nodes[0].machine.store.set(Weather::Steady(ms(300)));
        let meanwhile = async {
            sleep(ms(100)).await;
            assert!(record(cluster, &key).ceiling < nodes[0].machine.wall());
            nodes[1].raise("tag9999", 500).await.unwrap();
            assert!(nodes[0].is_stopping());
        };
        join(nodes[0].stop(), meanwhile).await;
        assert_eq!(nodes[1].incr("tag9999").await, Ok(501));
    });
}

#[test]
fn the_rows_of_crashed_nodes_do_not_pile_up() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        for machine in 0..40 {
            cluster.start(machine).await.crash();
        }
        cluster.start(40).await;
        sleep(secs(40)).await;
        assert_eq!(cluster.store.lock().data().commits.len(), 1);
    });
}
