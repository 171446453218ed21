//! Slots move between nodes, and each tag's IDs keep rising.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use testkit::Request;
use tokio::time::{Instant, sleep};

use super::{assert_fails, hourly, timed};
use crate::checker::History;
use crate::rig::{Backend, CLEAR, Cluster, Fault, Process, Setup, Weather, ms, secs, simulate};

const BACKENDS: [Backend; 3] = [Backend::File, Backend::Database, Backend::DatabaseAndEtcd];

/// Of the machines 0 and 1, the second owns these keys. The slot of `ids:a` is the first's.
const MOVER: &str = "item";
const HASH: &str = "ids";

fn setup(backend: Backend) -> Setup {
    Setup {
        has_cluster_port: true,
        ..Setup::on(backend)
    }
}

async fn start_all(cluster: &Cluster, count: usize) -> Vec<Arc<Process>> {
    let nodes: Vec<_> = (0..count).map(|machine| cluster.launch(machine)).collect();
    for node in &nodes {
        node.ready().await.unwrap();
    }
    until_agreed(cluster).await;
    nodes
}

/// Returns how long the nodes took to show one map. The last of them then has its slots too.
async fn until_agreed(cluster: &Cluster) -> Duration {
    let began = Instant::now();
    while !cluster.agrees_on_slots() {
        assert!(began.elapsed() < secs(20), "the nodes do not agree");
        sleep(ms(50)).await;
    }
    let took = began.elapsed();
    sleep(secs(2)).await;
    took
}

