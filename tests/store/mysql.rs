//! The traps of MySQL and MariaDB.

use std::time::{Duration, Instant};

use idgen::store::sql::{Hazard, SqlStore};
use idgen::store::{Coordinator, Store};

use crate::common::*;
use crate::network;
use crate::origin::{changed_facts, record_origin};
use crate::services::{Certificates, Database, SqlServer};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn settings_that_forget_commits_are_refused() {
    let options = [
        "innodb-flush-log-at-trx-commit=2",
        "log-bin=binlog",
        "server-id=1",
        "sync-binlog=0",
    ];
    let database = SqlServer::mysql(&options).database();
    database.sql(
        "CREATE TABLE IdGen (tag varchar(128) PRIMARY KEY, max_id bigint, step int) ENGINE=MyISAM",
    );
    let hazards = [
        (
            Hazard::InnodbFlushLog,
            "innodb_flush_log_at_trx_commit",
            "innodb-flush-log",
        ),
        (Hazard::SyncBinlog, "sync_binlog", "sync-binlog"),
        (
            Hazard::NonInnodb,
            "IdGen is not an InnoDB table",
            "non-innodb",
        ),
    ];
    let store = std::sync::Arc::new(network::assert_hazards(&database, &hazards).await);

    // MyISAM has no row locks, which leaves only the guard of the update to keep leases apart.
    lease(&store, &["a"], 1).await.unwrap();
    let held = Held::start(&store, "a", |tx| row(&mut tx.rows[0]).max_id += 10).await;
    assert_eq!(lease(&store, &["a"], 10).await.unwrap(), [11]);
    assert_eq!(
        held.finish().await.unwrap().rows[0]
            .as_ref()
            .unwrap()
            .max_id,
        21
    );
}

#[tokio::test]
async fn lax_server_defaults_change_nothing() {
    let server = SqlServer::mysql(&[
        "sql-mode=",
        "default-storage-engine=MyISAM",
        "completion-type=CHAIN",
    ]);
    let database = server.database();
    database.sql(
        "CREATE TABLE IdGen (tag varchar(4) PRIMARY KEY, max_id int unsigned, step int) \
         ENGINE=InnoDB",
    );
    server
        .sql("SET GLOBAL autocommit = 0, GLOBAL sql_select_limit = 1, GLOBAL sql_safe_updates = 1");
    let (store, witness) = (init(&database).await, init(&database).await);
    for end in [10, 20] {
        assert_eq!(lease(&store, &["a", "b"], 10).await.unwrap(), [end, end]);
        assert_eq!(max_id(&witness, "b").await, Some(end));
    }
    refused(lease(&store, &["a"], u32::MAX.into()).await, &["range"]);
    refused(lease(&store, &["abcde"], 1).await, &["too long"]);
    assert!(
        store
            .swap(
                &store.list("").await.unwrap().server.into(),
                "key",
                None,
                "value"
            )
            .await
            .unwrap()
    );
    assert_eq!(witness.list("").await.unwrap().entries.len(), 1);

    server.sql("SET GLOBAL read_only = 1");
    network::assert_read_only(&store).await;
    server.sql("SET GLOBAL read_only = 0");
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [21]);
}

#[tokio::test]
async fn old_character_sets_and_padding_lose_no_tag() {
    let database = Database::mysql();
    database.sql(
        "CREATE TABLE IdGen (tag varchar(128) COLLATE latin1_bin PRIMARY KEY, \
         max_id bigint unsigned, step int);
         INSERT INTO IdGen VALUES ('huge', 18446744073709551615, 1)",
    );
    let (store, order) = (init(&database).await, tags(&["örder"]));
    let written = store
        .transact(scope(&order), &mut |tx| row(&mut tx.rows[0]).raise(9))
        .await
        .unwrap();
    assert_eq!(store.read(&order).await.unwrap(), written.rows);
    assert_eq!(lease(&store, &["örder"], 1).await.unwrap(), [10]);
    refused(lease(&store, &["örder "], 1).await, &["collation"]);
    refused(lease(&store, &["😀"], 1).await, &[]);
    refused(lease(&store, &["huge"], 1).await, &["damaged"]);
}

#[tokio::test]
async fn a_restart_keeps_commits_and_changes_the_server() {
    network::a_restart_keeps_commits_and_changes_the_server(&SqlServer::mysql(&[]).database())
        .await;
}

