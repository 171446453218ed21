//! Ties a store to its settings and its coordinator, so that a node set up differently from its
//! peers refuses to start.
//!
//! The store records its site, its table and, when a node first serves from it, who coordinates.
//! An etcd records the store that it belongs to. Each is written once.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failover::Ceilings;
use crate::model::{Site, Token};
use crate::store::{Coordinator, IDENTITY_KEY, Snapshot, StoreError, Table};

/// The format of what idgen keeps in etcd. A higher one is refused.
const ETCD_FORMAT: u64 = 1;
const PREFIX: &str = "identity/";
const COORDINATOR: &str = "identity/coordinator";
const ETCD: &str = "identity/etcd";

/// Present in a coordinator whose ceilings have moved to another. No node serves from it.
pub const SEALED: &str = "identity/sealed";

/// The settings that are fixed when a store is made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoreIdentity {
    pub id: Token,
    pub site: Site,
    pub table: Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CoordinatorKind {
    Store,
    Etcd(Token),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct EtcdIdentity {
    format: u64,
    id: Token,
    store: StoreIdentity,
}

/// A store with the coordinator that belongs to it.
#[derive(Clone)]
pub struct VerifiedCoordinator {
    coordinator: Arc<dyn Coordinator>,
    sql_coordinator: Arc<dyn Coordinator>,
    store: StoreIdentity,
    kind: CoordinatorKind,
}

/// Gives a new store its identity, or checks that of an old one.
pub async fn init(store: &Arc<dyn Coordinator>, wanted: StoreIdentity) -> Result<(), StoreError> {
    check_settings(
        write_once(store, IDENTITY_KEY, wanted).await?,
        wanted.site,
        wanted.table,
    )
}

pub async fn read(store: &Arc<dyn Coordinator>) -> Result<StoreIdentity, StoreError> {
    let identity = Snapshot::list(store, PREFIX).await?.get(IDENTITY_KEY)?;
    identity
        .ok_or_else(|| refuse("the store is only partly initialised; run `idgen init` on it again"))
}

pub fn check_settings(stored: StoreIdentity, site: Site, table: Table) -> Result<(), StoreError> {
    if stored.site != site {
        let stored = stored.site;
        return Err(refuse(format!(
            "the store belongs to site {stored}, not {site}; pass --site {stored}"
        )));
    }
    if stored.table != table {
        let name = format!("{:?}", stored.table).to_lowercase();
        return Err(refuse(format!(
            "the store was initialised with another table; pass --table {name}"
        )));
    }
    Ok(())
}

impl VerifiedCoordinator {
    /// Pairs the store with `etcd`, or without one with itself, unless it is paired already.
    /// A paired store needs no answer from etcd here: [`Self::snapshot`] checks that each time.
    pub async fn establish(
        store: &Arc<dyn Coordinator>,
        etcd: Option<&Arc<dyn Coordinator>>,
        fresh: Token,
    ) -> Result<Self, StoreError> {
        if let Some(coordinator) = Self::find(store, etcd).await? {
            return Ok(coordinator);
        }
        let mut kind = CoordinatorKind::Store;
        if let Some(etcd) = etcd {
            let wanted = EtcdIdentity {
                format: ETCD_FORMAT,
                id: fresh,
                store: read(store).await?,
            };
            let found = write_once(etcd, ETCD, wanted).await?;
            check_etcd(&found, &wanted.store)?;
            kind = CoordinatorKind::Etcd(found.id);
        }
        write_once(store, COORDINATOR, kind).await?;
        Self::find(store, etcd)
            .await?
            .ok_or_else(|| StoreError::Unavailable("the store forgot a commit".into()))
    }

    /// Writes nothing. `None` if the two are not paired yet, and could be.
    pub async fn find(
        store: &Arc<dyn Coordinator>,
        etcd: Option<&Arc<dyn Coordinator>>,
    ) -> Result<Option<Self>, StoreError> {
        let identity = read(store).await?;
        match (Snapshot::list(store, PREFIX).await?.get(COORDINATOR)?, etcd) {
            (Some(CoordinatorKind::Store), Some(_)) => Err(refuse(
                "this store is its own coordinator; leave out --coordinator, or move to etcd \
                 with `idgen import`",
            )),
            (Some(CoordinatorKind::Etcd(_)), None) => Err(refuse(
                "this store is coordinated by etcd; pass the same --coordinator as its other nodes",
            )),
            (Some(kind), _) => Ok(Some(Self {
                coordinator: etcd.unwrap_or(store).clone(),
                sql_coordinator: store.clone(),
                store: identity,
                kind,
            })),
            (None, Some(etcd)) => {
                if let Some(found) = Snapshot::list(etcd, PREFIX).await?.get(ETCD)? {
                    check_etcd(&found, &identity)?;
                }
                Ok(None)
            }
            (None, None) => Ok(None),
        }
    }

    /// Pairs the store with an empty etcd, in place of one that was lost. `prepare` writes what
    /// must be there before any node can use it.
    pub async fn replace_etcd(
        store: &Arc<dyn Coordinator>,
        etcd: &Arc<dyn Coordinator>,
        prepare: impl AsyncFnOnce(&Self) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let old = Self::find(store, Some(etcd))
            .await?
            .ok_or_else(|| refuse("this store has never had an etcd"))?;
        let wanted = EtcdIdentity {
            format: ETCD_FORMAT,
            id: Token::fresh(),
            store: old.store,
        };
        let found = write_once(etcd, ETCD, wanted).await?;
        check_etcd(&found, &old.store)?;
        let new = Self {
            kind: CoordinatorKind::Etcd(found.id),
            ..old
        };
        prepare(&new).await?;
        loop {
            let mut snapshot = Snapshot::list(store, PREFIX).await?;
            if snapshot.swap(COORDINATOR, &new.kind).await? {
                return Ok(());
            }
        }
    }

    pub fn coordinator(&self) -> &Arc<dyn Coordinator> {
        &self.coordinator
    }

    pub fn ceilings(&self) -> Ceilings {
        match self.kind {
            CoordinatorKind::Store => Ceilings::InStore,
            CoordinatorKind::Etcd(_) => Ceilings::InEtcd,
        }
    }

    /// The store's own entries, if etcd coordinates. Nodes that cannot reach etcd report there.
    pub fn store_beside_etcd(&self) -> Option<&Arc<dyn Coordinator>> {
        (self.ceilings() == Ceilings::InEtcd).then_some(&self.sql_coordinator)
    }

    /// Lists the whole coordinator, provided that it is the one paired and is not sealed.
    pub async fn snapshot(&self) -> Result<Snapshot, StoreError> {
        let snapshot = self.snapshot_even_if_sealed().await?;
        match snapshot.get::<bool>(SEALED)? {
            Some(_) => Err(StoreError::sealed()),
            None => Ok(snapshot),
        }
    }

    pub async fn snapshot_even_if_sealed(&self) -> Result<Snapshot, StoreError> {
        let snapshot = Snapshot::list(&self.coordinator, "").await?;
        if let CoordinatorKind::Etcd(id) = self.kind {
            let found = snapshot.get::<EtcdIdentity>(ETCD)?;
            let Some(found) = found.filter(|found| found.id == id) else {
                return Err(refuse(
                    "this etcd does not hold the store's ceilings; check the endpoints and the \
                     prefix in --coordinator, or if it was lost run `idgen raise --new-etcd`",
                ));
            };
            check_etcd(&found, &self.store)?;
        } else if snapshot.get(IDENTITY_KEY)? != Some(self.store) {
            return Err(StoreError::replaced());
        }
        Ok(snapshot)
    }
}

fn check_etcd(found: &EtcdIdentity, store: &StoreIdentity) -> Result<(), StoreError> {
    if found.format > ETCD_FORMAT {
        return Err(refuse(format!(
            "etcd holds format {}, which is newer than this idgen's; upgrade idgen",
            found.format
        )));
    }
    if found.store != *store {
        return Err(refuse(
            "this etcd prefix belongs to another store; all of its nodes must share one --store",
        ));
    }
    Ok(())
}

/// Returns the value that the key has, or gets.
async fn write_once<T>(
    coordinator: &Arc<dyn Coordinator>,
    key: &str,
    value: T,
) -> Result<T, StoreError>
where
    T: Serialize + DeserializeOwned + Sync,
{
    loop {
        let mut snapshot = Snapshot::list(coordinator, PREFIX).await?;
        if let Some(found) = snapshot.get(key)? {
            return Ok(found);
        }
        if snapshot.swap(key, &value).await? {
            return Ok(value);
        }
    }
}

fn refuse(why: impl Into<String>) -> StoreError {
    StoreError::Rejected(why.into())
}
