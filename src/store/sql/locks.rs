//! Finds the rows that another session keeps locked, so that they hold up no other tag.
//!
//! Nodes hold each other's rows all the time, and waiting in the database's queue is the quick and
//! fair way to share them. So nothing here runs until such a wait has timed out. A row then counts
//! as stuck for as long as it stays locked and its counter stands still, and a transaction that
//! needs it fails without waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::connection::in_time;
use super::dialect::{Access, CHUNK, list};
use super::failure::Failure;
use super::load::{Loaded, params};
use super::pool::{Lane, Transaction};
use super::{Dialect, SqlStore};
use crate::model::Tag;
use crate::store::StoreError;

/// The pauses between looks at a locked row. It is stuck if it outlasts them all.
const PAUSES_MS: [u64; 6] = [5, 10, 20, 40, 80, 160];

/// How long a stuck row is refused without another look.
const RECHECK: Duration = Duration::from_millis(100);

/// Whoever keeps one row locked may hold many. For this long after one was seen, every row is
/// looked at before it is waited for.
const CAUTION: Duration = Duration::from_secs(10);

/// How long a stuck row is remembered when nothing asks for it.
const MEMORY: Duration = Duration::from_secs(600);

/// The most tries to tell apart the new tags that another session is inserting.
const MOST_INSERT_TRIES: usize = 24;

/// Locked rows, each with its committed `max_id`, or `None` if it is yet to be committed.
type Held = BTreeMap<Tag, Option<i64>>;

/// The rows that were stuck at the last look.
#[derive(Default)]
pub struct StuckRows(Mutex<BTreeMap<Tag, Sighting>>);

struct Sighting {
    max_id: Option<i64>,
    at: Instant,
}

impl StuckRows {
    fn seen_within(&self, tags: &[Tag], time: Duration) -> Vec<Tag> {
        let stuck = self.0.lock();
        let is_seen = |tag: &&Tag| stuck.get(*tag).is_some_and(|seen| seen.at.elapsed() < time);
        tags.iter().filter(is_seen).cloned().collect()
    }

    /// Those of the tags that need a look before a transaction waits for them.
    fn suspects(&self, tags: &[Tag]) -> Vec<Tag> {
        if self
            .0
            .lock()
            .values()
            .any(|seen| seen.at.elapsed() < CAUTION)
        {
            return tags.to_vec();
        }
        self.seen_within(tags, MEMORY)
    }

    fn knows_all(&self, held: &Held) -> bool {
        let stuck = self.0.lock();
        held.iter()
            .all(|(tag, max_id)| stuck.get(tag).is_some_and(|seen| seen.max_id == *max_id))
    }

    fn record(&self, looked_at: &[Tag], held: &Held) {
        let mut stuck = self.0.lock();
        if let Some(tag) = held.keys().find(|tag| !stuck.contains_key(*tag)) {
            let (tag, rows) = (tag.as_str(), held.len());
            warn!(?tag, rows, "another session keeps a tag's row locked");
        }
        stuck.retain(|tag, seen| {
            seen.at.elapsed() < MEMORY && looked_at.binary_search(tag).is_err()
        });
        let at = Instant::now();
        stuck.extend(
            held.iter()
                .map(|(tag, &max_id)| (tag.clone(), Sighting { max_id, at })),
        );
    }
}

impl SqlStore {
    /// Fails if one of these sorted tags was stuck, and still is.
    pub(super) async fn refuse_stuck(&self, tags: &[Tag]) -> Result<(), StoreError> {
        refuse(self.stuck_rows.seen_within(tags, RECHECK))?;
        self.find_stuck(&self.stuck_rows.suspects(tags)).await
    }

    /// Fails if one of these sorted tags is stuck. A failure to look blames no tag.
    pub(super) async fn find_stuck(&self, tags: &[Tag]) -> Result<(), StoreError> {
        if tags.is_empty() {
            return Ok(());
        }
        let Ok(Ok(held)) = in_time(self.watch(tags)).await else {
            return Ok(());
        };
        self.stuck_rows.record(tags, &held);
        refuse(held.into_keys().collect())
    }

