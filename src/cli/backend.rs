//! Opens the store and the coordinator that the configuration names.

use std::sync::Arc;

use anyhow::Context;
use tracing::info;

use crate::config::Config;
use crate::model::Token;
use crate::node::Deployment;
use crate::node::identity::{self, StoreIdentity};
use crate::store::etcd::{self, EtcdUrl};
use crate::store::sql::SqlStore;

/// Creates nothing.
pub async fn open(config: &Config) -> anyhow::Result<Deployment> {
    let deployment = join(
        SqlStore::open(&config.store).await?,
        config.coordinator.as_ref(),
    )
    .await?;
    identity::check_settings(
        deployment.identity().await?,
        config.segments.site,
        config.store.table,
    )?;
    Ok(deployment)
}

/// Creates what is missing.
pub async fn create(config: &Config) -> anyhow::Result<Deployment> {
    let new_default = config.missing_default_store();
    if let Some(folder) = new_default.and_then(|path| path.parent()) {
        std::fs::create_dir_all(folder).with_context(|| {
            format!(
                "cannot create {}; make it writable, or pass --store",
                folder.display()
            )
        })?;
    }
    let deployment = join(
        SqlStore::init(&config.store).await?,
        config.coordinator.as_ref(),
    )
    .await?;
    let wanted = StoreIdentity {
        id: Token::fresh(),
        site: config.segments.site,
        table: config.store.table,
    };
    identity::init(&deployment.sql_coordinator, wanted).await?;
    if let Some(path) = new_default {
        info!(path = %path.display(), "created the default store; its counters start at 1");
    }
    Ok(deployment)
}

pub async fn join(store: SqlStore, coordinator: Option<&EtcdUrl>) -> anyhow::Result<Deployment> {
    let store = Arc::new(store);
    let etcd = match coordinator {
        Some(url) => Some(etcd::connect(url)?),
        None => None,
    };
    Ok(Deployment {
        store: store.clone(),
        sql_coordinator: store,
        etcd,
    })
}

/// `idgen init`. Without `--coordinator` the choice is left to the first node.
pub async fn init(config: &Config) -> anyhow::Result<()> {
    let deployment = create(config).await?;
    if config.coordinator.is_some() {
        deployment.pair().await?.snapshot().await?;
    }
    println!("{} is ready", config.store.url);
    Ok(())
}
