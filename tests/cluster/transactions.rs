//! Scripts and `WATCH` on several nodes at once.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use testkit::{Client, Reply, assert_distinct, assert_increasing, eventually};

use crate::rig::{Backend, Deployment, together};

on_backends! {
    [postgres: Postgres, mariadb: MariaDb]
    every_way_of_counting_mixes_without_a_duplicate
    redissons_blocks_neither_overlap_nor_leave_a_gap
    of_two_scripts_that_each_need_the_others_key_absent_one_wins
    a_locked_or_damaged_row_stops_only_the_scripts_that_use_it
}

const INCR: &str = "return redis.call('incr', KEYS[1])";

/// One way to take a number from the tag `order`, which may lose a race.
type Way = fn(&mut Client) -> Option<u64>;

fn next_by_get(client: &mut Client) -> u64 {
    match client.call("GET order") {
        Reply::Nil => 1,
        value => value.id() + 1,
    }
}

fn every_way_of_counting_mixes_without_a_duplicate(backend: Backend) {
    let deployment = Deployment::start(backend);
    let nodes = deployment.nodes::<2>("");
    let ways: [Way; 5] = [
        |client| Some(client.call("INCR order").id()),
        |client| Some(client.call(["EVAL", INCR, "1", "order"]).id()),
        |client| {
            let script = "local id = redis.call('get', KEYS[1]) + 1
                redis.call('set', KEYS[1], id) return id";
            Some(client.call(["EVAL", script, "1", "order"]).id())
        },
        |client| {
            let id = next_by_get(client);
            (!client.call(format!("SET order {id}")).is_error()).then_some(id)
        },
        |client| {
            client.call("WATCH order").ok();
            let id = next_by_get(client);
            let replies = client.pipeline(["MULTI", &format!("SET order {id}"), "EXEC"]);
            assert!(!replies[2].is_error(), "{}", replies[2]);
            (replies[2] != Reply::Nil).then_some(id)
        },
    ];
    // Both nodes hold a buffer when the first transaction comes.
    let mut ids = Vec::from_iter(
        nodes
            .iter()
            .map(|node| node.client().call("INCR order").id()),
    );
    let workers: Vec<_> = nodes
        .iter()
        .flat_map(|node| ways.map(|way| (node, way)))
        .collect();
    let end = Instant::now() + Duration::from_secs(3);
    let taken = together(&workers, |(node, way)| {
        let mut client = node.client();
        let mut ids = Vec::from_iter(way(&mut client));
        while Instant::now() < end {
            ids.extend(way(&mut client));
        }
        ids
    });
    ids.extend(taken.concat());

    let in_turn = workers
        .iter()
        .map(|(node, way)| way(&mut node.client()).unwrap());
    let in_turn: Vec<_> = in_turn.collect();
    assert_increasing(&in_turn);
    assert_distinct(&[ids, in_turn].concat());
}

fn redissons_blocks_neither_overlap_nor_leave_a_gap(backend: Backend) {
    let deployment = Deployment::start(backend);
    let nodes = deployment.nodes::<2>("");
    let take_block = "local size = redis.call('get', KEYS[2])
        if not size then size = 5000 redis.call('set', KEYS[2], size) end
        local first = redis.call('get', KEYS[1])
        if not first then first = redis.call('incr', KEYS[1]) end
        redis.call('incrby', KEYS[1], size)
        return {first, size}";
    let blocks = together(&nodes, |node| {
        let request = ["EVAL", take_block, "2", "ids", "{ids}:allocation"];
        let mut client = node.client();
        let mut blocks: Vec<_> = (0..20).map(|_| client.call(request)).collect();
        blocks.extend(client.pipeline([request; 80]));
        blocks.iter().map(Reply::ids).collect::<Vec<_>>()
    });
    let mut blocks = blocks.concat();
    blocks.sort();
    let expected: Vec<_> = (0..200).map(|block| [1 + 5000 * block, 5000]).collect();
    assert_eq!(blocks, expected);
}

/// A row that does not exist cannot be locked.
fn of_two_scripts_that_each_need_the_others_key_absent_one_wins(backend: Backend) {
    let deployment = Deployment::start(backend);
    let [a, b] = deployment.nodes("");
    let claim = "if redis.call('exists', KEYS[2]) == 1 then return 0 end
        return redis.call('incr', KEYS[1])";
    let start = Barrier::new(2);
    let wins = together(&[(a, "a", "b"), (b, "b", "a")], |(node, own, other)| {
        let mut client = node.client();
        let race = |round| {
            let keys = [own, other].map(|key| format!("{key}{round}"));
            start.wait();
            client.call(["EVAL", claim, "2", &keys[0], &keys[1]])
        };
        (0..100).map(race).collect::<Vec<_>>()
    });
    for (a, b) in wins[0].iter().zip(&wins[1]) {
        assert_eq!(a.int() + b.int(), 1);
    }
}

fn a_locked_or_damaged_row_stops_only_the_scripts_that_use_it(backend: Backend) {
    let deployment = Deployment::start(backend);
    let [node] = deployment.nodes("");
    let mut client = node.client();
    client.call("MSET damaged 1 locked 1 sound 0").ok();
    let on = |tags: [&'static str; 3]| tags.map(|tag| ["EVAL", INCR, "1", tag]);
    let other = deployment.session();

    other.sql("UPDATE IdGen SET max_id = -1 WHERE tag = 'damaged'");
    let replies = client.pipeline(on(["sound", "damaged", "sound"]));
    assert_eq!([replies[0].id(), replies[2].id()], [1, 2]);
    replies[1].fails("ERR", "damaged");

    other.sql("BEGIN; UPDATE IdGen SET max_id = 500 WHERE tag = 'locked'");
    let replies = client.pipeline(on(["sound", "locked", "sound"]));
    assert_eq!([replies[0].id(), replies[2].id()], [3, 4]);
    replies[1].fails("LOADING", "\"locked\" locked");
    other.sql("COMMIT");
    eventually("the tag is served", || {
        client.call(["EVAL", INCR, "1", "locked"]) == Reply::Int(501)
    });
}