    /// The rows that stay locked, with the same counter.
    async fn watch(&self, tags: &[Tag]) -> Result<Held, Failure> {
        let mut held = self.held(tags).await?;
        for pause in PAUSES_MS {
            if self.stuck_rows.knows_all(&held) {
                break;
            }
            sleep(Duration::from_millis(pause)).await;
            let still = self.held(&Vec::from_iter(held.keys().cloned())).await?;
            held.retain(|tag, max_id| still.get(tag) == Some(max_id));
        }
        Ok(held)
    }

    /// The rows that are locked at this moment.
    async fn held(&self, tags: &[Tag]) -> Result<Held, Failure> {
        let counters = &self.counters;
        let mut transaction = self.pool.begin(Lane::WriteTags).await?;
        let loaded = Loaded::counters(&mut transaction, counters, tags, Access::Read).await?;
        let mut locked = BTreeSet::new();
        for (table, column) in [
            (&*counters.name, counters.tag_column()),
            ("idgen_tag", "tag"),
        ] {
            let select = format!(
                "SELECT {} FROM {table} WHERE {column}",
                self.dialect().text(column)
            );
            let free = names(&mut transaction, &select, tags, "FOR UPDATE SKIP LOCKED").await?;
            let present = names(&mut transaction, &select, tags, "").await?;
            locked.extend(present.difference(&free).cloned());
        }
        transaction.release().await?;

        let mut held = Held::new();
        let mut absent = Vec::new();
        for (tag, stored) in tags.iter().zip(&loaded.stored) {
            if locked.contains(tag) {
                held.insert(tag.clone(), stored.counter.map(|counter| counter.max_id));
            } else if !stored.has_counter {
                absent.push(tag.clone());
            }
        }
        held.extend(
            self.being_inserted(&absent)
                .await?
                .into_iter()
                .map(|tag| (tag, None)),
        );
        Ok(held)
    }

    /// A row that is not committed cannot be seen, but only run into. So the tags are halved until
    /// those in the way are alone.
    async fn being_inserted(&self, absent: &[Tag]) -> Result<Vec<Tag>, Failure> {
        let mut parts: Vec<_> = absent.chunks(CHUNK).collect();
        let mut found = Vec::new();
        for _ in 0..MOST_INSERT_TRIES {
            let Some(part) = parts.pop() else { break };
            if !self.would_wait_to_insert(part).await? {
                continue;
            }
            match part.split_at(part.len() / 2) {
                ([], alone) => found.push(alone),
                (low, high) => parts.extend([low, high]),
            }
        }
        Ok([found, parts].concat().concat())
    }

    async fn would_wait_to_insert(&self, tags: &[Tag]) -> Result<bool, Failure> {
        let (table, column) = (&self.counters.name, self.counters.tag_column());
        let mut transaction = self.pool.begin(Lane::WriteTags).await?;
        let sql = if self.dialect() == Dialect::Postgres {
            transaction
                .execute("SET LOCAL lock_timeout = 10", &[])
                .await?;
            let rows = list("(?, 1, 1)", tags.len());
            format!(
                "INSERT INTO {table} ({column}, max_id, step) VALUES {rows} ON CONFLICT DO NOTHING"
            )
        } else {
            let tags = list("?", tags.len());
            format!("SELECT 1 FROM {table} WHERE {column} IN ({tags}) FOR UPDATE NOWAIT")
        };
        let outcome = transaction.fetch(&sql, &params(tags)).await;
        transaction.release().await?;
        Ok(matches!(outcome, Err(Failure::Locked(_))))
    }
}

/// Runs `{select} IN (tags) {lock}`.
async fn names(
    transaction: &mut Transaction<'_>,
    select: &str,
    tags: &[Tag],
    lock: &str,
) -> Result<BTreeSet<Tag>, Failure> {
    let mut names = BTreeSet::new();
    for chunk in tags.chunks(CHUNK) {
        let sql = format!("{select} IN ({}) {lock}", list("?", chunk.len()));
        let rows = transaction.fetch(&sql, &params(chunk)).await?;
        names.extend(rows.iter().filter_map(|row| row.text(0)).map(Tag::stored));
    }
    Ok(names)
}

fn refuse(stuck: Vec<Tag>) -> Result<(), StoreError> {
    if stuck.is_empty() {
        Ok(())
    } else {
        Err(StoreError::Locked(stuck))
    }
}
