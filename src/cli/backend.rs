//! Opens the store and the coordinator that the configuration names.

use std::sync::Arc;

use anyhow::Context;
use tracing::info;

use crate::config::Config;
use crate::model::Token;
use crate::node::identity::{self, Pairing, StoreIdentity};
use crate::store::sql::SqlStore;
use crate::store::{Coordinator, Store, etcd};

pub struct Backend {
    pub store: Arc<dyn Store>,
    /// The store again, where its identity is kept.
    entries: Arc<dyn Coordinator>,
    etcd: Option<Arc<dyn Coordinator>>,
}

impl Backend {
    /// Creates nothing.
    pub async fn open(config: &Config) -> anyhow::Result<Self> {
        let backend = Self::new(SqlStore::open(&config.store).await?, config).await?;
        identity::check_settings(
            identity::read(&backend.entries).await?,
            config.segments.site,
            config.store.table,
        )?;
        Ok(backend)
    }

    /// Creates what is missing.
    pub async fn create(config: &Config) -> anyhow::Result<Self> {
        let new_default = config.default_store.as_ref().filter(|path| !path.exists());
        if let Some(folder) = new_default.and_then(|path| path.parent()) {
            std::fs::create_dir_all(folder).with_context(|| {
                format!("cannot create {}; make it writable, or pass --store", folder.display())
            })?;
        }
        let backend = Self::new(SqlStore::init(&config.store).await?, config).await?;
        let wanted = StoreIdentity { id: fresh(), site: config.segments.site, table: config.store.table };
        identity::init(&backend.entries, wanted).await?;
        if let Some(path) = new_default {
            info!(path = %path.display(), "created the default store; its counters start at 1");
        }
        Ok(backend)
    }

    /// Ties the store to its coordinator for good, if it is not yet.
    pub async fn pair(&self) -> anyhow::Result<Pairing> {
        Ok(Pairing::establish(&self.entries, self.etcd.as_ref(), fresh()).await?)
    }

    /// `None` if no node has served from the store yet.
    pub async fn pairing(&self) -> anyhow::Result<Option<Pairing>> {
        Ok(Pairing::find(&self.entries, self.etcd.as_ref()).await?)
    }

    async fn new(store: SqlStore, config: &Config) -> anyhow::Result<Self> {
        let store = Arc::new(store);
        let etcd = match &config.coordinator {
            Some(url) => Some(etcd::connect(url).await?),
            None => None,
        };
        Ok(Self { store: store.clone(), entries: store, etcd })
    }
}

/// `idgen init`. Without `--coordinator` the choice is left to the first node.
pub async fn init(config: &Config) -> anyhow::Result<()> {
    let backend = Backend::create(config).await?;
    if config.coordinator.is_some() {
        backend.pair().await?.view().await?;
    }
    println!("{} is ready", config.store.url);
    Ok(())
}

fn fresh() -> Token {
    Token::random(&mut rand::rng())
}
