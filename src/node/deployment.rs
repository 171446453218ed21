//! A store and its coordinator, as a node finds them at start, and as a tool sees them.

use std::sync::Arc;

use super::identity::{self, StoreIdentity, VerifiedCoordinator};
use super::report::{self, Peer};
use crate::failover;
use crate::model::{Site, Token};
use crate::store::etcd::{self, EtcdUrl};
use crate::store::sql::{self, SqlStore};
use crate::store::{Coordinator, Scope, Snapshot, Store, StoreError, TxState};

/// Everything that the nodes of one deployment share.
pub struct Deployment {
    pub store: Arc<dyn Store>,
    /// The store again, where its identity is kept.
    pub sql_coordinator: Arc<dyn Coordinator>,
    pub etcd: Option<Arc<dyn Coordinator>>,
}

impl Deployment {
    /// Opens a store that has been initialised for this site and table. Creates nothing.
    pub async fn open(
        store: &sql::Settings,
        etcd: Option<&EtcdUrl>,
        site: Site,
    ) -> Result<Self, StoreError> {
        let deployment = Self::of(SqlStore::open(store).await?, etcd)?;
        identity::check_settings(deployment.identity().await?, site, store.table)?;
        Ok(deployment)
    }

    /// Creates what the store lacks, and opens it.
    pub async fn create(
        store: &sql::Settings,
        etcd: Option<&EtcdUrl>,
        site: Site,
    ) -> Result<Self, StoreError> {
        let deployment = Self::of(SqlStore::init(store).await?, etcd)?;
        let identity = StoreIdentity {
            id: Token::fresh(),
            site,
            table: store.table,
        };
        deployment.init(identity, Token::fresh()).await?;
        Ok(deployment)
    }

    /// Joins an open store to its etcd, and checks neither.
    pub fn of(store: SqlStore, etcd: Option<&EtcdUrl>) -> Result<Self, StoreError> {
        let store = Arc::new(store);
        let etcd = etcd.map(etcd::connect).transpose()?;
        Ok(Self {
            store: store.clone(),
            sql_coordinator: store,
            etcd,
        })
    }

    /// Gives a new store its identity, origin and secret. An old store keeps its own.
    pub async fn init(&self, identity: StoreIdentity, secret: Token) -> Result<(), StoreError> {
        identity::init(&self.sql_coordinator, identity).await?;
        let scope = Scope {
            lock_meta: true,
            ..Scope::default()
        };
        self.store
            .transact(scope, &mut |tx| failover::adopt(tx, secret))
            .await?;
        Ok(())
    }

    pub async fn identity(&self) -> Result<StoreIdentity, StoreError> {
        identity::read(&self.sql_coordinator).await
    }

    /// Reads what holds for the whole store, unless the store is sealed.
    pub async fn read_meta(&self) -> Result<TxState, StoreError> {
        let tx = self.store.transact(Scope::default(), &mut |_| {}).await?;
        if tx.meta.sealed {
            Err(StoreError::sealed())
        } else {
            Ok(tx)
        }
    }

    /// `None` if no node has served from the store yet.
    pub async fn coordinator(&self) -> Result<Option<VerifiedCoordinator>, StoreError> {
        VerifiedCoordinator::find(&self.sql_coordinator, self.etcd.as_ref()).await
    }

    /// Ties the store to its coordinator for good, if it is not yet.
    pub async fn pair(&self, fresh: Token) -> Result<VerifiedCoordinator, StoreError> {
        VerifiedCoordinator::establish(&self.sql_coordinator, self.etcd.as_ref(), fresh).await
    }

    /// The whole coordinator, sealed or not, if there is one yet.
    pub async fn snapshot(&self) -> Result<Option<Snapshot>, StoreError> {
        match self.coordinator().await? {
            Some(coordinator) => coordinator.snapshot_even_if_sealed().await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn live_nodes(&self) -> Result<Vec<Peer>, StoreError> {
        match self.snapshot().await? {
            Some(snapshot) => report::live(&snapshot),
            None => Ok(Vec::new()),
        }
    }
}
