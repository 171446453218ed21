//! A Galera cluster of two members, which both take writes.

use idgen::model::Token;
use idgen::store::sql::{Hazard, Settings, SqlStore};
use idgen::store::{Coordinator, Scope, Store, TxState};

use crate::common::*;
use crate::services::SqlServer;

const ROUNDS: usize = 300;

/// The ends of the leases that were granted.
async fn lease_often(store: &SqlStore) -> Vec<u64> {
    let (node, tags) = (Token::fresh(), tags(&["a"]));
    let mut granted = Vec::new();
    for _ in 0..ROUNDS {
        let mut edit = |tx: &mut TxState| {
            row(&mut tx.rows[0]).max_id += 1;
            tx.commit_number += 1;
        };
        let scope = Scope {
            node: Some(node),
            ..scope(&tags)
        };
        if let Ok(mut tx) = store.transact(scope, &mut edit).await {
            granted.push(row(&mut tx.rows[0]).max_id);
        }
    }
    granted
}

/// The values that were won.
async fn claim_often(store: &SqlStore) -> Vec<u64> {
    let mut won = Vec::new();
    for _ in 0..ROUNDS {
        let listing = store.list("claim").await.unwrap();
        let old = listing.entries.first().map(|entry| &*entry.value);
        let new = old.map_or(0, |old| old.parse().unwrap()) + 1;
        let guard = listing.server.into();
        if store.swap(&guard, "claim", old, &new.to_string()).await == Ok(true) {
            won.push(new);
        }
    }
    won
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn galera_is_refused_and_if_allowed_grants_nothing_twice() {
    let [first, second] = SqlServer::galera();
    let database = first.database();
    let allowing = |url: String| Settings {
        allow_unsafe: vec![Hazard::Galera],
        ..settings(&url)
    };
    refused(
        SqlStore::init(&settings(&database.url())).await,
        &["Galera", "--allow-unsafe galera"],
    );
    let one = SqlStore::init(&allowing(database.url())).await.unwrap();
    second.sql("SET wsrep_sync_wait = 1; SELECT count(*) FROM mysql.db");
    let url = database.url_via(second.port());
    let other = SqlStore::open(&allowing(url)).await.unwrap();

    let leases = tokio::join!(lease_often(&one), lease_often(&other));
    let claims = tokio::join!(claim_often(&one), claim_often(&other));
    for (ones, others) in [leases, claims] {
        assert!(!ones.is_empty() && !others.is_empty());
        testkit::assert_distinct(&[ones, others].concat());
    }
    let conflicts = [first, second].map(|member| {
        let rows = member.sql("SHOW STATUS LIKE 'wsrep_local_bf_aborts'");
        rows[0][1].parse::<u64>().unwrap()
    });
    assert_ne!(conflicts, [0, 0]);
}
