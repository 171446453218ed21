//! Commits the keys that have arrived together, and writes back those that the store has lost.
//!
//! They have a commit apart from the leases, so that a lease never shares their locks or failures.

use tracing::error;

use super::Leaser;
use crate::clock::Monotonic;
use crate::failover::CommitError;
use crate::segment::gapless::{Edited, KeyBatch};
use crate::store::{Scope, StoreError, TxState};

impl Leaser {
    /// If the store rejects the keys, halves them until the tag at fault is alone.
    pub(super) async fn commit_keys(&mut self) -> Result<(), CommitError> {
        let mut parts = vec![KeyBatch::gather(&self.segments)];
        while let Some(mut batch) = parts.pop() {
            if batch.is_empty() {
                continue;
            }
            match self.number_keys(&mut batch).await {
                Ok(edited) => parts.push(batch.answer(edited)),
                Err(CommitError::Store(StoreError::Locked(locked))) => {
                    batch.reject_locked(&locked);
                    parts.push(batch);
                }
                Err(CommitError::Store(error @ StoreError::Rejected(_))) => match batch.split() {
                    Some(half) => parts.extend([half, batch]),
                    None => batch.reject(error),
                },
                Err(error) => {
                    for part in parts.into_iter().chain([batch]) {
                        part.requeue(&self.segments);
                    }
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Commits a batch, and holds what that has granted.
    async fn number_keys(&mut self, batch: &mut KeyBatch) -> Result<Edited, CommitError> {
        let needs = batch.plan(&self.segments);
        let mut edited = Edited::default();
        let edit = |tx: &mut TxState| edited = batch.edit(&needs, tx);
        // An answer may rest on a commit of any node.
        let scope = Scope {
            all_nodes: true,
            ..needs.scope()
        };
        let started = Monotonic::now();
        let outcome = self.guard.commit(scope, edit).await;

        let (held, witness) = (&mut self.held_keys, self.guard.witness_mut());
        held.add_proven(&self.segments, witness);
        let granted = std::mem::take(&mut edited.granted);
        match outcome {
            Ok(tx) => {
                self.segments.health.succeeded();
                (self.segments.pace).note_commit(tx.keys.len(), started.elapsed());
                witness.keys_answered(&tx);
                held.add(granted, tx.commit_number, &self.segments, witness);
                Ok(edited)
            }
            Err(error) => {
                if granted.has_keys() {
                    held.add_unanswered(granted, witness);
                }
                Err(error)
            }
        }
    }

    /// Writes back every key in memory. The rows of their tags have been written back before.
    pub(super) async fn repair_keys(&mut self) -> Result<(), CommitError> {
        let held = &mut self.held_keys;
        let mut runs_left = held.runs();
        while runs_left > 0 {
            let part = held.plan_write_back(runs_left);
            runs_left -= part.runs;
            let mut in_conflict = None;
            let write_back = |tx: &mut TxState| in_conflict = held.write_back(&part, tx);
            let cause = match (
                self.guard.repair(part.scope(), write_back).await,
                in_conflict,
            ) {
                (Ok(tx), None) => {
                    held.written_back(part.runs, tx.commit_number);
                    continue;
                }
                (Ok(_), Some(tag)) => format!("a key of the tag '{tag}' has another number now"),
                (Err(CommitError::Store(StoreError::Rejected(cause))), _) => cause,
                (Err(error), _) => return Err(error),
            };
            error!(?cause, "some keys cannot be written back");
            let witness = self.guard.witness_mut();
            held.drop_oldest(part.runs, witness);
            let node = witness.node();
            witness.cannot_repair(format!("node {node} could not write back all of its keys"));
        }
        Ok(())
    }
}
