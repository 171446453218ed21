//! Holds back a transaction's results until the other nodes agree with them.

use super::{ChangeError, Node};
use crate::clock::Monotonic;
use crate::model::Revision;
use crate::segment::{Committed, PendingTransaction};

impl Node {
    /// Waits for a transaction's commit, and until every live node knows that its tags are strict.
    /// That is usually known already, and then costs nothing.
    pub async fn outcome_of<T>(
        &self,
        pending: PendingTransaction<T>,
    ) -> Result<Committed<T>, ChangeError> {
        let committed = self.segments.outcome_of(pending).await?;
        if let Some(store) = &committed.store
            && committed.revision > Revision(0)
            && !self.is_confirmed(&store.server, committed.revision)
        {
            // One wait covers the other transactions of that commit too.
            Box::pin(self.confirm(store, Monotonic::now())).await?;
        }
        Ok(committed)
    }
}
