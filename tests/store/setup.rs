//! Creating and opening a store, and the tables that users bring.

use futures_util::future::join_all;
use idgen::model::Options;
use idgen::store::sql::{Settings, SqlStore};
use idgen::store::{FORMAT_VERSION, Position, Scope, Store, Table};

use crate::common::*;
use crate::services::{Database, Engine};

pub async fn only_init_creates_a_store(database: &Database) {
    let command = format!("idgen init --store {}", database.url());
    assert!(refused(open(&database.url()).await, &[]).ends_with(&command));
    assert!(
        database
            .session()
            .try_sql("SELECT 1 FROM idgen_meta")
            .is_err()
    );
    database
        .sql("CREATE TABLE IdGen (tag varchar(128) PRIMARY KEY, max_id bigint NOT NULL, step int NOT NULL)");
    refused(
        open(&database.url()).await,
        &["not been initialised", &command],
    );
    init(database).await;
    database.sql("DROP TABLE idgen_node");
    refused(
        open(&database.url()).await,
        &["no table idgen_node", &command],
    );
}

pub async fn inits_can_race_and_repeat(database: &Database) {
    let stores = join_all((0..8).map(|_| init(database))).await;
    lease(&stores[0], &["a"], 5).await.unwrap();
    let whole = Scope {
        lock_meta: true,
        ..Scope::default()
    };
    stores[1]
        .transact(whole, &mut |tx| tx.meta.sealed = true)
        .await
        .unwrap();
    let again = init(database).await;
    assert_eq!(max_id(&again, "a").await, Some(5));
    assert!(look(&again, whole).await.unwrap().meta.sealed);
}

pub async fn a_newer_format_is_refused(database: &Database) {
    let running = init(database).await;
    database.sql(&format!(
        "UPDATE idgen_meta SET format = {}",
        FORMAT_VERSION + 1
    ));
    unavailable(lease(&running, &["a"], 1).await, "upgrade idgen");
    database.sql("DROP TABLE idgen_node");
    refused(open(&database.url()).await, &["newer", "upgrade idgen"]);
    refused(
        SqlStore::init(&settings(&database.url())).await,
        &["newer", "upgrade idgen"],
    );
    assert!(
        database
            .session()
            .try_sql("SELECT 1 FROM idgen_node")
            .is_err()
    );
}

/// Its name is in another letter case too, which makes it another table on most databases.
pub async fn a_users_table_works_as_it_is(database: &Database) {
    let name = if database.engine == Engine::Postgres {
        "\"IdGen\""
    } else {
        "idgen"
    };
    database.sql(&format!(
        "CREATE TABLE {name} (tag varchar(8) PRIMARY KEY, max_id int NOT NULL, step smallint NOT NULL);
         INSERT INTO {name} VALUES ('order', 500, 20)"
    ));
    let store = init(database).await;
    assert_eq!(
        lease(&store, &["new", "order"], 10).await.unwrap(),
        [10, 510]
    );
    assert_eq!(
        store.scan(&Position::Offset(1), 5).await.unwrap()[0]
            .1
            .as_ref()
            .unwrap()
            .options
            .step,
        20
    );
    // SQLite takes no notice of the size of a column.
    if database.engine != Engine::Sqlite {
        refused(
            lease(&store, &["new", "order"], i32::MAX as u64).await,
            &["range"],
        );
        refused(
            lease(&store, &["order", "too long a tag"], 1).await,
            &["too long"],
        );
    }
    let rows = database.sql(&format!("SELECT * FROM {name} ORDER BY tag"));
    assert_eq!(rows, [["new", "10", "1000"], ["order", "510", "20"]]);
}

