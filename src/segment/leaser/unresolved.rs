//! Learns what became of a commit whose answer never came.
//!
//! If its leases were simply made again, a store that commits just too slowly would use up a tag
//! without one ID being issued. So the node leases nothing more until an empty commit succeeds.
//! That commit reads the node's commit number. No number is used twice, so the earlier commit's
//! number proves that its leases are this node's, and the later commit that they are durable.

use super::Leaser;
use crate::failover::CommitError;
use crate::segment::batch::Batch;
use crate::store::{Scope, TxState};

/// The leases of a commit that may or may not have been applied.
pub(super) struct Unresolved {
    leases: Batch,
    /// The commit numbers that the store can hold only if it was.
    proofs: Vec<u64>,
}

impl Unresolved {
    pub(super) fn new(leases: Batch, commit_number: u64) -> Self {
        Self {
            leases,
            proofs: vec![commit_number],
        }
    }
}

impl Leaser {
    /// Hands out the leases of an unresolved commit, or queues them again if there is no proof.
    pub(super) async fn resolve(&mut self) -> Result<(), CommitError> {
        let Some(mut unresolved) = self.unresolved.take() else {
            return Ok(());
        };
        let mut found = None;
        let read_number = |tx: &mut TxState| found = Some(tx.commit_number);
        let outcome = self.guard.commit(Scope::default(), read_number).await;
        let proof = found.filter(|number| unresolved.proofs.contains(number));
        if let Err(error) = outcome {
            // This commit may be applied too, and then its number replaces the proof.
            if let Some(proof) = proof {
                unresolved.proofs = vec![proof, self.guard.witness().attempted()];
            }
            self.unresolved = Some(unresolved);
            return Err(error);
        }
        self.segments.health.succeeded();
        if proof.is_some() {
            unresolved.leases.apply_commit(&self.segments);
        } else {
            unresolved.leases.requeue_leases(&self.segments);
        }
        Ok(())
    }
}
