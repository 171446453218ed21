//! One tag on several nodes.

use crate::rig::{Backend, Deployment, together};
use crate::support::services::Database;
use crate::support::{
    Idgen, Reply, Server, assert_distinct, assert_has, assert_increasing, eventually,
};
use crate::workers::worker;

on_backends!(changes_reach_every_buffer_or_name_the_silent_node);
on_backends!([postgres: Postgres, mariadb: MariaDb] an_existing_three_column_table_works_as_it_is);

/// One ID from each node in turn, twice round.
fn round_robin(nodes: &[Server], tag: &str) -> Vec<u64> {
    nodes
        .iter()
        .chain(nodes)
        .map(|node| node.client().call(["INCR", tag]).id())
        .collect()
}

fn changes_reach_every_buffer_or_name_the_silent_node(backend: Backend) {
    let deployment = Deployment::start(backend);
    let nodes: [_; 3] = deployment.nodes("auto_create = false");
    let mut client = nodes[0].client();

    // A node that has just found a tag unknown does not remember it so.
    nodes[1]
        .client()
        .call("INCR order")
        .fails("ERR", "unknown tag");
    client.call("IDGEN.CREATE order START 100 STEP 10000").ok();
    assert_eq!(nodes[1].client().call("INCR order").int(), 100);
    let buffered = round_robin(&nodes, "order");
    assert!(
        !buffered.is_sorted(),
        "each node should have a buffer of its own: {buffered:?}"
    );

    // The first floor falls inside a buffer, and the second above them all.
    for floor in [buffered.iter().max().unwrap() + 50, 5_000_000] {
        client.call(format!("IDGEN.RAISE order {floor}")).ok();
        let ids = round_robin(&nodes, "order");
        assert!(ids.iter().all(|&id| id > floor), "{ids:?} after {floor}");
        assert_distinct(&ids);
    }

    client.call("IDGEN.ALTER order STRICT").ok();
    assert_increasing(&round_robin(&nodes, "order"));
    client.call("IDGEN.ALTER order BUFFERED STEP 777").ok();
    let buffered = round_robin(&nodes, "order");
    assert!(!buffered.is_sorted(), "{buffered:?}");
    assert_eq!(
        nodes[2]
            .client()
            .call("IDGEN.INFO order")
            .field("base_step")
            .int(),
        777
    );

    client.call("IDGEN.CREATE capped").ok();
    assert_eq!(round_robin(&nodes, "capped")[0], 1);
    nodes[1].client().call("IDGEN.ALTER capped MAX 500").ok();
    assert_eq!(client.call("INCR capped").int(), 3);
    nodes[1..]
        .iter()
        .for_each(|node| node.client().call("INCR capped").fails("ERR", "MAX of 500"));

    nodes[2].pause();
    for reply in together(
        ["SET order 9000000", "IDGEN.ALTER capped MAX 600"],
        |change| nodes[0].client().call(change),
    ) {
        reply.fails("TRYAGAIN", "the change is stored");
        assert_has(&reply, &nodes[2].address().to_string());
    }
    assert!(nodes[1].client().call("INCR order").int() > 9_000_000);
    nodes[2].resume();
    eventually("the node catches up unasked", || {
        nodes[2].client().call("INCR order").int() > 9_000_000
    });
}

#[test]
fn tags_take_their_options_from_the_first_rule_that_matches() {
    let deployment = Deployment::start(Backend::Postgres);
    let nodes: [_; 2] = deployment.nodes(
        "[[tags]]\nmatch = 'invoice:draft'\nauto_create = false\n\
         [[tags]]\nmatch = 'invoice:*'\nstrict = true\nstart = 100\n\
         [[tags]]\nmatch = 'seat:?'\nstep = 1\nmax = 4",
    );
    assert_eq!(round_robin(&nodes, "invoice:2027"), [100, 101, 102, 103]);
    nodes[0]
        .client()
        .call("INCR invoice:draft")
        .fails("ERR", "unknown tag");
    assert_distinct(&round_robin(&nodes, "seat:a"));
    nodes
        .iter()
        .for_each(|node| node.client().call("INCR seat:a").fails("ERR", "MAX of 4"));
    assert_eq!(round_robin(&nodes, "other"), [1, 1001, 2, 1002]);

    // The options are the store's now, so a node without the rules follows them too.
    assert_eq!(
        deployment
            .idgen()
            .start()
            .client()
            .ids("INCR invoice:2027", 2),
        [104, 105]
    );
    assert_eq!(nodes[0].client().call("INCR invoice:2027").int(), 106);
}

