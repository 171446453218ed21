//! The store or the coordinator is down.

use tokio::time::sleep;

use super::{assert_fails, hourly, timed};
use crate::rig::{Backend, CLEAR, Setup, Weather, ms, secs, simulate};

#[test]
fn warm_tags_and_layouts_outlast_ten_minutes_without_the_store() {
    // Outages that begin at different points of the usage window and of the ceiling's cycle.
    for warm_up in [605, 890, 1195] {
        simulate(Setup::default().step("order", 10), async |cluster| {
            let node = cluster.start(0).await;
            let serve = async |seconds: u64| {
                for _ in 0..seconds / 5 {
                    node.take("order", 20).await.unwrap();
                    node.snow("standard", 1).await.unwrap();
                    node.snow("js", 1).await.unwrap();
                    sleep(secs(5)).await;
                }
            };
            serve(warm_up).await;
            node.machine.set_weather(Weather::Blackhole);
            assert_eq!(timed(serve(600)).await.1, secs(600));
            sleep(secs(301)).await;
            assert_fails(node.snow("standard", 1).await, "cannot record a ceiling");
            node.machine.set_weather(CLEAR);
            sleep(secs(3)).await;
            serve(5).await;
        });
    }
}

#[test]
fn a_young_worker_id_outlasts_an_outage_as_long_as_it_was_held() {
    for held in [1, 4, 13, 40] {
        simulate(Setup::default(), async |cluster| {
            let node = cluster.start(0).await;
            sleep(secs(held)).await;
            node.machine.set_weather(Weather::Down);
            sleep(secs(held)).await;
            node.snow("standard", 1).await.unwrap();
        });
    }
}

#[test]
fn a_short_outage_only_delays_a_cold_tag_and_a_cold_layout() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(Weather::Down);
        let mend = async {
            sleep(ms(2500)).await;
            node.machine.set_weather(CLEAR);
        };
        let (id, snowflake, ()) = tokio::join!(node.incr("order"), node.snow("js", 1), mend);
        assert_eq!((id, snowflake.map(|ids| ids.len())), (Ok(1), Ok(1)));
    });
}

#[test]
fn a_request_fails_at_its_deadline_and_later_ones_at_once_until_the_store_is_back() {
    for weather in [Weather::Down, Weather::Blackhole] {
        simulate(Setup::default(), async |cluster| {
            let node = cluster.start(0).await;
            node.machine.set_weather(weather);
            for wait in [secs(3), secs(0)] {
                let (id, snowflake) =
                    tokio::join!(timed(node.incr("order")), timed(node.snow("js", 1)));
                assert_eq!([id.1, snowflake.1], [wait; 2]);
                assert_fails(id.0, "the connection broke");
                assert_fails(snowflake.0, "the connection broke");
            }
            node.machine.set_weather(CLEAR);
            sleep(secs(3)).await;
            assert_eq!(node.incr("order").await, Ok(1));
            node.snow("js", 1).await.unwrap();
        });
    }
}

#[test]
fn tags_need_no_etcd_and_snowflakes_need_no_store() {
    simulate(Setup::on(Backend::DatabaseAndEtcd), async |cluster| {
        let without_store = cluster.start(0).await;
        without_store.machine.store.set(Weather::Down);
        cluster.machine(1).coordinator.set(Weather::Down);
        let without_etcd = cluster.start(1).await;
        sleep(secs(10)).await;
        assert_eq!(without_etcd.incr("order").await, Ok(1));
        assert_fails(without_etcd.snow("standard", 1).await, "coordinator");
        without_store.snow("js", 1).await.unwrap();
    });
}

#[test]
fn an_idle_node_writes_only_its_report_and_few_ceilings() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        cluster.start(0).await.incr("order").await.unwrap();
        sleep(secs(60)).await;
        let writes = || {
            let store = cluster.store.lock();
            [store.commits, store.swaps, store.puts]
        };
        let before = writes();
        sleep(secs(60)).await;
        let [commits, swaps, puts] = [0, 1, 2].map(|kind| writes()[kind] - before[kind]);
        assert!(
            commits == 0 && swaps <= 2 && (5..=6).contains(&puts),
            "{commits}, {swaps}, {puts}"
        );
    });
}

#[test]
fn a_formatted_tag_outlasts_ten_minutes_without_the_store_across_a_rollover() {
    // The clock starts 15 seconds before an hour, so the second rollover is at 3615.
    for warm_up in [3020, 3300, 3600] {
        simulate(Setup::default(), async |cluster| {
            let node = cluster.start(0).await;
            node.change("invoice", hourly(10)).await.unwrap();
            let serve = async |seconds: u64| {
                let mut firsts = Vec::new();
                for _ in 0..seconds / 5 {
                    firsts.push(node.take("invoice", 20).await.unwrap()[0]);
                    sleep(secs(5)).await;
                }
                firsts
            };
            serve(warm_up).await;
            node.machine.store.set(Weather::Down);
            assert!(serve(600).await.contains(&1), "the next period begins at 1");
        });
    }
}
