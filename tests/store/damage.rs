//! Stores that have lost a table, and stores that never had all of theirs.

use idgen::store::sql::SqlStore;
use idgen::store::{Coordinator, Store};
use testkit::{Idgen, assert_has};

use crate::common::*;
use crate::coordinator::MINUTE;
use crate::services::Database;

const OWN_TABLES: [&str; 4] = ["idgen_meta", "idgen_entry", "idgen_node", "idgen_tag"];

pub async fn a_lost_table_is_not_made_anew(database: &Database) {
    let store = init(database).await;
    let mut raise = |tx: &mut idgen::store::TxState| row(&mut tx.rows[0]).raise(5);
    store
        .transact(scope(&tags(&["a"])), &mut raise)
        .await
        .unwrap();
    store.put("report", "value", MINUTE).await.unwrap();
    drop(store);
    let settings = settings(&database.url());
    for table in ["IdGen", "idgen_tag", "idgen_entry", "idgen_meta"] {
        database.sql(&format!("ALTER TABLE {table} RENAME TO kept"));
        let words = ["damaged", table, "backup", "idgen raise"];
        refused(SqlStore::open(&settings).await, &words);
        refused(SqlStore::init(&settings).await, &words);
        database.sql(&format!("ALTER TABLE kept RENAME TO {table}"));
    }
    assert_eq!(max_id(&*init(database).await, "a").await, Some(5));
    database.sql("DELETE FROM idgen_meta");
    refused(SqlStore::init(&settings).await, &["damaged", "idgen_meta"]);
}

/// MySQL commits each table by itself, so an `init` may stop after any of them.
pub async fn an_interrupted_init_can_be_finished(database: &Database) {
    lease(&*init(database).await, &["users_own"], 7)
        .await
        .unwrap();
    for unmade in 0..=OWN_TABLES.len() {
        database.sql("DELETE FROM idgen_meta; DELETE FROM idgen_entry");
        for table in &OWN_TABLES[..unmade] {
            database.sql(&format!("DROP TABLE {table}"));
        }
        refused(open(&database.url()).await, &["idgen init --store"]);
        assert_eq!(max_id(&*init(database).await, "users_own").await, Some(7));
    }
}

#[test]
fn the_remedy_for_a_lost_table_works_without_a_backup() {
    let database = Database::sqlite();
    let idgen = Idgen::new().flag("--store", database.url());
    let mut server = idgen.clone().flags("--init").start();
    assert_eq!(server.client().call("INCRBY order 500").id(), 500);
    server.stop();

    database.sql("DROP TABLE IdGen");
    let refusals = [
        idgen.refusal(),
        idgen.clone().flags("--init").refusal(),
        idgen.run("init").refusal(),
    ];
    for refusal in refusals {
        assert_has(
            refusal,
            "drop the tables whose names begin with idgen_ (all but idgen_key), run `idgen init`",
        );
    }
    for table in OWN_TABLES {
        database.sql(&format!("DROP TABLE {table}"));
    }
    idgen.run("init").success();
    idgen.run("raise --ids 1000 --time 1s").success();
    assert_eq!(idgen.start().client().call("INCR order").id(), 1001);
}
