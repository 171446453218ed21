//! A database server in memory: rows, locks, writes on their way, and a replica that may lag.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use idgen::failover::PAUSE;
use idgen::model::{Key, KeyRow, Tag, TagRow, Token};
use idgen::snowflake::record::WorkerRecord;
use idgen::store::{
    Entry, IDENTITY_KEY, Listing, Origin, Scope, ServerId, StoreMeta, SwapGuard, TxState,
};
use tokio::time::Instant;

use super::START;

use super::losses::{Losses, Unsettled};

/// What a database holds. A clone of it is a backup, or a replica that has stopped following.
#[derive(Clone, Default)]
pub struct Data {
    /// The number of the last write that it has. See [`Losses::writes`].
    pub writes: u64,
    pub meta: StoreMeta,
    pub commits: BTreeMap<Token, u64>,
    pub rows: BTreeMap<Tag, TagRow>,
    pub keys: BTreeMap<(Tag, Key), KeyRow>,
    /// Each value with its expiry.
    pub entries: BTreeMap<String, (String, Option<Instant>)>,
}

pub enum Write {
    /// Holds its locks until it is applied.
    Commit {
        tags: Vec<Tag>,
        keys: Vec<(Tag, Key)>,
        node: Option<Token>,
        locks_meta: bool,
        /// The other nodes whose rows it deletes.
        retired: Vec<Token>,
        edited: Box<TxState>,
    },
    Swap {
        guard: SwapGuard,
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
    /// The two facts of its origin: how often it was promoted, and how often restored.
    promotions: u32,
    restores: u32,
    pub losses: Losses,
    /// In order of arrival.
    in_transit: Vec<(Instant, Write)>,
    /// Since when, and until when, each expiring key has been kept up.
    kept_up: BTreeMap<String, (Instant, Instant)>,
    /// A transaction that touches this tag is rejected.
    pub poisoned: Option<Tag>,
    /// How many commits have had tags.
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

    pub fn origin(&self) -> Origin {
        Origin::default()
            .with(Origin::PRIMARY, self.promotions.to_string())
            .with("file", self.restores.to_string())
    }

    /// Whether the store has a doubt, or an origin that calls for one.
    pub fn is_in_doubt(&mut self) -> bool {
        let origin = self.origin();
        let trust = &self.data().meta.trust;
        trust.doubt.is_some() || trust.origin.as_ref() != Some(&origin)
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
            matches!(write, Write::Commit { tags, node, locks_meta, retired, .. }
                if (*locks_meta && scope.lock_meta)
                    || (node.is_some() && *node == scope.node)
                    || scope.node.is_some_and(|node| retired.contains(&node))
                    || tags.iter().any(|tag| scope.tags.contains(tag)))
        };
        self.in_transit
            .iter()
            .rfind(|(_, write)| conflicts(write))
            .map(|(arrival, _)| *arrival)
    }

    pub fn tx(&mut self, scope: Scope<'_>) -> TxState {
        let (server, origin, data) = (self.server(), self.origin(), self.data());
        let mut peers = data.commits.clone();
        peers.retain(|node, _| scope.all_nodes && Some(*node) != scope.node);
        TxState {
            server,
            origin,
            identity: data.entries.get(IDENTITY_KEY).map(|(text, _)| text.clone()),
            peers,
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
            keys: (scope.keys.iter())
                .map(|key| data.keys.get(key).cloned())
                .collect(),
        }
    }

