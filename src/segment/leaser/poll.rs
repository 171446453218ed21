//! Keeps memory and the store in step: other nodes' changes come in, and forgotten bounds go back.

use tracing::warn;

use super::{Leaser, POLL_INTERVAL};
use crate::clock::Monotonic;
use crate::model::Revision;
use crate::segment::{Progress, Segments, batch, edit};
use crate::store::{Scope, ServerId, StoreError, TxState};

impl Leaser {
    pub(super) async fn poll(&mut self) -> Result<(), StoreError> {
        self.next_poll = Monotonic::now() + POLL_INTERVAL;
        let (tx, forgot) = self.fence.poll(&*self.segments.store).await?;
        self.needs_repair |= forgot;
        if self.needs_repair {
            self.repair().await?;
            self.needs_repair = false;
        }
        // Peers' repairs bring back old stamps, so once they are done every stamp is read anew.
        if self.applied.server != tx.server && self.is_trusted() {
            self.applied = Progress {
                server: tx.server.clone(),
                revision: Revision(0),
            };
        }
        if self.applied.revision < tx.meta.revision {
            self.apply_changes().await?;
            // A tool's commit takes a revision that no tag has.
            self.applied.revision = self.applied.revision.max(tx.meta.revision);
        }
        self.publish(tx.server);
        Ok(())
    }

    async fn apply_changes(&mut self) -> Result<(), StoreError> {
        let segments = &self.segments;
        loop {
            let changed = segments
                .store
                .changed(self.applied.revision, batch::MAX_TAGS)
                .await?;
            for (tag, row) in &changed {
                segments.registry.with(tag.as_bytes(), |state| {
                    state.read(row, segments.settings.site);
                    segments.lease_if_due(state);
                });
                self.applied.revision = row.revision;
                self.fence.saw(row.revision);
            }
            if changed.len() < batch::MAX_TAGS {
                return Ok(());
            }
        }
    }

    fn publish(&self, server: ServerId) {
        let progress = Progress {
            server,
            revision: self.applied.revision,
        };
        if std::mem::replace(&mut *self.segments.progress.lock(), progress.clone()) != progress {
            self.segments.progressed.notify_one();
        }
    }

    /// Writes back every bound in memory, the busiest tags first, and rereads their rows.
    async fn repair(&mut self) -> Result<(), StoreError> {
        warn!("the store has forgotten commits; writing back the bounds that this node holds");
        metrics::counter!("idgen_store_repairs_total").increment(1);
        let Segments {
            registry,
            store,
            settings,
            ..
        } = &*self.segments;
        let mut rest = registry.by_age(|state| state.row().is_some()).await;
        loop {
            let mut tags = rest.split_off(rest.len().saturating_sub(batch::MAX_TAGS));
            tags.sort();
            let remembered: Vec<_> = tags
                .iter()
                .map(|tag| registry.with(tag.as_bytes(), |state| state.remembered(settings.site)))
                .collect();
            let restore = |tx: &mut TxState| {
                for (row, remembered) in tx.rows.iter_mut().zip(&remembered) {
                    remembered
                        .iter()
                        .flatten()
                        .for_each(|remembered| edit::restore(row, remembered));
                }
            };
            let repaired = self
                .fence
                .repair(
                    &**store,
                    Scope {
                        tags: &tags,
                        ..Scope::default()
                    },
                    restore,
                )
                .await?;
            for (tag, row) in tags.iter().zip(&repaired.rows) {
                row.as_ref().and_then(|row| {
                    registry.with(tag.as_bytes(), |state| state.read(row, settings.site))
                });
            }
            if rest.is_empty() {
                return Ok(());
            }
        }
    }
}
