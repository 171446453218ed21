//! Runs a node's transactions, and shows each of them to its [`Witness`].

use std::sync::Arc;

use super::witness::Refusal;
use super::{Advice, Replication, Standing, Witness, check};
use crate::model::Token;
use crate::store::{Scope, Store, StoreError, TxState};

/// A node's only way to write tags. It numbers each commit, and makes none on a changed store.
pub struct CommitGuard {
    store: Arc<dyn Store>,
    witness: Witness,
}

/// Why a guarded transaction granted nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommitError {
    /// The store is not as it was last polled. Nothing was written.
    #[error("the database server has changed, and leases wait until every node has checked it")]
    StoreChanged,
    /// The node must stop at once, and give nothing back.
    #[error(
        "the store has commits of this node that this process never made, so the process was \
         restored from a snapshot, and what it holds may have been issued; start it afresh"
    )]
    ProcessRestored,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl CommitGuard {
    /// Reads the store once, and writes nothing. A store without a secret will be given `secret`.
    pub async fn open(
        store: Arc<dyn Store>,
        node: Token,
        replication: Replication,
        secret: Token,
    ) -> Result<Self, StoreError> {
        let first = store.transact(Scope::default(), &mut |_| {}).await?;
        let witness = Witness::new(node, replication, secret, &first);
        Ok(Self { store, witness })
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    pub fn witness(&self) -> &Witness {
        &self.witness
    }

    pub fn witness_mut(&mut self) -> &mut Witness {
        &mut self.witness
    }

    /// Reads the store, and commits what the witness then has to say. That is usually nothing.
    pub async fn poll(&mut self, advice: &Advice) -> Result<(), CommitError> {
        let scope = Scope {
            node: Some(self.witness.node()),
            all_nodes: true,
            ..Scope::default()
        };
        let mut tx = self.store.transact(scope, &mut |_| {}).await?;
        self.witness.observe(&tx)?;
        if !self.witness.reconcile(&mut tx, advice) {
            return Ok(());
        }

        let witness = &mut self.witness;
        let mut has_edited = Ok(false);
        let mut edit = |tx: &mut TxState| {
            has_edited = witness.observe(tx).map(|()| witness.reconcile(tx, advice));
            if has_edited == Ok(true) {
                witness.number(tx);
            }
        };
        let scope = Scope {
            lock_meta: true,
            ..scope
        };
        let tx = self.store.transact(scope, &mut edit).await?;
        if has_edited? {
            self.witness.reconciled(&tx);
        }
        Ok(())
    }

    /// Commits `edit`, unless the store has changed or is in doubt.
    pub async fn commit(
        &mut self,
        scope: Scope<'_>,
        edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, CommitError> {
        self.numbered(scope, |tx| check(tx).is_ok(), edit).await
    }

    /// Commits part of a repair, which only raises bounds, and so is safe on a store in doubt.
    pub async fn repair(
        &mut self,
        scope: Scope<'_>,
        edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, CommitError> {
        self.numbered(scope, |_| true, edit).await
    }

    /// Removes the node's row, if the store is trusted. Otherwise a peer retires the node later.
    pub async fn leave(&self) -> Result<(), StoreError> {
        if self.witness.standing() != Standing::Trusted {
            return Ok(());
        }
        let scope = Scope {
            node: Some(self.witness.node()),
            lock_meta: true,
            ..Scope::default()
        };
        let mut edit = |tx: &mut TxState| {
            if self.witness.is_unchanged(tx) && check(tx).is_ok() {
                self.witness.depart(tx);
            }
        };
        self.store.transact(scope, &mut edit).await.map(drop)
    }

    async fn numbered(
        &mut self,
        scope: Scope<'_>,
        allows: fn(&TxState) -> bool,
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, CommitError> {
        let scope = Scope {
            node: Some(self.witness.node()),
            ..scope
        };
        let witness = &mut self.witness;
        let mut has_edited = false;
        let mut edit_and_number = |tx: &mut TxState| {
            has_edited = witness.is_unchanged(tx) && allows(tx);
            if has_edited {
                edit(tx);
                witness.number(tx);
            }
        };
        let tx = self.store.transact(scope, &mut edit_and_number).await?;
        if !has_edited {
            return Err(CommitError::StoreChanged);
        }
        self.witness.committed(&tx);
        Ok(tx)
    }
}

impl From<Refusal> for CommitError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Store(error) => Self::Store(error),
            Refusal::ProcessRestored => Self::ProcessRestored,
        }
    }
}

impl From<CommitError> for StoreError {
    fn from(error: CommitError) -> Self {
        match error {
            CommitError::Store(error) => error,
            other => Self::Unavailable(other.to_string()),
        }
    }
}
