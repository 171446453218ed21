//! Restores, settings and upkeep of MariaDB.

use testkit::services::{Database, SqlServer};
use testkit::{assert_has, assert_lacks};

use crate::common::*;

fn client(program: &str, database: &Database, input: &str) -> String {
    let port = format!("--port={}", database.server().port());
    let login = ["--no-defaults", "--host=127.0.0.1", "--user=root", &port];
    run(&[&[program], &login[..], &[&database.name]].concat(), input)
}

#[test]
fn a_dump_is_in_doubt_wherever_it_is_restored() {
    let (database, mut issued) = (Database::mysql(), Issued::default());
    let idgen = init(&database.url());
    issued.expect_no_doubt(&idgen).stop();
    let dump = client("mariadb-dump", &database, "");
    issued.expect_no_doubt(&idgen).stop();

    client("mariadb", &database, &dump);
    assert_has(idgen.refusal(), "in doubt");

    // Both servers have the default ID.
    let elsewhere = SqlServer::mysql(&[]).database();
    client("mariadb", &elsewhere, &dump);
    issued.expect_doubt(&on(&elsewhere.url()), "table idgen_origin");
}

#[test]
fn without_the_optional_table_only_another_server_id_is_noticed() {
    let database = Database::mysql();
    let idgen = init(&database.url());
    assert_lacks(idgen.run("check").success(), "a dump");
    database.sql("DROP TABLE idgen_origin");
    assert_has(idgen.run("check").success(), "a dump that is restored");

    let elsewhere = SqlServer::mysql(&["server-id=2"]).database();
    client(
        "mariadb",
        &elsewhere,
        &client("mariadb-dump", &database, ""),
    );
    assert_has(on(&elsewhere.url()).refusal(), "its primary changed");
}

#[test]
fn nothing_is_issued_while_the_server_does_not_flush_its_commits() {
    let (database, mut issued) = (SqlServer::mysql(&[]).database(), Issued::default());
    let (server, idgen) = (database.server(), init(&database.url()));
    let mut node = issued.expect_no_doubt(&idgen);
    let flush = |level| {
        server.sql(&format!(
            "SET GLOBAL innodb_flush_log_at_trx_commit = {level}"
        ))
    };
    flush(0);
    issued.expect_refusal(&node, "innodb_flush_log_at_trx_commit");
    flush(1);
    issued.draw(&node);

    flush(0);
    issued.ask(&node, STRICT);
    node.kill();
    server.restart();
    issued.expect_no_doubt(&idgen);
}

#[test]
fn crashes_and_upkeep_are_no_cause_for_doubt() {
    let (database, mut issued) = (SqlServer::mysql(&[]).database(), Issued::default());
    let (server, idgen) = (database.server(), init(&database.url()));
    let mut node = issued.expect_no_doubt(&idgen);
    server.restart();
    issued.draw(&node);

    // A running node would vouch for the store, and so hide a false alarm.
    node.kill();
    for table in database.sql("SHOW TABLES") {
        database.sql(&format!("OPTIMIZE TABLE {}", table[0]));
    }
    server.restart();
    let folder = server.sql("SELECT @@datadir").remove(0).remove(0);
    server.shut_down();
    // A container may change the mode or the owner of the files as it starts.
    run(&["chmod", "-R", "g+r", &folder], "");
    server.restart();
    server.sql("SET GLOBAL time_zone = '+05:00'");
    idgen.run("init").success();
    issued.expect_no_doubt(&idgen);
}
