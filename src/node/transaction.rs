//! Holds back a transaction's results until the other nodes agree with them.

use super::{ChangeError, Node};
use crate::model::Revision;
use crate::segment::{Committed, PendingTransaction};
use crate::store::ServerId;

impl Node {
    /// Waits for a transaction's commit, and until every live node knows that its tags are strict.
    /// That is usually known already, and then costs nothing.
    pub async fn outcome_of<T>(
        &self,
        pending: PendingTransaction<T>,
    ) -> Result<Committed<T>, ChangeError> {
        let committed = self.segments.outcome_of(pending).await?;
        if let Some(store) = &committed.store
            && committed.revision > self.confirmed_on(&store.server)
        {
            // One wait covers the other transactions of that commit too.
            Box::pin(self.confirm(store)).await?;
            *self.confirmed.lock() = (**store).clone();
        }
        Ok(committed)
    }

    fn confirmed_on(&self, server: &ServerId) -> Revision {
        let confirmed = self.confirmed.lock();
        if confirmed.server == *server {
            confirmed.revision
        } else {
            Revision(0)
        }
    }
}
