//! A database server in memory: rows, locks, writes on their way, and a replica that may lag.

use std::collections::BTreeMap;
use std::time::Duration;

use idgen::model::{Tag, TagRow, Token};
use idgen::store::{Entry, Listing, Scope, ServerId, StoreMeta, TxState};
use tokio::time::Instant;

use super::START;

#[derive(Clone, Default)]
pub struct Data {
    pub meta: StoreMeta,
    pub commits: BTreeMap<Token, u64>,
    pub rows: BTreeMap<Tag, TagRow>,
    /// Each value with its expiry.
    pub entries: BTreeMap<String, (String, Option<Instant>)>,
}

pub enum Write {
    /// Holds its locks until it is applied.
    Commit {
        tags: Vec<Tag>,
        node: Option<Token>,
        locks_meta: bool,
        edited: TxState,
    },
    Swap {
        key: String,
        old: Option<String>,
        new: String,
    },
    Put {
        key: String,
        value: String,
        ttl: Duration,
    },
}

#[derive(Default)]
pub struct Database {
    data: Data,
    /// A copy that has stopped following.
    replica: Option<Data>,
    /// `None` for a server that nodes do not watch, such as SQLite or etcd.
    generation: Option<u32>,
    /// When its clock said [`START`]; `None` if it tells no time.
    clock_began: Option<Instant>,
    /// In order of arrival.
    in_transit: Vec<(Instant, Write)>,
    /// Since when, and until when, each expiring key has been kept up. No failover alters this.
    kept_up: BTreeMap<String, (Instant, Instant)>,
    /// A transaction that touches this tag is rejected.
    pub poisoned: Option<Tag>,
    pub commits: usize,
    pub swaps: usize,
    pub puts: usize,
}

impl Database {
    pub fn new(watched: bool) -> Self {
        Self {
            generation: watched.then_some(1),
            clock_began: watched.then(Instant::now),
            ..Self::default()
        }
    }

    pub fn server(&self) -> ServerId {
        ServerId(
            self.generation
                .map(|generation| generation.to_string())
                .unwrap_or_default(),
        )
    }

    /// What is committed by now.
    pub fn data(&mut self) -> &mut Data {
        while self
            .in_transit
            .first()
            .is_some_and(|(arrival, _)| *arrival <= Instant::now())
        {
            let (arrival, write) = self.in_transit.remove(0);
            self.apply(write, arrival);
        }
        &mut self.data
    }

    /// Until when a commit on its way holds a lock that `scope` needs.
    pub fn locked_until(&mut self, scope: Scope<'_>) -> Option<Instant> {
        self.data();
        let conflicts = |write: &Write| {
            matches!(write, Write::Commit { tags, node, locks_meta, .. }
                if (*locks_meta && scope.lock_meta)
                    || (node.is_some() && *node == scope.node)
                    || tags.iter().any(|tag| scope.tags.contains(tag)))
        };
        self.in_transit
            .iter()
            .rfind(|(_, write)| conflicts(write))
            .map(|(arrival, _)| *arrival)
    }

    pub fn tx(&mut self, scope: Scope<'_>) -> TxState {
        let (server, data) = (self.server(), self.data());
        TxState {
            server,
            origin: Default::default(),
            identity: None,
            peers: Default::default(),
            meta: data.meta.clone(),
            commit_number: scope
                .node
                .and_then(|node| data.commits.get(&node).copied())
                .unwrap_or(0),
            rows: scope
                .tags
                .iter()
                .map(|tag| data.rows.get(tag).cloned())
                .collect(),
        }
    }

    pub fn list(&mut self, prefix: &str) -> Listing {
        let (server, now) = (self.server(), Instant::now());
        let clock = self.clock_began.map(|began| START.plus(now - began));
        let entries = (self.data().entries.iter())
            .filter(|(key, (_, expiry))| {
                key.starts_with(prefix) && expiry.is_none_or(|expiry| expiry > now)
            })
            .map(|(key, (value, expiry))| Entry {
                key: key.clone(),
                value: value.clone(),
                expires_in: expiry.map(|expiry| expiry - now),
            });
        Listing {
            server,
            clock,
            entries: entries.collect(),
        }
    }

    /// Returns false for a swap that finds another value.
    pub fn write(&mut self, write: Write) -> bool {
        self.data();
        self.apply(write, Instant::now())
    }

    pub fn write_later(&mut self, delay: Duration, write: Write) {
        let arrival = Instant::now() + delay;
        let place = self
            .in_transit
            .partition_point(|(other, _)| *other <= arrival);
        self.in_transit.insert(place, (arrival, write));
    }

    pub fn stall_replica(&mut self) {
        self.replica = Some(self.data().clone());
    }

    pub fn catch_up_replica(&mut self) {
        self.replica = None;
    }

    pub fn replica_lags(&self) -> bool {
        self.replica.is_some()
    }

    /// Another server takes over, with the replica's data. Writes on their way are lost.
    pub fn fail_over(&mut self) {
        self.data();
        self.in_transit.clear();
        *self
            .generation
            .as_mut()
            .expect("only a watched server fails over") += 1;
        if let Some(replica) = self.replica.take() {
            self.data = replica;
        }
    }

    /// Whether the expiring `key` has been renewed in time ever since `start`.
    pub fn kept_up_since(&mut self, key: &str, start: Instant) -> bool {
        self.data();
        self.kept_up
            .get(key)
            .is_some_and(|&(since, until)| since < start && until > Instant::now())
    }

    fn apply(&mut self, write: Write, now: Instant) -> bool {
        match write {
            Write::Commit {
                tags,
                node,
                locks_meta,
                edited,
            } => {
                self.commits += 1;
                self.data.rows.extend(
                    tags.into_iter()
                        .zip(edited.rows)
                        .filter_map(|(tag, row)| Some((tag, row?))),
                );
                self.data
                    .commits
                    .extend(node.map(|node| (node, edited.commit_number)));
                self.data.commits.retain(|_, number| *number > 0);
                if locks_meta {
                    self.data.meta = edited.meta;
                }
            }
            Write::Swap { key, old, new } => {
                if self.data.entries.get(&key).map(|(value, _)| value) != old.as_ref() {
                    return false;
                }
                self.swaps += 1;
                self.data.entries.insert(key, (new, None));
            }
            Write::Put { key, value, ttl } => {
                self.puts += 1;
                let unbroken = self.kept_up.get(&key).filter(|(_, until)| *until > now);
                self.kept_up.insert(
                    key.clone(),
                    (unbroken.map_or(now, |(since, _)| *since), now + ttl),
                );
                self.data.entries.insert(key, (value, Some(now + ttl)));
            }
        }
        true
    }
}
