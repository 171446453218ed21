//! Commits the transactions that have arrived together.
//!
//! They have a commit apart from the leases, so that a lease never shares their locks or failures.

use super::Leaser;
use crate::clock::Monotonic;
use crate::failover::CommitError;
use crate::segment::transaction::TransactionBatch;
use crate::store::{Scope, StoreError};

/// The most requests that one commit takes from the inbox.
pub(super) const MOST_TRANSACTIONS: usize = 8192;

impl Leaser {
    pub(super) async fn commit_transactions(&mut self) -> Result<(), CommitError> {
        if self.resting_until.is_some() {
            return Ok(());
        }
        let Some(mut batch) = TransactionBatch::gather(&self.segments, self.most_transactions)
        else {
            return Ok(());
        };
        let (tags, requests) = (batch.tags(), batch.requests());
        if requests == 0 {
            batch.requeue();
            return Ok(());
        }
        let scope = Scope {
            tags: &tags,
            lock_meta: batch.writes(),
            ..Scope::default()
        };
        let outcome = self.guard.commit(scope, |tx| batch.edit(tx)).await;
        // Other nodes wait for these locks too, so slow scripts get them only half of the time.
        if !batch.in_slow_runs().is_zero() {
            self.resting_until = Some(Monotonic::now() + batch.in_slow_runs());
        }
        match outcome {
            Ok(tx) => {
                self.segments.health.succeeded();
                self.most_transactions = (2 * self.most_transactions).min(MOST_TRANSACTIONS);
                batch.apply_commit(&tx);
            }
            Err(CommitError::Store(StoreError::Locked(locked))) => batch.reject_locked(&locked),
            // Batches are halved until the request at fault is alone.
            Err(CommitError::Store(StoreError::Rejected(_))) if requests > 1 => {
                self.most_transactions = requests / 2;
                batch.requeue();
            }
            Err(CommitError::Store(error @ StoreError::Rejected(_))) => batch.reject(&error),
            Err(error) => {
                batch.abandon(&error.clone().into());
                return Err(error);
            }
        }
        Ok(())
    }
}
