//! Short ways to use a store.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use idgen::model::{Options, Tag, TagRow};
use idgen::store::sql::{Settings, SqlStore};
use idgen::store::{Scope, Store, StoreError, Table, TxState};
use tokio::task::JoinHandle;

use crate::services::Database;

pub fn settings(url: &str) -> Settings {
    Settings {
        url: url.parse().unwrap(),
        table: Table::Idgen,
        allow_unsafe: Vec::new(),
        connections: 6,
    }
}

pub async fn init(database: &Database) -> Arc<SqlStore> {
    Arc::new(SqlStore::init(&settings(&database.url())).await.unwrap())
}

pub async fn open(url: &str) -> Result<SqlStore, StoreError> {
    SqlStore::open(&settings(url)).await
}

/// Sorted, as a scope needs them.
pub fn tags(names: &[impl AsRef<str>]) -> Vec<Tag> {
    let mut tags: Vec<_> = names
        .iter()
        .map(|name| Tag::stored(name.as_ref()))
        .collect();
    tags.sort();
    tags
}

pub fn scope(tags: &[Tag]) -> Scope<'_> {
    Scope {
        tags,
        ..Scope::default()
    }
}

pub fn row(slot: &mut Option<TagRow>) -> &mut TagRow {
    slot.get_or_insert_with(|| TagRow::new(Options::default()))
}

/// Reserves `count` IDs of each tag, and returns the new `max_id`s in tag order.
pub async fn lease(store: &SqlStore, names: &[&str], count: u64) -> Result<Vec<u64>, StoreError> {
    let mut edit = |tx: &mut TxState| {
        tx.rows
            .iter_mut()
            .for_each(|slot| row(slot).max_id += count)
    };
    let tx = store.transact(scope(&tags(names)), &mut edit).await?;
    Ok(tx.rows.into_iter().map(|row| row.unwrap().max_id).collect())
}

/// A transaction that changes nothing.
pub async fn look(store: &SqlStore, scope: Scope<'_>) -> Result<TxState, StoreError> {
    store.transact(scope, &mut |_| {}).await
}

pub async fn max_id(store: &SqlStore, name: &str) -> Option<u64> {
    store
        .read(&tags(&[name]))
        .await
        .unwrap()
        .remove(0)
        .map(|row| row.max_id)
}

/// Asserts a refusal of one line, which holds each of the `parts`.
#[track_caller]
pub fn refused<T>(outcome: Result<T, StoreError>, parts: &[&str]) -> String {
    let why = match outcome.err() {
        Some(StoreError::Rejected(why)) => why,
        other => panic!("expected a refusal with {parts:?}, and got {other:?}"),
    };
    assert!(
        parts.iter().all(|part| why.contains(part)) && !why.contains('\n'),
        "{why:?} lacks one of {parts:?}"
    );
    why
}

#[track_caller]
pub fn unavailable<T>(outcome: Result<T, StoreError>, part: &str) {
    let error = outcome.err();
    assert!(
        matches!(&error, Some(StoreError::Unavailable(why)) if why.contains(part)),
        "{part:?}: {error:?}"
    );
}

pub async fn pause() {
    tokio::time::sleep(Duration::from_millis(50)).await;
}

/// A transaction that stands still, holding its locks, just before it writes.
pub struct Held {
    go: mpsc::Sender<()>,
    task: JoinHandle<Result<TxState, StoreError>>,
}

impl Held {
    pub async fn start(store: &Arc<SqlStore>, name: &str, edit: fn(&mut TxState)) -> Self {
        let (store, tags) = (store.clone(), tags(&[name]));
        let ((go, wait), (arrive, mut arrived)) =
            (mpsc::channel(), tokio::sync::mpsc::unbounded_channel());
        let task = tokio::spawn(async move {
            let mut edit = move |tx: &mut TxState| {
                edit(tx);
                let _ = arrive.send(());
                let _ = tokio::task::block_in_place(|| wait.recv());
            };
            store
                .transact(
                    Scope {
                        lock_meta: true,
                        ..scope(&tags)
                    },
                    &mut edit,
                )
                .await
        });
        arrived.recv().await.unwrap();
        Self { go, task }
    }

    pub async fn finish(self) -> Result<TxState, StoreError> {
        drop(self.go);
        self.task.await.unwrap()
    }
}
