//! What `import`, `export` and `raise` share.

use std::sync::Arc;

use crate::config::Config;
use crate::migrate::{Deployment, Mode};
use crate::model::Options;
use crate::node::identity;
use crate::store::etcd::{self, EtcdUrl};
use crate::store::sql::{self, SqlStore};

/// The store and the coordinator that the configuration names.
pub async fn configured(config: &Config) -> anyhow::Result<Deployment> {
    let deployment = open(&config.store, config.coordinator.as_ref()).await?;
    identity::check_settings(deployment.identity().await?, config.segments.site, config.store.table)?;
    Ok(deployment)
}

pub async fn open(store: &sql::Settings, coordinator: Option<&EtcdUrl>) -> anyhow::Result<Deployment> {
    let store = Arc::new(SqlStore::open(store).await?);
    let etcd = match coordinator {
        Some(url) => Some(etcd::connect(url).await?),
        None => None,
    };
    Ok(Deployment { store: store.clone(), entries: store, etcd })
}

/// A number of IDs to skip. Skipping cannot be undone, so one flag may not use up a tag's 63 bits.
pub fn id_count() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(..=Options::MAX_ID / 2)
}

#[derive(clap::Args)]
pub struct DryRun {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    pub fn mode(&self) -> Mode {
        if self.dry_run { Mode::DryRun } else { Mode::Write }
    }

    /// Heads the output of a run that changed nothing.
    pub fn announce(&self) {
        if self.dry_run {
            println!("dry run: nothing was changed, and a real run would end as follows");
        }
    }
}
