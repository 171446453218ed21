//! The one task that writes a node's tags to the store, and reads other nodes' changes from it.

mod evict;
mod give_back;
mod keys;
mod poll;
mod repair;
mod transact;
mod unresolved;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rand::{Rng, RngExt};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use self::unresolved::Unresolved;
use super::batch::Batch;
use super::gapless::HeldKeys;
use super::inbox::MOST_QUEUED;
use super::registry::Registry;
use super::{Reader, Segments, Settings, query};
use crate::clock::{Clock, Monotonic};
use crate::failover::{Advice, CommitError, CommitGuard, Failover, Standing};
use crate::model::{Revision, Tag};
use crate::store::{Health, Scope, StoreError};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The task that leases, changes, gives back and repairs a node's tags, one commit at a time.
pub struct Leaser {
    segments: Arc<Segments>,
    guard: CommitGuard,
    failover: Arc<Failover>,
    advice: watch::Receiver<Advice>,
    started: Monotonic,
    next_poll: Monotonic,
    /// How long after a poll the next one follows, if that is sooner than usual.
    poll_pause: Duration,
    /// Every change up to here has reached the buffers.
    applied: Revision,
    /// The witness's generation in which those changes were read.
    applied_generation: u64,
    /// The tags chosen to leave memory, in key order, which is the store's quickest.
    to_evict: VecDeque<Tag>,
    unresolved: Option<Unresolved>,
    held_keys: HeldKeys,
    /// How many transactions the next commit may take.
    most_transactions: usize,
    /// No transaction runs until then.
    resting_until: Option<Monotonic>,
}

/// Whether the leaser may have more to do at once.
enum Work {
    More,
    Done,
}

impl Leaser {
    /// Nothing is leased before the heartbeat advises that the database server has settled.
    pub fn new(
        guard: CommitGuard,
        failover: &Arc<Failover>,
        settings: Settings,
        clock: Clock,
        rng: &mut impl Rng,
    ) -> (Self, Reader) {
        let (reads, requests) = mpsc::channel(MOST_QUEUED);
        let segments = Arc::new(Segments {
            store: guard.store().clone(),
            settings,
            clock,
            registry: Registry::new(rng.random()),
            health: Health::new("store"),
            uptime: 0.into(),
            has_hash_fields: false.into(),
            inbox: Default::default(),
            inbox_filled: Default::default(),
            pace: Default::default(),
            reads,
            listings: Semaphore::new(query::MOST_LISTINGS),
        });
        let reader = Reader {
            segments: segments.clone(),
            requests,
        };
        let started = Monotonic::now();
        let leaser = Self {
            segments,
            applied: guard.witness().last().meta.revision,
            applied_generation: guard.witness().generation(),
            guard,
            failover: failover.clone(),
            advice: failover.advice.subscribe(),
            started,
            next_poll: started,
            poll_pause: POLL_INTERVAL,
            to_evict: VecDeque::new(),
            unresolved: None,
            held_keys: HeldKeys::default(),
            most_transactions: transact::MOST_TRANSACTIONS,
            resting_until: None,
        };
        (leaser, reader)
    }

    pub fn segments(&self) -> &Arc<Segments> {
        &self.segments
    }

