//! Writes back the bounds that a store may have forgotten.
//!
//! A repair succeeds only if the store then has every bound that this node holds, since the node
//! goes on to vouch for that.

use std::slice;
use std::sync::Arc;

use tracing::warn;

use super::Leaser;
use crate::failover::CommitError;
use crate::model::{Tag, TagRow};
use crate::segment::period::PeriodCounter;
use crate::segment::state::Role;
use crate::segment::{batch, create, edit};
use crate::store::{Scope, StoreError, TxState};

impl Leaser {
    /// Writes back every bound in memory, the busiest tags first, and then every key.
    pub(super) async fn repair(&mut self) -> Result<(), CommitError> {
        warn!("the store has forgotten commits; writing back the bounds that this node holds");
        metrics::counter!("idgen_store_repairs_total").increment(1);
        (self.held_keys).add_proven(&self.segments, self.guard.witness_mut());
        let registry = &self.segments.registry;
        let mut tags = registry.by_age(|state| state.row().is_some()).await;
        for part in tags.rchunks_mut(batch::MAX_TAGS) {
            part.sort();
            self.write_back_around_faults(part.to_vec()).await?;
        }
        self.repair_keys().await
    }

    /// A row that is locked or rejected is dealt with alone. A commit always follows that, if only
    /// an empty one, to show that the store has not changed meanwhile.
    async fn write_back_around_faults(&mut self, tags: Vec<Tag>) -> Result<(), CommitError> {
        let mut parts = vec![tags];
        while let Some(mut tags) = parts.pop() {
            let cause = match self.write_back(&tags).await {
                Ok(()) => continue,
                Err(CommitError::Store(cause)) => cause,
                Err(error) => return Err(error),
            };
            let at_fault = match (&cause, tags.len()) {
                (StoreError::Locked(locked), _) => locked.clone(),
                (StoreError::Rejected(_), 1) => tags.clone(),
                (StoreError::Rejected(_), length @ 2..) => {
                    parts.extend([tags.split_off(length / 2), tags]);
                    continue;
                }
                _ => return Err(cause.into()),
            };
            for tag in &at_fault {
                self.secure_bound(tag, &cause).await?;
            }
            tags.retain(|tag| at_fault.binary_search(tag).is_err());
            parts.push(tags);
        }
        Ok(())
    }

    /// Writes back the bounds of these sorted tags, and rereads their rows.
    async fn write_back(&mut self, tags: &[Tag]) -> Result<(), CommitError> {
        let held: Vec<_> = tags
            .iter()
            .map(|tag| (self.held(tag), self.period(tag)))
            .collect();
        let restore = |tx: &mut TxState| {
            for ((tag, slot), (held, period)) in tags.iter().zip(&mut tx.rows).zip(&held) {
                if let Some(held) = held {
                    create::restore(tag, period.as_deref(), slot, held, &tx.meta);
                }
            }
        };
        let scope = Scope {
            tags,
            ..Scope::default()
        };
        let repaired = self.guard.repair(scope, restore).await?;
        let (registry, site) = (&self.segments.registry, self.segments.settings.site);
        for (tag, row) in tags.iter().zip(&repaired.rows) {
            if let Some(row) = row {
                registry.with(tag.as_bytes(), |state| state.update_row(row, site));
            }
        }
        Ok(())
    }

    /// Makes sure of the bound of a tag that could not be written back, or fails with `cause`.
    async fn secure_bound(&self, tag: &Tag, cause: &StoreError) -> Result<(), StoreError> {
        let store = &self.segments.store;
        let Some(held) = self.held(tag) else {
            return Ok(());
        };
        let stored = match store.read(slice::from_ref(tag)).await {
            Ok(mut rows) => rows.remove(0),
            // It is leased from as soon as it is corrected, which may be after this node has gone.
            Err(StoreError::Rejected(_)) => return store.raise_damaged(tag, held.max_id).await,
            Err(error) => return Err(error),
        };
        let mut restored = stored.clone();
        edit::restore(&mut restored, &held);
        if restored != stored {
            return Err(cause.clone());
        }
        Ok(())
    }

    fn period(&self, tag: &Tag) -> Option<Arc<PeriodCounter>> {
        self.segments
            .registry
            .with(tag.as_bytes(), |state| match state.role() {
                Role::Period { counter, .. } => Some(counter.clone()),
                Role::Counter | Role::Formatted(_) => None,
            })?
    }

    fn held(&self, tag: &Tag) -> Option<TagRow> {
        let (registry, site) = (&self.segments.registry, self.segments.settings.site);
        registry.with(tag.as_bytes(), |state| state.row_to_restore(site))?
    }
}