#[test]
fn sites_that_share_nothing_never_collide() {
    let databases = [Database::postgres(), Database::mysql(), Database::sqlite()];
    let ids = together(databases.iter().zip(0..), |(database, index)| {
        let idgen = Idgen::new()
            .flag("--store", database.url())
            .flag("--site", format!("{index}/3"));
        idgen.run("init").success();
        let nodes = together(0..2, |_| idgen.start());
        let mut client = nodes[0].client();
        client.call("INCRBY order 2").fails("ERR", "IDGEN.SEG");
        client
            .call("IDGEN.CREATE hidden SCRAMBLE 9")
            .fails("ERR", "sites");
        client.call("IDGEN.CREATE started START 100").ok();
        assert_eq!(
            client.call("INCR started").id(),
            [102, 100, 101][index as usize]
        );

        let take = |node: &Server| node.client().call("IDGEN.SEG order 2500").ids();
        let mut ids: Vec<_> = nodes.iter().flat_map(take).collect();
        client.call("IDGEN.RAISE order 1000000").ok();
        ids.extend(
            nodes
                .iter()
                .flat_map(take)
                .inspect(|&id| assert!(id > 1_000_000)),
        );
        let workers = nodes
            .iter()
            .flat_map(|node| ["standard", "js"].map(|layout| worker(node, layout)));
        assert!(
            ids.iter()
                .copied()
                .chain(workers)
                .all(|number| number % 3 == index)
        );
        ids
    });
    assert_distinct(&ids.concat());
}

fn an_existing_three_column_table_works_as_it_is(backend: Backend) {
    let deployment = Deployment::empty(backend);
    let session = deployment.session();
    session.sql(
        "CREATE TABLE IdGen (tag varchar(128) PRIMARY KEY, max_id bigint NOT NULL, \
         step int NOT NULL); \
         INSERT INTO IdGen VALUES ('order', 5000, 200)",
    );
    deployment.idgen().run("init").success();
    let mut nodes: [_; 2] = deployment.nodes("");
    assert_eq!(nodes[0].client().call("GET order"), Reply::bulk(5000));
    assert_eq!(round_robin(&nodes, "order"), [5001, 5201, 5002, 5202]);

    // The table's owner goes on adding rows, and leasing from them.
    session.sql(
        "INSERT INTO IdGen VALUES ('user', 70, 10); \
         UPDATE IdGen SET max_id = 9000 WHERE tag = 'order'",
    );
    assert_eq!(nodes[1].client().call("INCR user").int(), 71);
    let ids = together(&nodes, |node| node.client().ids("INCR order", 5000)).concat();
    assert_distinct(&ids);
    assert!(!ids.iter().any(|id| (5401..=9000).contains(id)));

    nodes[0].client().call("IDGEN.CREATE invoice STRICT").ok();
    assert_eq!(round_robin(&nodes, "invoice"), [1, 2, 3, 4]);
    match backend {
        // Its default collation takes the two for one.
        Backend::MariaDb => nodes[0]
            .client()
            .call("INCR ORDER")
            .fails("ERR", "collation"),
        _ => assert_eq!(nodes[0].client().call("INCR ORDER").int(), 1),
    }

    nodes.iter_mut().for_each(Server::stop);
    let row = session
        .sql("SELECT * FROM IdGen WHERE tag = 'order'")
        .remove(0);
    assert_eq!((row.len(), &*row[2]), (3, "200"));
    assert!(row[1].parse::<u64>().unwrap() >= *ids.iter().max().unwrap());
}