    /// Works until `stop`, and lets the commit in flight end. It fails only if the node must stop.
    pub async fn run(&mut self, stop: &CancellationToken) -> Result<(), CommitError> {
        while !stop.is_cancelled() {
            let started = Monotonic::now();
            self.segments
                .uptime
                .store((started - self.started).as_secs() as u32, Ordering::Relaxed);
            match self.run_once().await {
                Ok(Work::More) => tokio::task::yield_now().await,
                Ok(Work::Done) => tokio::select! {
                    biased;
                    () = stop.cancelled() => {}
                    () = self.segments.inbox_filled.notified() => {}
                    _ = self.advice.changed() => self.next_poll = started,
                    () = sleep_until(self.resting_until.unwrap_or(self.next_poll)) => {}
                },
                Err(error @ CommitError::ProcessRestored) => return Err(error),
                Err(error) => {
                    self.segments.health.failed(started, &error.into());
                    self.next_poll = started;
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
        Ok(())
    }

    /// Records the node's stop. If the store is in doubt, this is the node's last chance to vouch.
    pub async fn leave(&mut self) -> Result<(), CommitError> {
        self.poll().await?;
        Ok(self.guard.leave().await?)
    }

    async fn run_once(&mut self) -> Result<Work, CommitError> {
        self.resting_until.take_if(|end| Monotonic::now() >= *end);
        if Monotonic::now() >= self.next_poll || self.advice.has_changed().unwrap_or(false) {
            self.poll().await?;
        }
        if let Err(obstacle) = self.check_trust() {
            // The pause of a starting node is no failure.
            if self.guard.witness().generation() > 0 || self.failover.doubt().is_some() {
                self.segments.health.failed(Monotonic::now(), &obstacle);
            }
            return Ok(Work::Done);
        }
        self.resolve().await?;
        let excess = self.excess_tags();
        let mut batch = Batch::gather(&self.segments);
        self.evict_excess(&mut batch, excess).await;
        // After a failure even an empty batch is committed: a store whose disk is full can still
        // be read, so only a write shows that it has recovered.
        let has_work = !batch.is_empty() || self.segments.health.last_error().is_some();
        if has_work {
            let (rows, started) = (batch.len(), Monotonic::now());
            self.commit(batch).await?;
            self.segments.pace.note_commit(rows, started.elapsed());
        }
        self.commit_transactions().await?;
        self.commit_keys().await?;
        let inbox = self.segments.inbox.lock();
        let may_transact = !inbox.callers.is_empty() && self.resting_until.is_none();
        let has_queued = may_transact || inbox.has_batch_work() || !inbox.keys.is_empty();
        if !has_work && !has_queued && self.to_evict.is_empty() {
            return Ok(Work::Done);
        }
        Ok(Work::More)
    }

    /// Fails with the reason if nothing but a repair may be written now.
    fn check_trust(&self) -> Result<(), StoreError> {
        let witness = self.guard.witness();
        let has_settled = self.advice.borrow().has_settled(&witness.last().server);
        match witness.standing() {
            Standing::Trusted if has_settled => Ok(()),
            Standing::Trusted | Standing::Unchecked => Err(CommitError::StoreChanged.into()),
            Standing::InDoubt(doubt) | Standing::Outside(doubt) => Err(doubt),
        }
    }

    /// Commits a batch. If the store rejects it, halves it until the tag at fault is alone.
    /// Tags whose rows are locked fail alone too.
    async fn commit(&mut self, batch: Batch) -> Result<(), CommitError> {
        let segments = self.segments.clone();
        let mut parts = vec![batch];
        while let Some(mut batch) = parts.pop() {
            let (tags, started) = (batch.tags(), Monotonic::now());
            let attempted_before = self.guard.witness().attempted();
            let scope = Scope {
                tags: &tags,
                lock_meta: batch.has_changes(),
                ..Scope::default()
            };
            match self
                .guard
                .commit(scope, |tx| batch.edit(tx, &segments.settings))
                .await
            {
                Ok(_) => {
                    metrics::histogram!("idgen_lease_seconds").record(started.elapsed());
                    segments.health.succeeded();
                    batch.apply_commit(&segments);
                }
                Err(CommitError::Store(StoreError::Locked(locked))) => {
                    batch.reject_locked(&locked, &segments);
                    if !batch.is_empty() {
                        parts.push(batch);
                    }
                }
                Err(CommitError::Store(error @ StoreError::Rejected(_))) if !tags.is_empty() => {
                    match batch.split() {
                        Some(half) => parts.extend([half, batch]),
                        None => {
                            let (tag, cause) = (tags[0].as_str(), error.to_string());
                            debug!(?tag, ?cause, "the store rejected a tag");
                            batch.reject(&error, &segments);
                        }
                    }
                }
                Err(error) => {
                    let cause = error.clone().into();
                    let number = self.guard.witness().attempted();
                    if number > attempted_before && batch.has_leased() {
                        batch.keep_only_leases(&cause, &segments);
                        self.unresolved = Some(Unresolved::new(batch, number));
                    } else {
                        parts.push(batch);
                    }
                    for mut part in parts {
                        part.keep_only_leases(&cause, &segments);
                        part.requeue_leases(&segments);
                    }
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}
