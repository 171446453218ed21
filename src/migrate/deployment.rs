//! A store and its coordinator, as seen by a program that is not one of their nodes.

use std::sync::Arc;

use crate::model::{Tag, TagRow};
use crate::node::identity::{self, Pairing, StoreIdentity};
use crate::node::report::{self, Peer};
use crate::store::{Coordinator, Header, Ledger, Position, Scope, Store, StoreError, View};

/// Tags in one read or one commit. It bounds how long a node can be kept waiting for a lock.
pub const BATCH_TAGS: usize = 1800;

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
    pub(super) async fn ledger(&self) -> Result<Ledger, StoreError> {
        let ledger = self.store.transact(Scope::default(), &mut |_| {}).await?;
        if ledger.header.sealed { Err(StoreError::sealed()) } else { Ok(ledger) }
    }

    pub(super) async fn edit_header(&self, edit: impl Fn(&mut Header) + Sync) -> Result<Ledger, StoreError> {
        let scope = Scope { lock_header: true, ..Scope::default() };
        self.store.transact(scope, &mut |ledger| edit(&mut ledger.header)).await
    }

    /// `None` if no node has served from the store yet.
    pub(super) async fn pairing(&self) -> Result<Option<Pairing>, StoreError> {
        Pairing::find(&self.entries, self.etcd.as_ref()).await
    }

    pub(super) async fn pair(&self) -> Result<Pairing, StoreError> {
        Pairing::establish(&self.entries, self.etcd.as_ref(), super::fresh_token()).await
    }

    /// The whole coordinator, sealed or not, if there is one yet.
    pub(super) async fn view(&self) -> Result<Option<View>, StoreError> {
        match self.pairing().await? {
            Some(pairing) => pairing.view_even_if_sealed().await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn live_nodes(&self) -> Result<Vec<Peer>, StoreError> {
        self.view().await?.map_or(Ok(Vec::new()), |view| report::live(&view))
    }

    pub(super) fn pages(&self) -> Pages<'_> {
        Pages { store: &*self.store, from: Position::Offset(0) }
    }
}

/// Every row of a store, periods' included.
pub struct Pages<'a> {
    store: &'a dyn Store,
    from: Position,
}

impl Pages<'_> {
    /// Each page is sorted by its tags' bytes, whatever the table's collation.
    pub async fn next(&mut self) -> Result<Option<Vec<(Tag, TagRow)>>, StoreError> {
        let mut page = self.store.scan(&self.from, BATCH_TAGS).await?;
        let Some((last, _)) = page.last() else { return Ok(None) };
        self.from = Position::After(last.clone());
        page.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(page))
    }
}
