//! Keeps memory and the store in step: other nodes' changes come in, and forgotten bounds go back.

use tracing::warn;

use super::{Leaser, POLL_INTERVAL};
use crate::clock::Monotonic;
use crate::failover::CommitError;
use crate::model::{Revision, Tag};
use crate::segment::{batch, edit};
use crate::store::{Scope, StoreError, TxState};

impl Leaser {
    /// Reads the store, does what that calls for, and tells the heartbeat what it found.
    pub async fn poll(&mut self) -> Result<(), CommitError> {
        self.next_poll = Monotonic::now() + POLL_INTERVAL;
        let outcome = self.catch_up().await;
        self.failover.publish(self.guard.witness(), self.applied);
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
        let segments = &self.segments;
        let polled = self.guard.witness().last().meta.revision;
        while self.applied < polled {
            let changed = segments
                .store
                .changed(self.applied, batch::MAX_TAGS)
                .await?;
            for (tag, row) in &changed {
                segments.registry.with(tag.as_bytes(), |state| {
                    segments.give_back(tag, state.update_row(row, segments.settings.site));
                    segments.lease_if_due(state);
                });
                self.guard.witness_mut().saw(row.revision);
            }
            self.applied = match changed.get(batch::MAX_TAGS - 1) {
                Some((_, last)) => last.revision.min(polled),
                None => polled,
            };
        }
        Ok(())
    }

    /// Writes back every bound in memory, the busiest tags first.
    async fn repair(&mut self) -> Result<(), CommitError> {
        warn!("the store has forgotten commits; writing back the bounds that this node holds");
        metrics::counter!("idgen_store_repairs_total").increment(1);
        let registry = &self.segments.registry;
        let mut tags = registry.by_age(|state| state.row().is_some()).await;
        for part in tags.rchunks_mut(batch::MAX_TAGS) {
            part.sort();
            self.write_back(part).await?;
        }
        Ok(())
    }

    /// Writes back the bounds of these sorted tags, and rereads their rows.
    async fn write_back(&mut self, tags: &[Tag]) -> Result<(), CommitError> {
        let (registry, site) = (&self.segments.registry, self.segments.settings.site);
        let held: Vec<_> = tags
            .iter()
            .map(|tag| registry.with(tag.as_bytes(), |state| state.row_to_restore(site))?)
            .collect();
        let restore = |tx: &mut TxState| {
            for (row, held) in tx.rows.iter_mut().zip(&held) {
                if let Some(held) = held {
                    edit::restore(row, held);
                }
            }
        };
        let scope = Scope {
            tags,
            ..Scope::default()
        };
        let repaired = self.guard.repair(scope, restore).await?;
        for (tag, row) in tags.iter().zip(&repaired.rows) {
            if let Some(row) = row {
                registry.with(tag.as_bytes(), |state| state.update_row(row, site));
            }
        }
        Ok(())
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
