//! The one task that writes a node's tags to the store, and reads other nodes' changes from it.

mod evict;
mod poll;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rand::{Rng, RngExt};
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::batch::Batch;
use super::fence::{CommitError, CommitGuard};
use super::registry::Registry;
use super::state::TagState;
use super::{Progress, Segments, Settings};
use crate::clock::{Clock, Monotonic};
use crate::model::{Tag, Token};
use crate::store::{Health, Scope, Store, StoreError};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Leaser {
    segments: Arc<Segments>,
    fence: CommitGuard,
    started: Monotonic,
    next_poll: Monotonic,
    needs_repair: bool,
    /// Every change up to here has reached the buffers.
    applied: Progress,
    /// Idle tags chosen to leave memory.
    victims: Vec<Tag>,
}

impl Leaser {
    /// Reads the store once. Nothing is leased before [`Segments::trust`] names its server.
    pub async fn open(
        store: Arc<dyn Store>,
        settings: Settings,
        clock: Clock,
        rng: &mut (impl Rng + Send),
    ) -> Result<Self, StoreError> {
        let mut fence = CommitGuard::new(Token::random(rng));
        let (tx, _) = fence.poll(&*store).await?;
        let applied = Progress {
            server: tx.server,
            revision: tx.meta.revision,
        };
        let segments = Arc::new(Segments {
            store,
            settings,
            clock,
            registry: Registry::new(rng.random()),
            health: Health::new("store"),
            uptime: 0.into(),
            inbox: Default::default(),
            inbox_filled: Default::default(),
            progress: applied.clone().into(),
            progressed: Default::default(),
        });
        let started = Monotonic::now();
        Ok(Self {
            segments,
            fence,
            started,
            next_poll: started,
            needs_repair: false,
            applied,
            victims: Vec::new(),
        })
    }

    pub fn segments(&self) -> &Arc<Segments> {
        &self.segments
    }

    /// Works until `stop`, lets the commit in flight land, and gives back what was not issued.
    pub async fn run(mut self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            let started = Monotonic::now();
            self.segments
                .uptime
                .store((started - self.started).as_secs() as u32, Ordering::Relaxed);
            match self.turn().await {
                Ok(true) => tokio::task::yield_now().await,
                Ok(false) => tokio::select! {
                    biased;
                    () = self.segments.inbox_filled.notified() => {}
                    () = sleep_until(self.next_poll) => {}
                    () = stop.cancelled() => {}
                },
                Err(error) => {
                    self.segments.health.failed(started, &error);
                    self.next_poll = started;
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
        if let Err(error) = self.close().await {
            warn!(cause = ?error.to_string(), "could not give back the unissued IDs, so they are skipped");
        }
    }

    /// Returns whether there may be more to do.
    async fn turn(&mut self) -> Result<bool, StoreError> {
        let trusted = self.is_trusted();
        if Monotonic::now() >= self.next_poll
            || (trusted && self.applied.server != *self.fence.server())
        {
            self.poll().await?;
        }
        if !self.is_trusted() {
            self.segments.health.failed(Monotonic::now(), &settling());
            return Ok(false);
        }
        let mut batch = Batch::gather(&self.segments);
        self.choose_victims().await;
        self.evict(&mut batch, TagState::is_idle);
        // Only a write shows that a store has recovered: one with a full disk can still be read.
        if batch.is_empty() && self.segments.health.last_error().is_none() {
            return Ok(!self.victims.is_empty() || !self.segments.inbox.lock().changes.is_empty());
        }
        self.commit(batch).await.map(|()| true)
    }

    fn is_trusted(&self) -> bool {
        self.segments.inbox.lock().trusted.as_ref() == Some(self.fence.server())
    }

    /// Commits a batch. If the store rejects it, halves it until the tag at fault is alone.
    async fn commit(&mut self, batch: Batch) -> Result<(), StoreError> {
        let segments = self.segments.clone();
        let mut parts = vec![batch];
        while let Some(mut batch) = parts.pop() {
            let (tags, started) = (batch.tags(), Monotonic::now());
            let scope = Scope {
                tags: &tags,
                lock_meta: batch.has_changes(),
                node: None,
                all_nodes: false,
            };
            match self
                .fence
                .commit(&*segments.store, scope, |tx| {
                    batch.edit(tx, &segments.settings)
                })
                .await
            {
                Ok(committed) => {
                    metrics::histogram!("idgen_lease_seconds").record(started.elapsed());
                    segments.health.succeeded();
                    batch.land(&committed, &segments);
                }
                Err(CommitError::Failed(error @ StoreError::Rejected(_))) if !tags.is_empty() => {
                    match batch.split() {
                        Some(half) => parts.extend([half, batch]),
                        None => {
                            debug!(tag = ?tags[0].as_str(), cause = ?error.to_string(), "the store rejected a tag");
                            batch.reject(&error, &segments);
                        }
                    }
                }
                Err(setback) => {
                    let error = setback.into();
                    parts
                        .into_iter()
                        .chain([batch])
                        .for_each(|part| part.requeue(&error, &segments));
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    async fn close(&mut self) -> Result<(), StoreError> {
        self.poll().await?;
        if !self.is_trusted() {
            return Err(settling());
        }
        self.victims = self.segments.registry.by_age(|_| true).await;
        while !self.victims.is_empty() {
            let mut batch = Batch::default();
            self.evict(&mut batch, |_| true);
            self.commit(batch).await?;
        }
        self.fence.leave(&*self.segments.store).await
    }
}

fn settling() -> StoreError {
    StoreError::Unavailable(
        "the database server has changed, and leases wait until every node has checked it".into(),
    )
}

impl From<CommitError> for StoreError {
    fn from(setback: CommitError) -> Self {
        match setback {
            CommitError::StoreChanged => settling(),
            CommitError::Failed(error) => error,
        }
    }
}
