//! What holds for every database server.

use std::sync::Arc;
use std::time::Instant;

use idgen::store::sql::{Hazard, Settings, SqlStore};
use idgen::store::{Coordinator, Scope, Store, StoreError, TxState};

use crate::common::*;
use crate::coordinator::MINUTE;
use crate::services::{Database, Engine, Proxy, wait_until};

pub async fn a_paused_node_loses_its_locks(database: &Database) {
    let (paused, other, idle) = (
        init(database).await,
        init(database).await,
        init(database).await,
    );
    lease(&paused, &["a"], 1).await.unwrap();
    let held = Held::start(&paused, "a", |tx| row(&mut tx.rows[0]).max_id += 100).await;
    assert_eq!(
        lease(&other, &["a"], 1).await,
        Err(StoreError::Locked(tags(&["a"])))
    );
    assert_eq!(
        patiently(async || lease(&other, &["a"], 1).await).await,
        [2]
    );
    unavailable(held.finish().await, "");
    assert_eq!(lease(&paused, &["a"], 1).await.unwrap(), [3]);
    assert_eq!(lease(&idle, &["a"], 1).await.unwrap(), [4]);
}

pub async fn a_commit_without_an_answer_is_not_tried_again(database: &Database) {
    let (witness, proxy) = (init(database).await, Proxy::to(database.server().port()));
    let no_tls = if database.engine == Engine::MySql {
        "?ssl-mode=disabled"
    } else {
        ""
    };
    let store = open(&(database.url_via(proxy.port()) + no_tls))
        .await
        .unwrap();
    let mut edits = 0;
    let mut edit = |tx: &mut TxState| {
        edits += 1;
        row(&mut tx.rows[0]).max_id += 10;
        proxy.lose_replies_from("COMMIT");
    };
    unavailable(
        store.transact(scope(&tags(&["a"])), &mut edit).await,
        "no answer",
    );
    assert_eq!((edits, max_id(&witness, "a").await), (1, Some(10)));
    proxy.heal();
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [11]);
}

pub async fn a_deadlock_is_tried_again(database: &Database) {
    let store = init(database).await;
    lease(&store, &["a", "b"], 1).await.unwrap();
    // PostgreSQL's victim is the first to look for a deadlock, and MySQL's the one that wrote less.
    let rival = database.session();
    if database.engine == Engine::Postgres {
        rival.sql("SET deadlock_timeout = '1min'");
    }
    rival.sql("BEGIN; INSERT INTO idgen_node VALUES ('1', 1), ('2', 1), ('3', 1); UPDATE IdGen SET max_id = 5 WHERE tag = 'b'");
    let victim = tokio::spawn(async move { lease(&store, &["a", "b"], 1).await });
    let watcher = database.session();
    wait_until("the first tag is locked", || {
        watcher
            .try_sql("SELECT 1 FROM IdGen WHERE tag = 'a' FOR UPDATE SKIP LOCKED")
            .unwrap()
            .is_empty()
    });
    rival.sql("UPDATE IdGen SET max_id = 5 WHERE tag = 'a'; COMMIT");
    assert_eq!(victim.await.unwrap().unwrap(), [6, 6]);
}

pub async fn stuck_reads_hold_up_nothing_else(database: &Database) {
    let store = init(database).await;
    let (lock, unlock, waiting) = match database.engine {
        Engine::Postgres => (
            "BEGIN; LOCK TABLE IdGen",
            "COMMIT",
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
        ),
        _ => (
            "LOCK TABLES IdGen WRITE",
            "UNLOCK TABLES",
            "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting%lock'",
        ),
    };
    let (blocker, watcher) = (database.session(), database.session());
    blocker.sql(lock);
    let count = |store: Arc<SqlStore>| tokio::spawn(async move { store.count().await });
    let reads: Vec<_> = (0..20).map(|_| count(store.clone())).collect();
    wait_until("the reads are stuck", || watcher.sql(waiting).len() >= 3);
    look(&store, Scope::default()).await.unwrap();
    store.put("key", "value", MINUTE).await.unwrap();
    assert_eq!(store.list("").await.unwrap().entries.len(), 1);
    assert_eq!(watcher.sql(waiting).len(), 3);
    blocker.sql(unlock);
    for read in reads {
        assert_eq!(read.await.unwrap(), Ok(0));
    }
}

