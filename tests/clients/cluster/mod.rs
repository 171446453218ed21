//! The cluster port: real cluster clients here, and its replies in `commands`.

mod commands;
mod nodes;
mod programs;

use std::thread;
use std::time::{Duration, Instant};

use self::nodes::{Node, agreed_map};
use self::programs::Compiled;
use crate::support::cluster::{Backend, Deployment};

const NO_FAILURES: [&str; 0] = [];

/// One test, since starting the programs and waiting for the nodes is most of the cost.
#[test]
fn each_tags_ids_rise_for_every_client_while_nodes_come_and_go() {
    let compiling = thread::spawn(Compiled::new);
    let deployment = Deployment::start(Backend::Postgres);
    let mut nodes = Node::start_many(&deployment.idgen(), 3);
    let first_map = agreed_map(&nodes);
    let mut programs = compiling.join().unwrap().start(nodes[0].port.address());
    programs.wait_for_ids(3, "at the start");
    assert_eq!(programs.take_failures(), NO_FAILURES);
    for (tag, ids) in &programs.ids {
        assert_eq!(ids[..3], [1, 2, 3], "{tag}");
    }

    for index in 0..3 {
        nodes[index].server.restart();
        assert_eq!(agreed_map(&nodes), first_map);
        programs.wait_for_ids(1, "after a restart");
        let mut failures = programs.take_failures();
        // Each run of redis-cli knows only the first node's address.
        failures.retain(|line| !(index == 0 && line.starts_with("redis-cli")));
        assert_eq!(failures, NO_FAILURES);
    }

    nodes.extend(Node::start_many(&deployment.idgen(), 1));
    let map = agreed_map(&nodes);
    programs.wait_for_ids(2, "with a fourth node");
    assert_eq!(programs.take_failures(), NO_FAILURES);

    let before = programs.ids.clone();
    deployment.server.kill();
    // Longer than it takes to give up on a silent node.
    thread::sleep(Duration::from_secs(5));
    programs.wait_for_ids(1, "with the database down");
    assert!(nodes.iter().all(|node| node.map() == map));
    deployment.server.restart();
    for node in &nodes {
        node.server.wait_for_log("the store answers again");
    }
    programs.wait_for_ids(1, "with the database back");
    assert!(nodes.iter().all(|node| node.map() == map));
    assert_eq!(programs.take_failures(), NO_FAILURES);
    programs.assert_no_gap_since(&before);

    nodes.remove(1).server.kill();
    let killed = Instant::now();
    agreed_map(&nodes);
    let left_map = killed.elapsed();
    let took = programs.wait_for_ids(1, "after a dead node has left the map");
    println!("it left after {left_map:.1?}");
    for (client, took) in took {
        assert!(left_map + took < Duration::from_secs(10), "{client}");
    }
}
