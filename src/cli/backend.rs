//! Opens the store and the coordinator that the configuration names.

use anyhow::Context;
use tracing::info;

use super::output::say;
use crate::config::Config;
use crate::model::Token;
use crate::node::Deployment;

/// Creates nothing.
pub async fn open(config: &Config) -> anyhow::Result<Deployment> {
    let (etcd, site) = (config.coordinator.as_ref(), config.node.segments.site);
    Ok(Deployment::open(&config.store, etcd, site).await?)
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
    let (etcd, site) = (config.coordinator.as_ref(), config.node.segments.site);
    let deployment = Deployment::create(&config.store, etcd, site).await?;
    if let Some(path) = new_default {
        info!(path = %path.display(), "created the default store; its counters start at 1");
    }
    Ok(deployment)
}

/// `idgen init`. Without `--coordinator` the choice is left to the first node.
pub async fn init(config: &Config) -> anyhow::Result<()> {
    let deployment = create(config).await?;
    if config.coordinator.is_some() {
        deployment.pair(Token::fresh()).await?.snapshot().await?;
    }
    say!("{} is ready", config.store.url);
    Ok(())
}