pub async fn serving_needs_only_rights_on_rows(database: &Database) {
    init(database).await;
    let user = format!("{}_user", database.name);
    let (account, identified) = match database.engine {
        Engine::Postgres => (user.clone(), "PASSWORD"),
        _ => (format!("{user}@localhost"), "IDENTIFIED BY"),
    };
    database.sql(&format!(
        "CREATE USER {account} {identified} 'se/cret';
         GRANT SELECT, INSERT, UPDATE ON IdGen TO {account};
         GRANT SELECT, INSERT, UPDATE ON idgen_tag TO {account};
         GRANT SELECT, UPDATE ON idgen_meta TO {account};
         GRANT SELECT, INSERT, UPDATE, DELETE ON idgen_node TO {account};
         GRANT SELECT, INSERT, UPDATE, DELETE ON idgen_entry TO {account}"
    ));
    let url = database.url();
    let (scheme, place) = (
        url.split_once("://").unwrap().0,
        url.split_once('@').unwrap().1,
    );
    let why = refused(
        open(&format!("{scheme}://{user}:wrongsecret@{place}")).await,
        &["user and password"],
    );
    assert!(!why.contains("wrongsecret"), "{why}");
    open(&format!("{scheme}://{place}?user={user}&password=se/cret"))
        .await
        .unwrap();

    let store = open(&format!("{scheme}://{user}:se%2Fcret@{place}"))
        .await
        .unwrap();
    let (tags, node) = (
        tags(&["a"]),
        Some(idgen::model::Token::random(&mut rand::rng())),
    );
    for commit in [1, 2, 0] {
        let mut edit = |tx: &mut TxState| {
            tx.commit_number = commit;
            tx.meta.revision.0 += 1;
            row(&mut tx.rows[0]).raise(tx.meta.revision.0);
        };
        store
            .transact(
                Scope {
                    tags: &tags,
                    node,
                    lock_meta: true,
                    ..Scope::default()
                },
                &mut edit,
            )
            .await
            .unwrap();
    }
    store.put("report", "value", MINUTE).await.unwrap();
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
    assert_eq!(max_id(&store, "a").await, Some(3));
}

/// The database must be on a server of its own.
pub async fn a_restart_keeps_commits_and_changes_the_server(database: &Database) {
    let (store, idle) = (init(database).await, init(database).await);
    let before = look(&store, Scope::default()).await.unwrap().server;
    assert_eq!(idle.list("").await.unwrap().server, before);
    // MySQL tells the time of its start only to the second.
    tokio::time::sleep(MINUTE / 60).await;
    lease(&store, &["a"], 7).await.unwrap();
    database.server().kill();
    unavailable(lease(&store, &["a"], 1).await, "");
    unavailable(open(&database.url()).await, "check the URL");
    database.server().restart();

    assert!(
        !idle
            .swap(&before.clone().into(), "key", None, "value")
            .await
            .unwrap()
    );
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [8]);
    let after = look(&store, Scope::default()).await.unwrap().server;
    assert_ne!(after, before);
    assert!(
        idle.swap(&after.clone().into(), "key", None, "value")
            .await
            .unwrap()
    );
}

pub async fn assert_read_only(store: &SqlStore) {
    unavailable(look(store, Scope::default()).await, "read-only");
    unavailable(store.list("").await, "read-only");
    unavailable(store.read(&tags(&["a"])).await, "read-only");
}

/// Each hazard comes with words of its refusal, and is refused until it is itself allowed.
pub async fn assert_hazards(database: &Database, hazards: &[(Hazard, &str, &str)]) -> SqlStore {
    let allowing = |allow_unsafe| Settings {
        allow_unsafe,
        ..settings(&database.url())
    };
    let all: Vec<_> = hazards.iter().map(|(hazard, ..)| *hazard).collect();
    let store = SqlStore::init(&allowing(all.clone())).await.unwrap();
    for (hazard, cause, name) in hazards {
        let others = all
            .iter()
            .copied()
            .filter(|other| other != hazard)
            .collect();
        refused(
            SqlStore::open(&allowing(others)).await,
            &[cause, &format!("--allow-unsafe {name}")],
        );
        assert_eq!(name.parse::<Hazard>().unwrap(), *hazard);
    }
    store
}

/// Repeats a call until the store is available.
pub async fn patiently<T>(call: impl AsyncFn() -> Result<T, StoreError>) -> T {
    let began = Instant::now();
    loop {
        match call().await {
            Err(StoreError::Unavailable(_) | StoreError::Locked(_)) if began.elapsed() < MINUTE => {
                pause().await
            }
            outcome => return outcome.unwrap(),
        }
    }
}
