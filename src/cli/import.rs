//! `idgen import`: finds out what the source is, and opens it.

use anyhow::{Context, bail, ensure};

use super::backend;
use super::migration::{self, DryRun};
use crate::config::Config;
use crate::migrate::import::{self, TableSource};
use crate::migrate::redis::RedisSource;
use crate::migrate::transfer::Transfer;
use crate::migrate::{Plan, Summary};
use crate::model::Glob;
use crate::node::Deployment;
use crate::store::Table;
use crate::store::etcd::EtcdUrl;
use crate::store::sql::foreign::{ForeignDatabase, System};
use crate::store::sql::{self, SqlStore, StoreUrl};

/// URLs are plain text here, since clap would quote a bad one, password and all.
#[derive(clap::Args)]
pub struct Arguments {
    /// A redis://, rediss://, mysql://, postgres:// or sqlite:// URL. Other users can see
    /// arguments, so with a password prefer the variable
    #[arg(env = "IDGEN_SOURCE", hide_env_values = true)]
    source: String,
    /// How many IDs to skip above each counter: more than the source will still issue. Required
    /// unless the source is an idgen store
    #[arg(long, value_name = "N", value_parser = migration::id_count())]
    gap: Option<u64>,
    /// The Redis keys to take, as for SCAN; may be repeated. Required for Redis
    #[arg(long = "match", value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Keys or tags to leave behind; may be repeated
    #[arg(long, value_name = "PATTERN")]
    skip: Vec<String>,
    /// Accept one primary of a Redis Cluster. Import from each of them
    #[arg(long)]
    shard: bool,
    /// Whose table to read in an SQL source [default: the only one there]
    #[arg(long, value_name = "SYSTEM")]
    from: Option<System>,
    /// The etcd of a source that is an idgen store, if it has one
    #[arg(
        long,
        value_name = "URL",
        env = "IDGEN_SOURCE_COORDINATOR",
        hide_env_values = true
    )]
    source_coordinator: Option<String>,
    #[command(flatten)]
    dry_run: DryRun,
}

pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let scheme = arguments
        .source
        .split_once("://")
        .unwrap_or_default()
        .0
        .to_ascii_lowercase();
    let summary = match &*scheme {
        "redis" | "rediss" => from_redis(arguments, config).await?,
        _ => from_database(arguments, config).await?,
    };
    arguments.dry_run.announce();
    println!("counters: {summary}");
    ensure!(
        summary.refused == 0,
        "the {} refused above would not continue where the source is; put them right and import again, or leave \
         them behind with --skip",
        summary.refused
    );
    Ok(())
}

async fn from_redis(arguments: &Arguments, config: &Config) -> anyhow::Result<Summary> {
    let Arguments {
        source,
        patterns,
        shard,
        from,
        source_coordinator,
        ..
    } = arguments;
    ensure!(
        from.is_none() && source_coordinator.is_none(),
        "--from and --source-coordinator are not for Redis"
    );
    ensure!(
        !patterns.is_empty(),
        "say which keys are counters with --match, such as --match 'id:*'"
    );
    let (url, plan) = (source.parse()?, arguments.plan(true)?);
    let target = backend::open(config).await?;
    import::run(
        &mut RedisSource::open(url, patterns, *shard).await?,
        &target,
        &config.node.segments,
        &plan,
    )
    .await
}

async fn from_database(arguments: &Arguments, config: &Config) -> anyhow::Result<Summary> {
    let url: StoreUrl = arguments
        .source
        .parse()
        .context("the source is neither redis://host nor a store")?;
    ensure!(
        arguments.patterns.is_empty() && !arguments.shard,
        "--match and --shard are only for Redis"
    );
    let (database, settings) = (ForeignDatabase::new(&url), &config.node.segments);
    let system = match arguments.from {
        Some(system) => system,
        None => only_system(&database).await?,
    };
    let target = backend::open(config).await?;
    if let Some(schema) = system.schema() {
        ensure!(
            arguments.source_coordinator.is_none(),
            "--source-coordinator is only for an idgen store"
        );
        return import::run(
            &mut TableSource::new(database, schema),
            &target,
            settings,
            &arguments.plan(true)?,
        )
        .await;
    }
    let store = sql::Settings {
        url,
        table: database.idgen_table().await?,
        ..config.store.clone()
    };
    let source = open_store(store, arguments).await?;
    // Leaf servers take no notice of a seal.
    let plan = arguments.plan(source.identity().await?.table == Table::Leaf)?;
    Transfer {
        source: &source,
        target: &target,
        settings,
        plan: &plan,
    }
    .run()
    .await
}

async fn only_system(database: &ForeignDatabase) -> anyhow::Result<System> {
    match &database.systems().await?[..] {
        [system] => Ok(*system),
        [] => bail!(
            "the source has no leaf_alloc, tiny_id_info, cosid or idgen store that this user can read; check the \
             URL's database"
        ),
        several => {
            let names: Vec<_> = several
                .iter()
                .map(|system| format!("--from {system:?}").to_lowercase())
                .collect();
            bail!(
                "the source has the tables of several systems; choose with {}",
                names.join(" or ")
            )
        }
    }
}

/// Opens the store with the table that it was initialised with.
async fn open_store(store: sql::Settings, arguments: &Arguments) -> anyhow::Result<Deployment> {
    let etcd: Option<EtcdUrl> = arguments
        .source_coordinator
        .as_deref()
        .map(str::parse)
        .transpose()
        .context("--source-coordinator")?;
    let table = Deployment::of(SqlStore::open(&store).await?, None)?
        .identity()
        .await?
        .table;
    Ok(Deployment::of(
        SqlStore::open(&sql::Settings { table, ..store }).await?,
        etcd.as_ref(),
    )?)
}

impl Arguments {
    fn plan(&self, needs_gap: bool) -> anyhow::Result<Plan> {
        let gap = self.gap.or((!needs_gap).then_some(0)).context(
            "the source may still be issuing, so say with --gap how many IDs to skip; 0 if it has stopped for good",
        )?;
        let skip = self
            .skip
            .iter()
            .map(|pattern| Glob::new(pattern.as_bytes()))
            .collect();
        Ok(Plan {
            gap,
            skip,
            mode: self.dry_run.mode(),
        })
    }
}
