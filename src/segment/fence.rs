//! Notices a store that has gone back in time, before anything is leased from it.
//!
//! Every commit writes a higher number into the node's own row. A store that shows a number below
//! the last one acknowledged, or a revision below one already seen, has forgotten commits.

use crate::model::{Revision, Token};
use crate::store::{Ledger, Scope, ServerId, Store, StoreError};

pub struct Fence {
    node: Token,
    /// Rises with every attempt, so that a commit with an unknown outcome shares no number.
    attempted: u64,
    acknowledged: u64,
    revision: Revision,
    server: ServerId,
}

/// Why a fenced transaction granted nothing.
pub enum Setback {
    /// The store is not the one last polled. Nothing was written.
    Unsound,
    Failed(StoreError),
}

impl Fence {
    pub fn new(node: Token) -> Self {
        Self { node, attempted: 0, acknowledged: 0, revision: Revision(0), server: ServerId::default() }
    }

    pub fn server(&self) -> &ServerId {
        &self.server
    }

    /// Reads the header, and whether the store has forgotten anything.
    pub async fn poll(&mut self, store: &dyn Store) -> Result<(Ledger, bool), StoreError> {
        let ledger = store.transact(Scope { node: Some(self.node), ..Scope::default() }, &mut |_| {}).await?;
        if ledger.header.sealed {
            return Err(StoreError::sealed());
        }
        let forgot = self.has_forgotten(&ledger);
        self.server = ledger.server.clone();
        self.saw(ledger.header.revision);
        Ok((ledger, forgot))
    }

    pub fn saw(&mut self, revision: Revision) {
        self.revision = self.revision.max(revision);
    }

    /// Commits `edit` under a new number, unless the store has changed under this node.
    pub async fn commit(
        &mut self,
        store: &dyn Store,
        scope: Scope<'_>,
        mut edit: impl FnMut(&mut Ledger) + Send,
    ) -> Result<Ledger, Setback> {
        self.numbered(store, scope, |fence, ledger| {
            let sound = !fence.has_forgotten(ledger) && !ledger.header.sealed;
            sound.then(|| edit(ledger)).is_some()
        })
        .await
    }

    /// Commits part of a repair, which needs only that the server is still the one last polled.
    pub async fn repair(
        &mut self,
        store: &dyn Store,
        scope: Scope<'_>,
        mut edit: impl FnMut(&mut Ledger) + Send,
    ) -> Result<Ledger, Setback> {
        self.numbered(store, Scope { lock_header: true, ..scope }, |fence, ledger| {
            ledger.header.revision = ledger.header.revision.max(fence.revision);
            edit(ledger);
            true
        })
        .await
    }

    /// Deletes the node's row.
    pub async fn leave(&self, store: &dyn Store) -> Result<(), StoreError> {
        let scope = Scope { node: Some(self.node), ..Scope::default() };
        store.transact(scope, &mut |ledger| ledger.commit = 0).await.map(drop)
    }

    async fn numbered(
        &mut self,
        store: &dyn Store,
        scope: Scope<'_>,
        mut edit: impl FnMut(&Self, &mut Ledger) -> bool + Send,
    ) -> Result<Ledger, Setback> {
        self.attempted += 1;
        let mut edit_and_number = |ledger: &mut Ledger| {
            if ledger.server == self.server && edit(self, ledger) {
                ledger.commit = self.attempted;
            }
        };
        let scope = Scope { node: Some(self.node), ..scope };
        let ledger = store.transact(scope, &mut edit_and_number).await.map_err(Setback::Failed)?;
        if ledger.commit != self.attempted {
            return Err(Setback::Unsound);
        }
        self.acknowledged = self.attempted;
        self.saw(ledger.header.revision);
        Ok(ledger)
    }

    fn has_forgotten(&self, ledger: &Ledger) -> bool {
        ledger.commit < self.acknowledged || ledger.header.revision < self.revision
    }
}
