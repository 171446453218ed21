//! A store and its coordinator, as a node finds them at start, and as a tool sees them.

use std::sync::Arc;

use super::identity::{self, Pairing, StoreIdentity};
use super::report::{self, Peer};
use crate::model::Token;
use crate::store::{Coordinator, Header, Ledger, Scope, Store, StoreError, View};

pub struct Deployment {
    pub store: Arc<dyn Store>,
    /// The store again, where its identity is kept.
    pub entries: Arc<dyn Coordinator>,
    pub etcd: Option<Arc<dyn Coordinator>>,
}

impl Deployment {
    pub async fn identity(&self) -> Result<StoreIdentity, StoreError> {
        identity::read(&self.entries).await
    }

    /// The header and the server, unless the store is sealed.
    pub async fn ledger(&self) -> Result<Ledger, StoreError> {
        let ledger = self.store.transact(Scope::default(), &mut |_| {}).await?;
        if ledger.header.sealed { Err(StoreError::sealed()) } else { Ok(ledger) }
    }

    pub async fn edit_header(&self, edit: impl Fn(&mut Header) + Sync) -> Result<Ledger, StoreError> {
        let scope = Scope { lock_header: true, ..Scope::default() };
        self.store.transact(scope, &mut |ledger| edit(&mut ledger.header)).await
    }

    /// `None` if no node has served from the store yet.
    pub async fn pairing(&self) -> Result<Option<Pairing>, StoreError> {
        Pairing::find(&self.entries, self.etcd.as_ref()).await
    }

    /// Ties the store to its coordinator for good, if it is not yet.
    pub async fn pair(&self) -> Result<Pairing, StoreError> {
        Pairing::establish(&self.entries, self.etcd.as_ref(), Token::fresh()).await
    }

    /// The whole coordinator, sealed or not, if there is one yet.
    pub async fn view(&self) -> Result<Option<View>, StoreError> {
        match self.pairing().await? {
            Some(pairing) => pairing.view_even_if_sealed().await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn live_nodes(&self) -> Result<Vec<Peer>, StoreError> {
        self.view().await?.map_or(Ok(Vec::new()), |view| report::live(&view))
    }
}