#[tokio::test]
async fn tls_checks_the_server() {
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let files = [("cert", &ours.cert), ("key", &ours.key), ("ca", &ours.ca)];
    let [cert, key, ca] = files.map(|(kind, path)| format!("ssl-{kind}={path}"));
    let database = SqlServer::mysql(&[&cert, &key, &ca]).database();
    database.sql("CREATE USER holder@localhost REQUIRE X509; GRANT ALL ON *.* TO holder@localhost");
    let url = |ca| {
        format!(
            "{}?user=holder&ssl-mode=verify_identity&ssl-ca={ca}",
            database.url()
        )
    };
    unavailable(open(&url(&theirs.ca)).await, "certificate");
    refused(open(&url(&ours.ca)).await, &["Access denied"]);
    let store = SqlStore::init(&settings(&format!("{}&{cert}&{key}", url(&ours.ca))))
        .await
        .unwrap();
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [1]);
}

#[tokio::test]
async fn settings_that_can_tear_a_page_are_refused() {
    let options = ["innodb-doublewrite=0", "innodb-flush-method=nosync"];
    let hazards = [
        (
            Hazard::InnodbDoublewrite,
            "innodb_doublewrite",
            "innodb-doublewrite",
        ),
        (Hazard::InnodbFlushMethod, "nosync", "innodb-flush-method"),
    ];
    network::assert_hazards(&SqlServer::mysql(&options).database(), &hazards).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_setting_that_turns_unsafe_stops_leases_and_claims_until_it_is_put_right() {
    let server = SqlServer::mysql(&["log-bin=binlog", "server-id=1", "sync-binlog=1"]);
    let database = server.database();
    let mut semi_sync = "rpl_semi_sync_master_enabled";
    if !server.sql("SELECT version()")[0][0].contains("MariaDB") {
        server.sql("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'");
        semi_sync = "rpl_semi_sync_source_enabled";
    }
    let store = init(&database).await;
    let guard = store.list("").await.unwrap().server.into();
    let changes = [
        ("innodb_flush_log_at_trx_commit", 0, 1, "innodb-flush-log"),
        ("sync_binlog", 0, 1, "sync-binlog"),
        (semi_sync, 1, 0, "semi-sync"),
    ];
    for (leased, (variable, bad, good, hazard)) in (1..).zip(changes) {
        server.sql(&format!("SET GLOBAL {variable} = {bad}"));
        let remedy = format!("--allow-unsafe {hazard}");
        unavailable(lease(&store, &["a"], 1).await, &remedy);
        unavailable(store.swap(&guard, "claim", None, "1").await, &remedy);
        server.sql(&format!("SET GLOBAL {variable} = {good}"));
        assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [leased]);
    }

    let held = Held::start(&store, "a", |tx| row(&mut tx.rows[0]).max_id += 1).await;
    server.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 0");
    unavailable(held.finish().await, "innodb_flush_log_at_trx_commit");
    server.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 1");

    let timeout = semi_sync.replace("enabled", "timeout");
    server.sql(&format!(
        "SET GLOBAL {timeout} = 4294967295, GLOBAL {semi_sync} = 1"
    ));
    open(&database.url()).await.unwrap();
}

#[tokio::test]
async fn a_binary_log_of_statements_is_refused_at_the_start() {
    let server = SqlServer::mysql(&["log-bin=binlog", "server-id=1", "sync-binlog=1"]);
    let database = server.database();
    init(&database).await;
    server.sql("SET GLOBAL binlog_format = STATEMENT");
    refused(
        open(&database.url()).await,
        &["binlog_format=STATEMENT", "set binlog_format=ROW"],
    );
}

#[tokio::test]
async fn the_servers_name_outlasts_any_number_of_short_uuids() {
    let server = SqlServer::mysql(&["server-id=300"]);
    let database = server.database();
    // Version 0.1 names the server so, and compares that with its peers' reports.
    let by_uuid = || server.sql("SELECT CONCAT(@@hostname, ':', @@port, '/', UUID_SHORT() >> 24)");
    let name = by_uuid().remove(0).remove(0);
    init(&database).await;
    server.sql("SELECT BENCHMARK(1 << 24, UUID_SHORT())");
    assert_ne!(by_uuid(), [[name.as_str()]]);

    // The connections are spread over more than a second.
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(1200) {
        let store = open(&database.url()).await.unwrap();
        assert_eq!(store.list("").await.unwrap().server.0, name);
    }
}

#[tokio::test]
async fn rebuilding_the_tables_leaves_the_origin_alone() {
    let database = Database::mysql();
    let store = init(&database).await;
    record_origin(&store).await;
    for table in database.sql("SHOW TABLES") {
        database.sql(&format!("OPTIMIZE TABLE {}", table[0]));
    }
    assert!(changed_facts(&*init(&database).await).await.is_empty());
}
