//! The origin that every transaction reads, and what changes it on a database server.

use idgen::store::sql::SqlStore;
use idgen::store::{Scope, Store, TxState};

use crate::common::*;
use crate::services::Database;

pub async fn record_origin(store: &SqlStore) {
    let scope = Scope {
        lock_meta: true,
        ..Scope::default()
    };
    let mut record = |tx: &mut TxState| tx.meta.trust.origin = Some(tx.origin.clone());
    store.transact(scope, &mut record).await.unwrap();
}

/// Those that differ from the recorded origin.
pub async fn changed_facts(store: &SqlStore) -> Vec<String> {
    let tx = look(store, Scope::default()).await.unwrap();
    let recorded = tx.meta.trust.origin.unwrap();
    let changed = recorded.changed_facts(&tx.origin);
    changed.into_iter().map(Into::into).collect()
}

pub async fn every_process_reads_the_same_origin(database: &Database) {
    let store = init(database).await;
    let origin = look(&store, Scope::default()).await.unwrap().origin;
    assert_ne!(origin, Default::default());
    lease(&store, &["a"], 1).await.unwrap();
    let other = open(&database.url()).await.unwrap();
    assert_eq!(look(&other, Scope::default()).await.unwrap().origin, origin);
    assert!(
        other
            .blind_spots()
            .await
            .unwrap()
            .concat()
            .contains("snapshot")
    );
}

#[cfg(feature = "services")]
mod postgres {
    use idgen::store::Origin;

    use super::*;
    use crate::services::{SqlServer, wait_until};

    #[tokio::test]
    async fn a_promotion_changes_only_the_primary() {
        let primary = SqlServer::postgres(&[]);
        let database = primary.database();
        record_origin(&*init(&database).await).await;
        let standby = primary.standby(primary.port());
        standby.promote();
        let store = open(&database.url_via(standby.port())).await.unwrap();
        assert_eq!(changed_facts(&store).await, [Origin::PRIMARY]);
    }

    #[tokio::test]
    async fn a_table_made_anew_is_noticed_through_pgbouncer() {
        let database = Database::pgbouncer();
        let store = init(&database).await;
        record_origin(&store).await;
        database.sql("VACUUM FULL");
        assert!(changed_facts(&store).await.is_empty());
        for table in ["IdGen", "idgen_meta"] {
            database.sql(&format!(
                "CREATE TABLE copy (LIKE {table} INCLUDING ALL); INSERT INTO copy TABLE {table};
                 DROP TABLE {table}; ALTER TABLE copy RENAME TO {table}"
            ));
            assert_eq!(changed_facts(&store).await, [format!("table {table}")]);
            record_origin(&store).await;
        }
    }

    #[tokio::test]
    async fn a_database_made_from_a_template_is_another() {
        let database = Database::postgres();
        record_origin(&*init(&database).await).await;
        let name = &database.name;
        let server = database.server();
        server.sql(&format!("CREATE DATABASE {name}_copy TEMPLATE {name}"));
        let copy = open(&server.url(&format!("{name}_copy"))).await.unwrap();
        assert_eq!(changed_facts(&copy).await, ["database"]);
    }

    #[tokio::test]
    async fn a_fact_that_the_role_may_not_read_is_left_out() {
        let database = Database::postgres();
        record_origin(&*init(&database).await).await;
        let user = format!("{}_plain", database.name);
        database.sql(&format!(
            "CREATE USER {user} PASSWORD 'secret';
             GRANT ALL ON ALL TABLES IN SCHEMA public TO {user}"
        ));
        let url = database
            .url()
            .replace("postgres@", &format!("{user}:secret@"));
        let store = open(&url).await.unwrap();
        assert_eq!(store.blind_spots().await.unwrap().len(), 1);

        database.sql(
            "REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn, pg_control_system FROM PUBLIC;
             REVOKE SELECT ON pg_database FROM PUBLIC",
        );
        assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [1]);
        assert!(changed_facts(&store).await.is_empty());
        let blind_spots = store.blind_spots().await.unwrap();
        assert_eq!(blind_spots.len(), 4);
        assert!(blind_spots[0].contains("promoted"), "{blind_spots:?}");
    }

    #[tokio::test]
    async fn a_setting_that_turns_unsafe_stops_leases_until_it_is_put_right() {
        let database = SqlServer::postgres(&[]).database();
        let store = init(&database).await;
        let set = |name: &str, value: &str| {
            database.sql(&format!("ALTER SYSTEM SET {name} = {value}"));
            database.sql("SELECT pg_reload_conf()");
            wait_until("the setting is in force", || {
                database.sql(&format!("SHOW {name}")) == [[value]]
            });
        };
        for (leased, name) in [(1, "fsync"), (2, "full_page_writes")] {
            set(name, "off");
            unavailable(lease(&store, &["a"], 1).await, &format!("{name}=off"));
            set(name, "on");
            assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [leased]);
        }
    }
}