pub async fn a_table_needs_its_columns_and_a_unique_key(database: &Database) {
    database.sql("CREATE TABLE IdGen (tag varchar(128), max_id bigint, UNIQUE (tag, max_id))");
    refused(
        SqlStore::init(&settings(&database.url())).await,
        &["needs the columns tag, max_id and step"],
    );
    database.sql("ALTER TABLE IdGen ADD step int; CREATE INDEX plain ON IdGen (tag)");
    refused(
        open(&database.url()).await,
        &["no unique key on tag", "primary key"],
    );
    database.sql(
        "CREATE UNIQUE INDEX only_one ON IdGen (tag); INSERT INTO IdGen VALUES ('null', NULL, 1)",
    );
    refused(
        lease(&open(&database.url()).await.unwrap(), &["null"], 1).await,
        &["\"null\"", "damaged"],
    );
}

pub async fn a_tag_that_the_collation_confuses_is_refused(database: &Database) {
    let text = match database.engine {
        Engine::Sqlite => "text COLLATE NOCASE",
        Engine::MySql => "varchar(128) COLLATE utf8mb4_general_ci",
        Engine::Postgres => {
            database.sql(
                "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
            );
            "text COLLATE loose"
        }
    };
    database.sql(&format!(
        "CREATE TABLE IdGen (tag {text} PRIMARY KEY, max_id bigint NOT NULL, step int NOT NULL)"
    ));
    let store = init(database).await;
    lease(&store, &["order"], 5).await.unwrap();
    refused(
        lease(&store, &["ORDER"], 1).await,
        &["collation", "\"order\"", "spelled differently"],
    );
    refused(lease(&store, &["ORDER", "order"], 1).await, &["collation"]);
    refused(lease(&store, &["NEW", "new"], 1).await, &["collation"]);
    assert_eq!(max_id(&store, "ORDER").await, None);
    assert_eq!(
        database.sql("SELECT tag, max_id FROM IdGen"),
        [["order", "5"]]
    );
}

pub async fn leaf_and_idgen_share_a_row(database: &Database) {
    let leaf = Settings {
        table: Table::Leaf,
        ..settings(&database.url())
    };
    refused(SqlStore::init(&leaf).await, &["no table leaf_alloc"]);
    let on_update = if database.engine == Engine::MySql {
        "ON UPDATE CURRENT_TIMESTAMP"
    } else {
        ""
    };
    database.sql(&format!(
        "CREATE TABLE leaf_alloc (biz_tag varchar(128) NOT NULL DEFAULT '', max_id bigint NOT NULL DEFAULT '1',
             step int NOT NULL, description varchar(256) DEFAULT NULL,
             update_time timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP {on_update}, PRIMARY KEY (biz_tag));
         INSERT INTO leaf_alloc (biz_tag, max_id, step, description) VALUES ('order', 1, 2000, 'ours'), ('zero', 0, 5, '')"
    ));
    refused(
        SqlStore::open(&leaf).await,
        &["idgen init --store", "--table leaf"],
    );
    let store = SqlStore::init(&leaf).await.unwrap();
    assert!(database.session().try_sql("SELECT 1 FROM IdGen").is_err());

    // Leaf takes 1 to 2000, idgen 2001 to 2010, and Leaf would go on from 2011.
    database.sql("UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = 'order'");
    assert_eq!(max_id(&store, "order").await, Some(2000));
    assert_eq!(
        lease(&store, &["new", "order", "zero"], 10).await.unwrap(),
        [10, 2010, 10]
    );
    assert_eq!(
        database.sql("SELECT biz_tag, max_id, step, description FROM leaf_alloc ORDER BY biz_tag"),
        [
            ["new", "11", "1000", "NULL"],
            ["order", "2011", "2000", "ours"],
            ["zero", "11", "5", ""]
        ]
    );
    assert_eq!(store.count().await.unwrap(), 3);
    refused(
        lease(&store, &["last"], Options::MAX_ID).await,
        &["overflow"],
    );
    assert_eq!(
        lease(&store, &["last"], Options::MAX_ID - 1).await.unwrap(),
        [Options::MAX_ID - 1]
    );
}
