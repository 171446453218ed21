//! The traps of PostgreSQL.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use idgen::store::Scope;
use idgen::store::sql::{Hazard, SqlStore};

use crate::common::*;
use crate::network;
use crate::services::{Certificates, Database, Proxy, SqlServer, wait_until};

#[tokio::test]
async fn settings_that_forget_commits_are_refused() {
    let database = SqlServer::postgres(&["fsync=off", "full_page_writes=off"]).database();
    database.sql("CREATE UNLOGGED TABLE IdGen (tag text PRIMARY KEY, max_id bigint, step int)");
    let hazards = [
        (Hazard::FsyncOff, "fsync=off", "fsync-off"),
        (
            Hazard::FullPageWritesOff,
            "full_page_writes=off",
            "full-page-writes-off",
        ),
        (Hazard::UnloggedTable, "idgen is unlogged", "unlogged-table"),
    ];
    network::assert_hazards(&database, &hazards).await;
}

#[tokio::test]
async fn synchronous_commit_is_raised_and_never_lowered() {
    let database = Database::postgres();
    init(&database).await;
    database.sql("ALTER TABLE IdGen ADD level text DEFAULT current_setting('synchronous_commit')");
    for (given, used) in [
        ("off", "on"),
        ("local", "on"),
        ("remote_apply", "remote_apply"),
    ] {
        database.sql(&format!(
            "ALTER DATABASE {} SET synchronous_commit = {given}",
            database.name
        ));
        lease(&open(&database.url()).await.unwrap(), &[given], 1)
            .await
            .unwrap();
        assert_eq!(
            database.sql(&format!("SELECT level FROM IdGen WHERE tag = '{given}'")),
            [[used]]
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cancelled_wait_for_a_standby_is_no_commit() {
    let database = SqlServer::postgres(&["client_min_messages=error"]).database();
    lease(&*init(&database).await, &["a"], 1).await.unwrap();
    database.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
    database.server().restart();
    let store = open(&database.url()).await.unwrap();

    // Commits now wait for ever, so this shows that a transaction without changes makes none.
    look(
        &store,
        Scope {
            lock_meta: true,
            ..scope(&tags(&["a"]))
        },
    )
    .await
    .unwrap();

    let waiting = tokio::spawn(async move { lease(&store, &["a"], 1).await });
    let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    wait_until("the commit waits", || !database.sql(cancel).is_empty());
    unavailable(waiting.await.unwrap(), "may not be replicated");
}

#[tokio::test]
async fn a_restart_keeps_commits_and_changes_the_server() {
    network::a_restart_keeps_commits_and_changes_the_server(&SqlServer::postgres(&[]).database())
        .await;
}

#[tokio::test]
async fn a_failover_is_followed_to_the_new_primary() {
    let primary = SqlServer::postgres(&[]);
    let (database, name) = (primary.database(), Proxy::to(primary.port()));
    init(&database).await;
    let store = open(&database.url_via(name.port())).await.unwrap();
    lease(&store, &["a"], 5).await.unwrap();
    let before = look(&store, Scope::default()).await.unwrap().server;
    let standby = primary.standby(primary.port());
    unavailable(open(&database.url_via(standby.port())).await, "read-only");

    primary.sql("ALTER SYSTEM SET default_transaction_read_only = on");
    primary.sql("SELECT pg_reload_conf()");
    wait_until("the primary is read-only", || {
        primary.sql("SHOW transaction_read_only") == [["on"]]
    });
    network::assert_read_only(&store).await;
    standby.promote();
    name.retarget(standby.port());
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [6]);
    assert_ne!(look(&store, Scope::default()).await.unwrap().server, before);
}

#[tokio::test]
async fn statements_are_kept_prepared_only_on_request() {
    let database = Database::postgres();
    init(&database).await;
    database.sql(
        "CREATE FUNCTION prepared() RETURNS boolean AS 'SELECT count(*) > 0 FROM \
         pg_prepared_statements' LANGUAGE sql;
         ALTER TABLE IdGen ADD prepared boolean DEFAULT prepared()",
    );
    for (tag, option) in [("a", ""), ("b", "?statement-cache-capacity=100")] {
        lease(&open(&(database.url() + option)).await.unwrap(), &[tag], 1)
            .await
            .unwrap();
    }
    assert_eq!(
        database.sql("SELECT prepared FROM IdGen ORDER BY tag"),
        [["f"], ["t"]]
    );
}

#[tokio::test]
async fn tls_checks_the_server() {
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let files = [("cert", &ours.cert), ("key", &ours.key), ("ca", &ours.ca)];
    let [cert, key, ca] = files.map(|(kind, path)| format!("ssl_{kind}_file={path}"));
    let database = SqlServer::postgres(&["ssl=on", &cert, &key, &ca]).database();
    let url = |ca| format!("{}?sslmode=verify-full&sslrootcert={ca}", database.url());
    unavailable(
        SqlStore::init(&settings(&url(&theirs.ca))).await,
        "certificate",
    );
    let mutual = format!(
        "{}&sslcert={}&sslkey={}",
        url(&ours.ca),
        ours.cert,
        ours.key
    );
    let store = SqlStore::init(&settings(&mutual)).await.unwrap();
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [1]);
    assert!(
        !database
            .sql("SELECT 1 FROM pg_stat_ssl WHERE ssl AND client_dn IS NOT NULL")
            .is_empty()
    );
}

#[tokio::test]
async fn a_proxy_that_drops_warnings_is_refused() {
    let database = Database::postgres();
    init(&database).await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = database.url_via(listener.local_addr().unwrap().port()) + "?sslmode=disable";
    let port = database.server().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || copy_all_but_notices(server, client));
        }
    });
    refused(open(&url).await, &["warnings do not reach idgen"]);
}

/// A message is a letter, a length that counts itself, and a body.
fn copy_all_but_notices(mut server: TcpStream, mut client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    loop {
        let mut message = vec![0; 5];
        server.read_exact(&mut message)?;
        let length = u32::from_be_bytes(message[1..].try_into().unwrap());
        message.resize(1 + length as usize, 0);
        server.read_exact(&mut message[5..])?;
        if message[0] != b'N' {
            client.write_all(&message)?;
        }
    }
}
