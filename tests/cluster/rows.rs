//! One row that another program keeps locked, or has damaged, among sound ones.

use testkit::{Client, assert_distinct, assert_has, assert_lacks, eventually};

use crate::rig::{Backend, Deployment, together};

on_backends! {
    [postgres: Postgres, mariadb: MariaDb]
    a_locked_row_stops_only_its_own_tag
    a_damaged_row_stops_only_its_own_tag
    a_repair_waits_for_a_locked_row_only_if_it_has_lost_a_bound
}

/// Draws until the node serves the tag again.
fn next_id(client: &mut Client, tag: &str) -> u64 {
    let mut id = 0;
    eventually("the tag is served", || {
        let reply = client.call(format!("INCR {tag}"));
        if !reply.is_error() {
            id = reply.id();
        }
        id > 0
    });
    id
}

fn a_locked_row_stops_only_its_own_tag(backend: Backend) {
    let deployment = Deployment::start(backend);
    let nodes = deployment.nodes::<2>("");
    let mut client = nodes[0].client();
    for tag in ["busy", "locked", "too"] {
        client.call(format!("IDGEN.CREATE {tag} STRICT")).ok();
    }
    let other = deployment.session();
    other.sql("BEGIN; UPDATE IdGen SET max_id = 500 WHERE tag = 'locked'");
    other.sql("UPDATE IdGen SET max_id = 500 WHERE tag = 'too'");

    let replies = client.pipeline(["INCR busy", "INCR locked", "INCR new"]);
    assert_eq!([replies[0].id(), replies[2].id()], [1, 1]);
    replies[1].fails("TRYAGAIN", "keeps the row of the tag \"locked\" locked");
    client
        .call("SET too 900")
        .fails("TRYAGAIN", "\"too\" locked");

    // Both nodes contend for one strict tag, while one of them is still asked for the locked tag.
    let ids = together(&nodes, |node| {
        let mut client = node.client();
        let draw = |_| {
            if node.port() == nodes[0].port() {
                client.call("INCR locked").fails("TRYAGAIN", "locked");
            }
            client.call("INCR busy").id()
        };
        (0..100).map(draw).collect::<Vec<_>>()
    });
    assert_distinct(&ids.concat());
    assert_lacks(nodes[0].log(), "is failing");

    other.sql("COMMIT");
    assert_eq!(next_id(&mut client, "locked"), 501);
}

fn a_damaged_row_stops_only_its_own_tag(backend: Backend) {
    let deployment = Deployment::start(backend);
    let [node] = deployment.nodes("");
    let mut client = node.client();
    for tag in ["bad", "good"] {
        client.call(format!("IDGEN.CREATE {tag} STRICT")).ok();
        assert_eq!(client.call(format!("INCRBY {tag} 100")).id(), 100);
    }
    deployment
        .session()
        .sql("UPDATE IdGen SET step = 0 WHERE tag = 'bad'");
    client.call("INCR bad").fails("ERR", "damaged");
    assert_eq!(client.call("KEYS *").texts(), ["bad", "good"]);

    // The database comes back without the node's latest commits.
    node.pause();
    deployment.server.restart();
    deployment
        .session()
        .sql("UPDATE IdGen SET max_id = 7; UPDATE idgen_node SET commits = commits - 1");
    node.resume();
    assert_eq!(next_id(&mut client, "good"), 101);
    assert_eq!(deployment.max_id("bad"), 100);
    client.call("SET good 500").ok();

    let export = deployment.idgen().run("export --gap 1000");
    assert_has(&export.stdout, "good");
    assert_has(&export.stderr, "the row of the tag \"bad\" is damaged");
    assert_eq!(export.code, Some(1));

    deployment
        .session()
        .sql("UPDATE IdGen SET step = 1 WHERE tag = 'bad'");
    assert_eq!(client.call("INCR bad").id(), 101);
}

fn a_repair_waits_for_a_locked_row_only_if_it_has_lost_a_bound(backend: Backend) {
    let deployment = Deployment::start(backend);
    let [node] = deployment.nodes("");
    let mut client = node.client();
    for tag in ["locked", "free"] {
        client.call(format!("IDGEN.CREATE {tag} STRICT")).ok();
        assert_eq!(client.call(format!("INCRBY {tag} 100")).id(), 100);
    }
    let other = deployment.session();
    let lose_a_commit_and_lock = |max_id: u64| {
        other.sql(&format!(
            "UPDATE IdGen SET max_id = {max_id} WHERE tag = 'locked'"
        ));
        other.sql("BEGIN; SELECT 1 FROM IdGen WHERE tag = 'locked' FOR UPDATE");
        deployment
            .session()
            .sql("UPDATE idgen_node SET commits = commits - 1");
    };

    lose_a_commit_and_lock(100);
    assert_eq!(next_id(&mut client, "free"), 101);
    other.sql("COMMIT");

    lose_a_commit_and_lock(7);
    eventually("the repair fails", || {
        client
            .call("INCR free")
            .error()
            .contains("\"locked\" locked")
    });
    other.sql("COMMIT");
    assert_eq!(next_id(&mut client, "free"), 102);
    assert_eq!(deployment.max_id("locked"), 100);
}