/// Starts two clients for each tag, and returns the list to which they add their errors.
fn start_clients(cluster: &Cluster, tags: &[&'static str], pause: Duration) -> Errors {
    let errors = Errors::default();
    for (name, pause) in tags
        .iter()
        .flat_map(|&name| [(name, pause), (name, pause * 7 / 3)])
    {
        let (mut client, errors) = (cluster.routed_client(), errors.clone());
        cluster.spawn(async move {
            loop {
                if let Err(error) = client.draw(name, &format!("INCR {name}")).await {
                    errors.lock().push(error);
                }
                sleep(pause).await;
            }
        });
    }
    errors
}

type Errors = Arc<Mutex<Vec<String>>>;

/// No request gets a lower ID than one that was answered before it was sent, on any node.
#[track_caller]
fn assert_rising(history: &History) {
    for later in &history.replies {
        let overtaker = history.replies.iter().find(|earlier| {
            earlier.answered < later.asked
                && earlier.ids[0] > later.ids[0]
                && earlier.series == later.series
        });
        assert_eq!(overtaker, None, "before {later:?}");
    }
}

const TAGS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[test]
fn a_rolling_restart_and_a_new_node_cause_no_error_and_no_gap() {
    for backend in BACKENDS {
        let history = simulate(setup(backend), async |cluster| {
            let nodes = start_all(cluster, 3).await;
            let errors = start_clients(cluster, &TAGS, ms(700));
            for node in nodes {
                node.stop().await;
                cluster.start(node.machine.index).await;
            }
            cluster.start(3).await;
            until_agreed(cluster).await;
            assert_eq!(*errors.lock(), [""; 0]);
        });
        for name in TAGS {
            let replies = history.replies.iter().filter(|it| it.series == name);
            let (mut ids, mut nodes): (Vec<_>, Vec<_>) =
                replies.map(|it| (it.ids[0], it.process)).unzip();
            ids.sort();
            nodes.dedup();
            assert!(nodes.len() >= 3, "{name} did not move");
            assert!(ids.iter().copied().eq(1..=ids.len() as u64), "{ids:?}");
        }
        assert_rising(&history);
    }
}

/// Small steps and a slow store, so that leases and waiting requests meet the moves.
#[test]
fn ids_rise_while_nodes_join_stop_and_crash_at_random() {
    // In the last one, a node that has claimed slots stops before it has got them.
    for seed in (0..10).chain([124]) {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut setup = setup(BACKENDS[seed as usize % 3]);
        setup.seed = seed;
        for name in &TAGS[..4] {
            setup = setup.step(name, rng.random_range(1..20));
        }
        let has_crashes = seed % 2 == 1;
        assert_rising(&simulate(setup, async |cluster| {
            let mut nodes = start_all(cluster, 4).await;
            for node in &nodes {
                let slowest = ms(rng.random_range(1..60));
                node.machine.set_weather(Weather::Rough(slowest, 0.0));
            }
            let errors = start_clients(cluster, &TAGS[..4], ms(300));
            for _ in 0..10 {
                // The first node stays, so that there is always one.
                let node = &mut nodes[rng.random_range(1..4)];
                if node.has_ended() {
                    *node = cluster.launch(node.machine.index);
                } else if has_crashes && rng.random() {
                    node.crash();
                } else {
                    node.begin_to_stop();
                }
                sleep(ms(rng.random_range(0..3000))).await;
            }
            let errors = errors.lock();
            assert!(has_crashes || errors.is_empty(), "seed {seed}: {errors:?}");
        }));
    }
}

#[test]
fn a_dead_node_leaves_the_map_within_five_seconds() {
    for (backend, offset) in BACKENDS.into_iter().zip([0, 400, 900]) {
        assert_rising(&simulate(setup(backend), async |cluster| {
            let nodes = start_all(cluster, 3).await;
            let errors = start_clients(cluster, &TAGS, ms(500));
            sleep(secs(2) + ms(offset)).await;
            nodes[1].crash();
            sleep(secs(5)).await;
            assert!(cluster.agrees_on_slots());
            assert_ne!(std::mem::take(&mut *errors.lock()), [""; 0]);
            // Its report lives on, but a new node sees how old that is.
            cluster.start(3).await;
            until_agreed(cluster).await;
            assert_eq!(*errors.lock(), [""; 0]);
        }));
    }
}

#[test]
fn the_map_holds_through_an_outage_that_outlasts_the_reports() {
    for weather in [Weather::Down, Weather::Blackhole] {
        let history = simulate(setup(Backend::Database), async |cluster| {
            let nodes = start_all(cluster, 3).await;
            let errors = start_clients(cluster, &TAGS, secs(2));
            sleep(secs(1)).await;
            let maps: Vec<_> = nodes.iter().map(|node| node.slot_map()).collect();
            nodes
                .iter()
                .for_each(|node| node.machine.set_weather(weather));
            sleep(secs(45)).await;
            for node in &nodes {
                node.machine.set_weather(CLEAR);
                sleep(ms(700)).await;
            }
            sleep(secs(10)).await;
            for (node, map) in nodes.iter().zip(&maps) {
                assert!(Arc::ptr_eq(&node.slot_map(), map));
            }
            assert_eq!(*errors.lock(), [""; 0]);
        });
        assert!(history.replies.iter().all(|reply| reply.ids[0] < 100));
    }
}

#[test]
fn hashes_and_periods_drop_their_old_ids_when_their_key_moves() {
    simulate(setup(Backend::File), async |cluster| {
        let first = start_all(cluster, 1).await.remove(0);
        first.change(MOVER, hourly(1000)).await.unwrap();
        let commands = [format!("IDGEN.SEG {MOVER}"), format!("HINCRBY {HASH} a 1")];
        let mut client = cluster.routed_client();
        let mut draw_both = async || {
            let formatted = client.draw("formatted", &commands[0]).await.unwrap();
            [formatted, client.draw("field", &commands[1]).await.unwrap()]
        };
        assert_eq!(draw_both().await, [1, 1]);

        let second = cluster.start(1).await;
        until_agreed(cluster).await;
        assert!(second.serves(MOVER) && second.serves(HASH));
        assert!(first.serves(&format!("{HASH}:a")));
        assert_eq!(draw_both().await, [2, 2]);
        second.stop().await;
        let get = format!("HGET {HASH} a\n");
        let read = first.converse(&mut first.routed_session(), &get).await;
        assert_eq!(read.unwrap(), ["$1", "2"]);
        assert_eq!(draw_both().await, [3, 3]);
    });
}

/// The second node has drawn on the tag through its ordinary port.
#[test]
fn a_node_that_gains_a_tag_uses_neither_its_buffer_nor_a_lease_on_its_way() {
    for is_on_its_way in [false, true] {
        let setup = setup(Backend::DatabaseAndEtcd).step(MOVER, 10);
        simulate(setup, async |cluster| {
            let nodes = start_all(cluster, 2).await;
            let (gainer, loser) = (&nodes[0], &nodes[1]);
            if is_on_its_way {
                gainer.machine.store.plan(Fault::SlowAnswer(ms(2500)));
            }
            let early = gainer.clone();
            cluster.spawn(async move { drop(early.incr(MOVER).await) });
            sleep(ms(10)).await;

            let (mut client, incr) = (cluster.routed_client(), format!("INCR {MOVER}"));
            let last = client.draw(MOVER, &incr).await.unwrap();
            assert!(last > 10);
            loser.begin_to_stop();
            sleep(secs(4)).await;
            assert!(client.draw(MOVER, &incr).await.unwrap() > last);
        });
    }
}

/// Otherwise the old node's lease would be above the IDs that the new one goes on to issue.
#[test]
fn a_request_that_waits_for_a_lease_is_answered_before_its_slot_moves() {
    for delay in [0, 300, 600] {
        assert_rising(&simulate(
            setup(Backend::DatabaseAndEtcd),
            async |cluster| {
                let loser = start_all(cluster, 2).await.remove(1);
                loser.machine.store.set(Weather::Steady(ms(500)));
                loser.begin_to_stop();
                sleep(ms(delay)).await;
                let errors = start_clients(cluster, &[MOVER], ms(100));
                while loser.serves(MOVER) {
                    sleep(ms(10)).await;
                }
                let later_errors = start_clients(cluster, &[MOVER], ms(100));
                sleep(secs(4)).await;
                assert!(errors.lock().is_empty() && later_errors.lock().is_empty());
            },
        ));
    }
}

#[test]
fn a_node_that_was_taken_for_dead_drops_its_ids_when_it_is_back() {
    simulate(setup(Backend::Database), async |cluster| {
        let nodes = start_all(cluster, 2).await;
        let incr = format!("INCR {MOVER}");
        let draw = async || cluster.routed_client().draw(MOVER, &incr).await;
        assert_eq!(draw().await, Ok(1));
        nodes[1].pause();
        sleep(secs(6)).await;
        assert_eq!(draw().await, Ok(1001));
        nodes[1].resume();
        until_agreed(cluster).await;
        assert!(nodes[1].serves(MOVER) && !nodes[0].serves(MOVER));
        assert_eq!(draw().await, Ok(1002));
    });
}

#[test]
fn each_tag_of_a_pipeline_is_routed() {
    simulate(setup(Backend::File), async |cluster| {
        let first = start_all(cluster, 2).await.remove(0);
        // The ordinary port puts both tags in this node's memory.
        let requests = ["ids:a", MOVER].map(|tag| ["INCR", tag].encode());
        let pipeline = String::from_utf8(requests.concat()).unwrap();
        let ids = first.converse(&mut first.session(), &pipeline).await;
        assert_eq!(ids.unwrap(), [":1", ":1"]);
        let mut session = first.routed_session();
        assert_fails(first.converse(&mut session, &pipeline).await, "-MOVED");
    });
}

#[test]
fn a_transaction_whose_slot_has_moved_is_redirected_whole() {
    simulate(setup(Backend::File), async |cluster| {
        let first = start_all(cluster, 1).await.remove(0);
        let mut session = first.routed_session();
        let queue = format!("MULTI\nINCR {MOVER}\nINCR {MOVER}\n");
        first.converse(&mut session, &queue).await.unwrap();
        cluster.start(1).await;
        until_agreed(cluster).await;
        assert_fails(first.converse(&mut session, "EXEC\n").await, "-MOVED");
        assert_fails(
            first.converse(&mut session, "EXEC\n").await,
            "without MULTI",
        );
        let incr = format!("INCR {MOVER}");
        assert_eq!(cluster.routed_client().draw(MOVER, &incr).await, Ok(1));
    });
}

#[test]
fn a_node_that_never_reaches_etcd_serves_every_slot() {
    simulate(setup(Backend::DatabaseAndEtcd), async |cluster| {
        let node = cluster.launch(0);
        sleep(secs(1)).await;
        node.machine.coordinator.set(Weather::Down);
        node.ready().await.unwrap();
        assert_eq!(cluster.routed_client().draw("a", "INCR a").await, Ok(1));
    });
}

/// A short outage makes the new node wait longer for the other, which has died.
#[test]
fn a_request_waits_only_so_long_for_a_slot() {
    simulate(setup(Backend::File), async |cluster| {
        let dead = cluster.start(0).await;
        sleep(secs(2)).await;
        dead.crash();
        let node = cluster.start(1).await;
        sleep(ms(1700)).await;
        node.machine.set_weather(Weather::Down);
        sleep(ms(500)).await;
        node.machine.set_weather(CLEAR);

        let (mut client, incr) = (cluster.routed_client(), format!("INCR {MOVER}"));
        for longest in [secs(3), ms(1)] {
            let (outcome, took) = timed(client.draw(MOVER, &incr)).await;
            assert_fails(outcome, "-TRYAGAIN the nodes have not yet agreed");
            assert!(took < longest);
        }
        let script = format!("EVAL return(1) 1 {MOVER}");
        let outcome = client.draw(MOVER, &script).await;
        assert_fails(outcome, "-LOADING the nodes have not yet agreed");
        sleep(secs(5)).await;
        assert_eq!(client.draw(MOVER, &incr).await, Ok(1));
    });
}

#[test]
fn cluster_nodes_shows_a_stopping_node_with_one_slot_until_it_is_gone() {
    simulate(setup(Backend::File), async |cluster| {
        let nodes = start_all(cluster, 2).await;
        let slots_by_node = || {
            let map = nodes[0].slot_map();
            let shards = map.shards_with_leaving_nodes().into_iter();
            let count = shards.map(|(_, ranges)| ranges.into_iter().flatten().count());
            count.collect::<Vec<_>>()
        };
        nodes[1].begin_to_stop();
        sleep(ms(1800)).await;
        assert_eq!(slots_by_node(), [16383, 1]);
        assert_eq!(nodes[0].slot_map().ranges().len(), 1);
        sleep(secs(3)).await;
        assert_eq!(slots_by_node(), [16384]);
    });
}

#[test]
fn every_node_shows_a_new_one_before_any_slot_moves_to_it() {
    simulate(setup(Backend::File), async |cluster| {
        let nodes = start_all(cluster, 3).await;
        let maps: Vec<_> = nodes.iter().map(|node| node.slot_map()).collect();
        cluster.start(3).await;
        sleep(ms(1200)).await;
        for (node, old) in nodes.iter().zip(&maps) {
            assert_eq!(node.slot_map().shards().len(), 4);
            assert_eq!(node.slot_map().ranges(), old.ranges());
        }
    });
}

#[test]
fn the_last_node_stops_at_once() {
    simulate(setup(Backend::File), async |cluster| {
        let node = start_all(cluster, 1).await.remove(0);
        assert!(timed(node.stop()).await.1 < ms(100));
    });
}

/// A silent node must still confirm a change, and a plain node reports no more often than before.
#[test]
fn the_map_changes_nothing_about_who_is_live() {
    simulate(setup(Backend::Database), async |cluster| {
        let nodes = start_all(cluster, 2).await;
        nodes[1].incr("a").await.unwrap();
        nodes[1].pause();
        sleep(secs(6)).await;
        assert!(nodes[0].serves(MOVER));
        assert_fails(nodes[0].raise("a", 5000).await, "has not confirmed");
    });
    simulate(Setup::default(), async |cluster| {
        cluster.start(0).await;
        let before = cluster.coordinator.lock().puts;
        sleep(secs(60)).await;
        assert!(cluster.coordinator.lock().puts - before <= 7);
    });
}
