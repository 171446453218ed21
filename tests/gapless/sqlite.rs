//! Three nodes and retrying callers, while nodes and databases fail.

use testkit::services::Database;
use testkit::{Server, assert_has, eventually};

use crate::callers::Callers;
use crate::common::{INVOICE, ask, init};

#[test]
fn on_sqlite_no_crash_or_timeout_leaves_a_gap() {
    let database = Database::sqlite();
    let idgen = init(&database);
    let mut nodes = [(); 3].map(|()| idgen.start());
    nodes[0].client().call(INVOICE).ok();
    let callers = Callers::start(nodes.iter().map(Server::address).collect());
    for node in [0, 1, 2, 0, 1, 2] {
        nodes[node].kill();
        callers.advance();
        nodes[node].start_again();
    }

    let intruder = database.session();
    eventually("the file is locked", || {
        intruder.try_sql("BEGIN IMMEDIATE").is_ok()
    });
    nodes[0].wait_for_log("the store is failing");
    intruder.sql("ROLLBACK");
    callers.advance();

    // The database is in the nodes, so this restarts it after a crash.
    nodes.iter_mut().for_each(Server::kill);
    nodes.iter_mut().for_each(Server::start_again);
    callers.verify(&database.session());
}

#[test]
fn init_does_not_make_a_lost_table_of_keys_anew() {
    let database = Database::sqlite();
    let idgen = init(&database);
    let mut node = idgen.start();
    node.client().call(INVOICE).ok();
    assert_has(ask(&mut node.client(), "invoice", "a"), "-00001");
    node.stop();

    database.sql("DROP TABLE idgen_key");
    let refusal = idgen.run("init").refusal();
    assert_has(&refusal, "would give old keys new numbers");
    database.sql(refusal.split_once("run: ").unwrap().1);
    assert_has(ask(&mut idgen.start().client(), "invoice", "b"), "-00002");
}
