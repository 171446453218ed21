//! The contract of a store's meta, identity and rows of nodes.

use std::collections::BTreeMap;

use idgen::model::Token;
use idgen::store::sql::SqlStore;
use idgen::store::{Coordinator, IDENTITY_KEY, Scope, Store, StoreMeta, SwapGuard, TxState};
use serde_json::json;

use crate::common::*;
use crate::services::{Database, Engine};

async fn edit_meta(store: &SqlStore, edit: impl Fn(&mut StoreMeta) + Sync) -> StoreMeta {
    let scope = Scope {
        lock_meta: true,
        ..Scope::default()
    };
    let edited = store.transact(scope, &mut |tx| edit(&mut tx.meta)).await;
    edited.unwrap().meta
}

async fn set_commit_number(store: &SqlStore, node: Token, number: u64) {
    let scope = Scope {
        node: Some(node),
        ..Scope::default()
    };
    let mut edit = |tx: &mut TxState| tx.commit_number = number;
    store.transact(scope, &mut edit).await.unwrap();
}

fn all_nodes(node: Option<Token>) -> Scope<'static> {
    Scope {
        node,
        all_nodes: true,
        ..Scope::default()
    }
}

pub async fn the_meta_is_kept_whole_and_sets_the_format(database: &Database) {
    let (store, witness) = (init(database).await, init(database).await);
    let format = || database.sql("SELECT format FROM idgen_meta");
    let read = async || look(&witness, Scope::default()).await.unwrap().meta;
    assert_eq!(read().await, StoreMeta::default());

    edit_meta(&store, |meta| meta.margin = 5).await;
    assert_eq!(store.list(StoreMeta::KEY).await.unwrap().entries, []);
    let written = edit_meta(&store, |meta| meta.secret = Some(Token::fresh())).await;
    assert_eq!(read().await, written);
    assert_eq!(format(), [["1"]]);

    let doubt = json!({
        "origin": {}, "cause": "it's ö; '?' \\", "lost_commits": true, "awaited": [Token::fresh()],
        "round": 1, "vouched": [], "witnessed": false, "uncovered": null,
    });
    let in_doubt = |meta: &mut StoreMeta| {
        meta.trust.doubt = Some(serde_json::from_value(doubt.clone()).unwrap());
    };
    let doubted = edit_meta(&store, in_doubt).await;
    assert_eq!((read().await, doubted.margin), (doubted, 5));
    assert_eq!(format(), [["2"]]);
    open(&database.url()).await.unwrap();

    edit_meta(&store, |meta| meta.trust.doubt = None).await;
    assert_eq!(read().await, written);
    assert_eq!(format(), [["1"]]);
}

pub async fn a_damaged_meta_is_not_taken_for_an_empty_one(database: &Database) {
    let store = init(database).await;
    let guard = store.list("").await.unwrap().server.into();
    assert!(store.swap(&guard, StoreMeta::KEY, None, "{").await.unwrap());
    unavailable(lease(&store, &["a"], 1).await, "damaged");
}

pub async fn a_transaction_reads_the_identity(database: &Database) {
    let store = init(database).await;
    let identity = async || look(&store, Scope::default()).await.unwrap().identity;
    assert_eq!(identity().await, None);
    let guard = store.list("").await.unwrap().server.into();
    assert!(store.swap(&guard, IDENTITY_KEY, None, "ö").await.unwrap());
    assert_eq!(identity().await.as_deref(), Some("ö"));
}

pub async fn peers_are_read_on_request_and_can_be_removed(database: &Database) {
    let store = init(database).await;
    let [me, kept, removed] = [(); 3].map(|()| Token::fresh());
    for (node, number) in [(me, 1), (kept, 2), (removed, 3)] {
        set_commit_number(&store, node, number).await;
    }
    let peers = async |scope| look(&store, scope).await.unwrap().peers;
    assert_eq!(peers(Scope::default()).await, BTreeMap::new());
    assert_eq!(
        peers(all_nodes(Some(me))).await,
        [(kept, 2), (removed, 3)].into()
    );
    let mut remove = |tx: &mut TxState| tx.peers.retain(|peer, _| *peer != removed);
    let scope = all_nodes(Some(me));
    store.transact(scope, &mut remove).await.unwrap();
    assert_eq!(peers(all_nodes(None)).await, [(me, 1), (kept, 2)].into());
}

/// Not for SQLite, where nobody can commit during another's transaction.
#[cfg(feature = "services")]
pub async fn a_removed_peer_that_commits_meanwhile_reruns_the_edit(database: &Database) {
    let (store, peer) = (init(database).await, Token::fresh());
    set_commit_number(&store, peer, 1).await;
    let mut seen = Vec::new();
    let mut remove_if_silent = |tx: &mut TxState| {
        seen.push(tx.peers[&peer]);
        if tx.peers[&peer] == 1 {
            tx.peers.clear();
            database.sql("UPDATE idgen_node SET commits = 2");
        }
    };
    let scope = all_nodes(None);
    store.transact(scope, &mut remove_if_silent).await.unwrap();
    assert_eq!(seen, [1, 2]);
    assert_eq!(database.sql("SELECT commits FROM idgen_node"), [["2"]]);
}

pub async fn a_swap_can_require_a_nodes_row(database: &Database) {
    let (store, node) = (init(database).await, Token::fresh());
    let guard = SwapGuard {
        origin: Default::default(),
        server: store.list("").await.unwrap().server,
        node: Some(node),
    };
    set_commit_number(&store, Token::fresh(), 1).await;
    assert!(!store.swap(&guard, "key", None, "1").await.unwrap());
    set_commit_number(&store, node, 1).await;
    assert!(store.swap(&guard, "key", None, "1").await.unwrap());

    // A swap that begins while the node is being retired waits, and then fails.
    let retiring = database.session();
    let begin = match database.engine {
        Engine::Sqlite => "BEGIN IMMEDIATE",
        _ => "BEGIN",
    };
    retiring.sql(&format!("{begin}; DELETE FROM idgen_node"));
    let retire = async {
        pause().await;
        retiring.sql("COMMIT");
    };
    let (swapped, _) = tokio::join!(store.swap(&guard, "key", Some("1"), "2"), retire);
    assert!(!swapped.unwrap());
    assert_eq!(store.list("key").await.unwrap().entries[0].value, "1");
}
