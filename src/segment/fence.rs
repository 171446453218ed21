//! Notices a store that has gone back in time, before anything is leased from it.
//!
//! Every commit writes a higher number into the node's own row. A store that shows a number below
//! the last one acknowledged, or a revision below one already seen, has forgotten commits.

use crate::model::{Revision, Token};
use crate::store::{Scope, ServerId, Store, StoreError, TxState};

pub struct CommitGuard {
    node: Token,
    /// Rises with every attempt, so that a commit with an unknown outcome shares no number.
    attempted: u64,
    acknowledged: u64,
    revision: Revision,
    server: ServerId,
}

/// Why a fenced transaction granted nothing.
pub enum CommitError {
    /// The store is not the one last polled. Nothing was written.
    StoreChanged,
    Failed(StoreError),
}

impl CommitGuard {
    pub fn new(node: Token) -> Self {
        Self {
            node,
            attempted: 0,
            acknowledged: 0,
            revision: Revision(0),
            server: ServerId::default(),
        }
    }

    pub fn server(&self) -> &ServerId {
        &self.server
    }

    /// Reads the header, and whether the store has forgotten anything.
    pub async fn poll(&mut self, store: &dyn Store) -> Result<(TxState, bool), StoreError> {
        let tx = store
            .transact(
                Scope {
                    node: Some(self.node),
                    ..Scope::default()
                },
                &mut |_| {},
            )
            .await?;
        if tx.meta.sealed {
            return Err(StoreError::sealed());
        }
        let forgot = self.has_forgotten(&tx);
        self.server = tx.server.clone();
        self.saw(tx.meta.revision);
        Ok((tx, forgot))
    }

    pub fn saw(&mut self, revision: Revision) {
        self.revision = self.revision.max(revision);
    }

    /// Commits `edit` under a new number, unless the store has changed under this node.
    pub async fn commit(
        &mut self,
        store: &dyn Store,
        scope: Scope<'_>,
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, CommitError> {
        self.numbered(store, scope, |fence, tx| {
            let sound = !fence.has_forgotten(tx) && !tx.meta.sealed;
            sound.then(|| edit(tx)).is_some()
        })
        .await
    }

    /// Commits part of a repair, which needs only that the server is still the one last polled.
    pub async fn repair(
        &mut self,
        store: &dyn Store,
        scope: Scope<'_>,
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, CommitError> {
        self.numbered(
            store,
            Scope {
                lock_meta: true,
                ..scope
            },
            |fence, tx| {
                tx.meta.revision = tx.meta.revision.max(fence.revision);
                edit(tx);
                true
            },
        )
        .await
    }

    /// Deletes the node's row.
    pub async fn leave(&self, store: &dyn Store) -> Result<(), StoreError> {
        let scope = Scope {
            node: Some(self.node),
            ..Scope::default()
        };
        store
            .transact(scope, &mut |tx| tx.commit_number = 0)
            .await
            .map(drop)
    }

    async fn numbered(
        &mut self,
        store: &dyn Store,
        scope: Scope<'_>,
        mut edit: impl FnMut(&Self, &mut TxState) -> bool + Send,
    ) -> Result<TxState, CommitError> {
        self.attempted += 1;
        let mut edit_and_number = |tx: &mut TxState| {
            if tx.server == self.server && edit(self, tx) {
                tx.commit_number = self.attempted;
            }
        };
        let scope = Scope {
            node: Some(self.node),
            ..scope
        };
        let tx = store
            .transact(scope, &mut edit_and_number)
            .await
            .map_err(CommitError::Failed)?;
        if tx.commit_number != self.attempted {
            return Err(CommitError::StoreChanged);
        }
        self.acknowledged = self.attempted;
        self.saw(tx.meta.revision);
        Ok(tx)
    }

    fn has_forgotten(&self, tx: &TxState) -> bool {
        tx.commit_number < self.acknowledged || tx.meta.revision < self.revision
    }
}
