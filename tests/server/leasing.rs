//! A node whose store is slow, stuck or shared.

use std::thread;
use std::time::Duration;

use crate::database::{Database, named_store};
use crate::support::{Reply, Request, assert_distinct, assert_increasing, eventually};

/// How long a slow store keeps a lease waiting.
const DELAY: Duration = Duration::from_millis(50);

#[test]
fn a_burst_on_a_slow_store_waits_and_shares_leases() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = named_store().start();
    server.client().call("IDGEN.CREATE order STEP 10").ok();
    let mut database = Database::of(&server.idgen);
    database.execute(
        "CREATE TABLE leases (max_id);
         CREATE TRIGGER note AFTER UPDATE ON IdGen
         BEGIN INSERT INTO leases VALUES (new.max_id); END",
    );
    let mut clients: Vec<_> = (0..1000).map(|_| server.client()).collect();
    clients
        .iter_mut()
        .for_each(|client| assert_eq!(client.call("PING").text(), "PONG"));

    database.lock();
    clients
        .iter_mut()
        .for_each(|client| client.send("INCR order\r\n"));
    thread::sleep(DELAY);
    database.unlock();
    let mut ids: Vec<_> = clients
        .iter_mut()
        .map(|client| client.read().id())
        .collect();
    ids.sort();
    assert_eq!(ids, Vec::from_iter(1..=1000));
    // One step at a time would take 100.
    let leases = database.number("SELECT count(*) FROM leases");
    assert!((1..=12).contains(&leases), "{leases} leases");
}

#[test]
fn a_delayed_prefetch_keeps_the_order() {
    let server = named_store().start();
    let (mut client, mut database) = (server.client(), Database::of(&server.idgen));
    client.call("IDGEN.CREATE order STEP 10").ok();
    let mut ids = vec![client.call("INCR order").id()];
    for count in [20, 200, 2000] {
        database.lock();
        client.send("INCR order".encode().repeat(count));
        thread::sleep(DELAY);
        database.unlock();
        ids.extend((0..count).map(|_| client.read().id()));
    }
    assert_eq!(ids, Vec::from_iter(1..=2221));
}

#[test]
fn a_warm_tag_is_served_while_the_store_is_stuck() {
    let server = named_store().start();
    let (mut client, mut database) = (server.client(), Database::of(&server.idgen));
    client.ids("INCR order", 20_000);
    eventually("the lease has landed", || {
        client.call("IDGEN.INFO order").field("buffered").id() >= 20_000
    });

    database.lock();
    assert_eq!(
        client.ids("INCR order", 20_000),
        Vec::from_iter(20_001..=40_000)
    );
    // If each of these waited out its own deadline, the client would give up first.
    let cold = client.pipeline((0..1000).map(|number| format!("INCR cold:{number}")));
    cold.iter()
        .for_each(|reply| reply.fails("TRYAGAIN", "store"));
    assert_eq!(
        client.pipeline(["SET order 0 NX", "GET order"]),
        [Reply::Nil, Reply::bulk(40_000)]
    );

    database.unlock();
    eventually("service resumes", || !client.call("INCR cold:0").is_error());
    assert_eq!(
        database.number("SELECT step FROM IdGen WHERE tag = 'order'"),
        1000
    );
}

#[test]
fn a_quiet_tag_fetches_its_next_segment_after_a_tenth() {
    let server = named_store().start();
    let (mut client, mut database) = (server.client(), Database::of(&server.idgen));
    client.ids("INCR order", 99);
    // This commit comes after any lease that the 99 asked for.
    client.call("INCR other").id();
    let max_id = "SELECT max_id FROM IdGen WHERE tag = 'order'";
    assert_eq!(database.number(max_id), 1000);
    client.call("INCR order").id();
    eventually("the next segment is reserved", || {
        database.number(max_id) == 2000
    });
}

#[test]
fn two_processes_share_a_file() {
    let idgen = named_store();
    let [mut first, second] = [idgen.spawn(), idgen.spawn()];
    first.wait_until_listening();
    second.wait_until_listening();
    let (mut one, mut other) = (first.client(), second.client());
    assert_eq!(other.call("GET order"), Reply::Nil);
    one.call("IDGEN.CREATE order START 500 STEP 10").ok();
    assert_eq!(other.call("INCR order").id(), 500);

    let mut ids = vec![500];
    for _ in 0..20 {
        for client in [&mut one, &mut other] {
            ids.extend(client.ids("INCR order", 50));
            ids.extend(client.ids("IDGEN.SNOW", 50));
        }
    }
    one.call("SET order 1000000").ok();
    let above = [other.call("INCR order").id(), one.call("INCR order").id()];
    assert!(above.iter().all(|&id| id > 1_000_000), "{above:?}");
    first.restart();
    ids.extend(
        [
            &above[..],
            &first.client().ids("INCR order", 5000),
            &other.ids("INCR order", 5000),
        ]
        .concat(),
    );
    assert_distinct(&ids);

    other.call("IDGEN.CREATE invoice STRICT").ok();
    assert_increasing(
        &[&first, &second, &first, &second].map(|node| node.client().call("INCR invoice").id()),
    );
}

/// Without scripts, django-redis increments by `GET` and `SET`, and returns the sum.
#[test]
fn workers_that_read_add_and_set_never_get_the_same_number() {
    let idgen = named_store();
    let nodes = [idgen.start(), idgen.start()];
    for (tag, options) in [("buffered", ""), ("strict", " STRICT")] {
        let mut client = nodes[0].client();
        client.call(format!("IDGEN.CREATE {tag}{options}")).ok();
        let first = client.call(["INCR", tag]).id();
        let mut workers = [0, 1, 0, 1].map(|node| nodes[node].client());
        let mut numbers = Vec::new();
        for _ in 0..3 {
            // All read before any writes, which is the worst order.
            let sums = workers
                .each_mut()
                .map(|worker| worker.call(["GET", tag]).id() + 1);
            for (worker, sum) in workers.iter_mut().zip(sums) {
                worker.send(format!("SET {tag} {sum}\r\n"));
            }
            for (worker, sum) in workers.iter_mut().zip(sums) {
                let reply = worker.read();
                if reply.is_error() {
                    reply.fails("ERR", "twice");
                } else {
                    numbers.push(sum);
                }
            }
        }
        assert!(numbers.len() >= 3, "someone wins each round: {numbers:?}");
        numbers.push(first);
        numbers.extend(
            nodes
                .iter()
                .map(|node| node.client().call(["INCR", tag]).id()),
        );
        assert_distinct(&numbers);
    }
}