    /// Whether a key that `edited` has numbered takes the number of a stored one.
    pub fn reuses_a_number(&mut self, keys: &[(Tag, Key)], edited: &TxState) -> bool {
        let stored = &self.data().keys;
        let rows = keys.iter().zip(&edited.keys);
        let new: BTreeSet<_> = rows
            .filter(|(key, _)| !stored.contains_key(key))
            .filter_map(|((tag, _), row)| Some((tag, &row.as_ref()?.id)))
            .collect();
        !new.is_empty() && (stored.iter()).any(|((tag, _), row)| new.contains(&(tag, &row.id)))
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

    pub fn replica(&self) -> Option<&Data> {
        self.replica.as_ref()
    }

    /// The server crashes and recovers. Only the writes on their way are lost.
    pub fn restart(&mut self) {
        self.data();
        self.in_transit.clear();
        if let Some(generation) = &mut self.generation {
            *generation += 1;
        }
    }

    /// The replica is promoted, with whatever it has.
    pub fn fail_over(&mut self) {
        assert!(self.generation.is_some(), "only a server fails over");
        self.restart();
        let replica = self.replica.take().unwrap_or_else(|| self.data.clone());
        self.go_back_to(replica);
        self.promotions += 1;
    }

    /// A backup is restored in place, under the same server.
    pub fn restore(&mut self, backup: Data) {
        self.put_back(backup);
        self.restores += 1;
    }

    /// The data goes back, and no fact of the origin shows it, as with a snapshot of a disk.
    pub fn put_back(&mut self, copy: Data) {
        self.data();
        self.in_transit.clear();
        self.replica = None;
        self.go_back_to(copy).restored = true;
    }

    fn go_back_to(&mut self, copy: Data) -> &mut Unsettled {
        // A node whose latest report is lost stays live only if it reports again within the pause.
        let soon = Instant::now() + PAUSE;
        for (key, (_, until)) in &mut self.kept_up {
            let expiry = copy.entries.get(key).and_then(|(_, expiry)| *expiry);
            *until = expiry.map_or(soon, |expiry| expiry.max(soon)).min(*until);
        }
        let unsettled = self.losses.go_back_to(&copy);
        self.data = copy;
        unsettled
    }

    fn guard_holds(&self, guard: &SwapGuard) -> bool {
        guard.server == self.server()
            && !guard.origin.differs_from(&self.origin())
            && guard
                .node
                .is_none_or(|node| self.data.commits.contains_key(&node))
    }

    /// Counts a write of a node, or of a tool if there is no node.
    fn count_write(&mut self, node: Option<Token>) {
        self.losses.wrote(node);
        self.data.writes = self.losses.writes;
    }

    /// Fails the run if a commit opens a doubt although nothing has happened to the database.
    fn follow_doubt(&mut self, tags: &[Tag], edited: &TxState) {
        let is_trusted = edited.meta.trust.doubt.is_none();
        assert!(
            is_trusted || self.losses.unsettled.is_some(),
            "a doubt without cause: {:?}",
            edited.meta.trust.doubt
        );
        if is_trusted && !tags.is_empty() && edited.meta.trust.origin == Some(self.origin()) {
            self.losses.unsettled = None;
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
                keys,
                node,
                locks_meta,
                retired,
                edited,
            } => {
                self.commits += usize::from(!tags.is_empty());
                self.count_write(node);
                self.follow_doubt(&tags, &edited);
                for (tag, row) in tags.iter().zip(&edited.rows) {
                    let highest = self.losses.highest.entry(tag.clone()).or_default();
                    *highest = row.as_ref().map_or(0, |row| row.max_id).max(*highest);
                }
                self.data.commits.retain(|node, _| !retired.contains(node));
                self.data.rows.extend(
                    tags.into_iter()
                        .zip(edited.rows)
                        .filter_map(|(tag, row)| Some((tag, row?))),
                );
                let keys = keys.into_iter().zip(edited.keys);
                let numbered = keys.filter_map(|(key, row)| Some((key, row?)));
                self.data.keys.extend(numbered);
                self.data
                    .commits
                    .extend(node.map(|node| (node, edited.commit_number)));
                self.data.commits.retain(|_, number| *number > 0);
                if locks_meta {
                    self.data.meta = edited.meta;
                }
            }
            Write::Swap {
                guard,
                key,
                old,
                new,
            } => {
                let present = self.data.entries.get(&key).map(|(value, _)| value);
                if present != old.as_ref() || !self.guard_holds(&guard) {
                    return false;
                }
                if guard.node.is_some() {
                    self.count_write(guard.node);
                }
                if let Ok(WorkerRecord { ceiling, .. }) = serde_json::from_str(&new) {
                    self.losses.latest_ceiling = self.losses.latest_ceiling.max(Some(ceiling));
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
