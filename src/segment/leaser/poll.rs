//! Keeps memory in step with the store, by reading other nodes' changes.

use std::time::Duration;

use super::{Leaser, POLL_INTERVAL};
use crate::clock::Monotonic;
use crate::failover::CommitError;
use crate::model::Revision;
use crate::segment::batch;
use crate::store::{ChangedTag, StoreError};

/// Changes come in series, and their sender waits for this node. So the poll after one comes soon.
const PAUSE_AFTER_CHANGE: Duration = Duration::from_millis(100);

impl Leaser {
    /// Reads the store, does what that calls for, and tells the heartbeat what it found.
    pub async fn poll(&mut self) -> Result<(), CommitError> {
        self.next_poll = Monotonic::now() + POLL_INTERVAL;
        let applied = self.applied;
        let outcome = self.catch_up().await;
        self.poll_pause = if self.applied > applied {
            PAUSE_AFTER_CHANGE
        } else {
            POLL_INTERVAL.min(2 * self.poll_pause)
        };
        self.next_poll = self.next_poll.min(Monotonic::now() + self.poll_pause);
        self.failover
            .publish(self.guard.witness(), self.applied, self.applied_generation);
        outcome
    }

    async fn catch_up(&mut self) -> Result<(), CommitError> {
        let advice = self.advice.borrow_and_update().clone();
        let polled = self.guard.poll(&advice).await;
        let is_restored = matches!(polled, Err(CommitError::ProcessRestored));
        if self.guard.witness_mut().take_stale_buffers() || is_restored {
            self.drop_buffers().await;
        }
        polled?;
        if self.guard.witness().needs_repair() {
            self.repair().await?;
            self.guard.witness_mut().repaired();
            self.guard.poll(&advice).await?;
        }

        // Peers' repairs bring back old revisions, so once they are done every change is read anew.
        let generation = self.guard.witness().generation();
        if self.applied_generation != generation && self.check_trust().is_ok() {
            (self.applied, self.applied_generation) = (Revision(0), generation);
        }
        Ok(self.apply_changes().await?)
    }

    /// Brings every change up to the polled revision to the buffers.
    async fn apply_changes(&mut self) -> Result<(), StoreError> {
        let polled = self.guard.witness().last().meta.revision;
        while self.applied < polled {
            let changed = self
                .segments
                .store
                .changed(self.applied, batch::MAX_TAGS)
                .await?;
            for change in &changed {
                self.apply(change);
                self.guard.witness_mut().saw(change.revision);
            }
            self.applied = match changed.get(batch::MAX_TAGS - 1) {
                Some(last) => last.revision.min(polled),
                None => polled,
            };
        }
        Ok(())
    }

    fn apply(&self, change: &ChangedTag) {
        let (segments, tag) = (&self.segments, &change.tag);
        segments.registry.with(tag.as_bytes(), |state| {
            let is_news = state
                .row()
                .is_some_and(|row| row.revision < change.revision);
            match &change.row {
                Ok(row) => {
                    segments.give_back(tag, state.update_row(row, segments.settings.site));
                    segments.lease_if_due(state);
                }
                // A change that cannot be read may rule out any of the buffered IDs.
                Err(_) if is_news => drop(state.surrender()),
                Err(_) => {}
            }
        });
    }

    /// Skips every buffered ID, and gives none back.
    async fn drop_buffers(&self) {
        let registry = &self.segments.registry;
        for tag in registry.by_age(|_| true).await {
            registry.with(tag.as_bytes(), |state| state.surrender());
        }
        self.segments.inbox.lock().give_backs.clear();
    }
}
