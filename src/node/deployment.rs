//! A store and its coordinator, as a node finds them at start, and as a tool sees them.

use std::sync::Arc;

use super::identity::{self, StoreIdentity, VerifiedCoordinator};
use super::report::{self, Peer};
use crate::model::Token;
use crate::store::{Coordinator, Scope, Snapshot, Store, StoreError, StoreMeta, TxState};

pub struct Deployment {
    pub store: Arc<dyn Store>,
    /// The store again, where its identity is kept.
    pub sql_coordinator: Arc<dyn Coordinator>,
    pub etcd: Option<Arc<dyn Coordinator>>,
}

impl Deployment {
    pub async fn identity(&self) -> Result<StoreIdentity, StoreError> {
        identity::read(&self.sql_coordinator).await
    }

    /// The header and the server, unless the store is sealed.
    pub async fn read_meta(&self) -> Result<TxState, StoreError> {
        let tx = self.store.transact(Scope::default(), &mut |_| {}).await?;
        if tx.meta.sealed {
            Err(StoreError::sealed())
        } else {
            Ok(tx)
        }
    }

    pub async fn edit_meta(
        &self,
        edit: impl Fn(&mut StoreMeta) + Sync,
    ) -> Result<TxState, StoreError> {
        let scope = Scope {
            lock_meta: true,
            ..Scope::default()
        };
        self.store
            .transact(scope, &mut |tx| edit(&mut tx.meta))
            .await
    }

    /// `None` if no node has served from the store yet.
    pub async fn coordinator(&self) -> Result<Option<VerifiedCoordinator>, StoreError> {
        VerifiedCoordinator::find(&self.sql_coordinator, self.etcd.as_ref()).await
    }

    /// Ties the store to its coordinator for good, if it is not yet.
    pub async fn pair(&self) -> Result<VerifiedCoordinator, StoreError> {
        VerifiedCoordinator::establish(&self.sql_coordinator, self.etcd.as_ref(), Token::fresh())
            .await
    }

    /// The whole coordinator, sealed or not, if there is one yet.
    pub async fn snapshot(&self) -> Result<Option<Snapshot>, StoreError> {
        match self.coordinator().await? {
            Some(coordinator) => coordinator.snapshot_even_if_sealed().await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn live_nodes(&self) -> Result<Vec<Peer>, StoreError> {
        self.snapshot()
            .await?
            .map_or(Ok(Vec::new()), |snapshot| report::live(&snapshot))
    }
}
