//! `idgen import`: finds out what the source is, and opens it.

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use rand::rngs::StdRng;

use super::backend;
use super::migration::{self, DryRun};
use super::output::say;
use crate::config::Config;
use crate::migrate::import::tables::{Schema, TableSource};
use crate::migrate::import::{self, Imported, Plan, Source, Transfer};
use crate::migrate::redis::{RedisSource, RedisUrl, Shards};
use crate::node::Deployment;
use crate::store::Table;
use crate::store::etcd::EtcdUrl;
use crate::store::sql::foreign::ForeignDatabase;
use crate::store::sql::{self, SqlStore, StoreUrl};

/// The flags of `idgen import`. URLs are plain text here, since clap would quote a bad one,
/// password and all.
#[derive(clap::Args)]
pub struct Arguments {
    /// A redis://, rediss://, mysql://, postgres:// or sqlite:// URL. Other users can see
    /// arguments, so with a password prefer the variable
    #[arg(
        env = "IDGEN_SOURCE",
        hide_env_values = true,
        required_unless_present = "abandon"
    )]
    source: Option<String>,
    /// How many IDs to skip above each counter: more than the source will still issue. Required
    /// unless the source is an idgen store
    #[arg(long, value_name = "N", value_parser = migration::id_count)]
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
    /// Once the last caller has left the source: check that the gap held, and let new tags begin at
    /// their start again
    #[arg(long, conflicts_with = "gap")]
    finish: bool,
    /// Drop the unfinished imports, or with a source every import from it, and check nothing
    #[arg(long, conflicts_with_all = ["gap", "patterns", "skip", "from", "finish"])]
    abandon: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

/// The systems that keep their counters in an SQL database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum System {
    /// Meituan Leaf's leaf_alloc
    Leaf,
    /// Didi Tinyid's tiny_id_info
    Tinyid,
    /// CosId, in whichever version the database has
    Cosid,
    /// The table cosid of CosId 4 and earlier
    Cosid4,
    /// The table cosid_range of CosId 5
    Cosid5,
    /// Another idgen store
    Idgen,
}

/// Where a source is.
enum SourceUrl {
    Redis(RedisUrl),
    Database(StoreUrl),
}

pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let url = arguments
        .source
        .as_deref()
        .map(SourceUrl::parse)
        .transpose()?;
    let imported = match url {
        Some(SourceUrl::Redis(url)) if !arguments.abandon => {
            from_redis(url, arguments, config).await?
        }
        Some(SourceUrl::Database(url)) if !arguments.abandon => {
            from_database(url, arguments, config).await?
        }
        url => return abandon(url, arguments, config).await,
    };
    arguments.dry_run.announce();
    report(&imported, arguments)
}

async fn abandon(
    url: Option<SourceUrl>,
    arguments: &Arguments,
    config: &Config,
) -> anyhow::Result<()> {
    let url = url.map(|url| match url {
        SourceUrl::Redis(url) => url.to_string(),
        SourceUrl::Database(url) => url.to_string(),
    });
    let (target, mode) = (backend::open(config).await?, arguments.dry_run.mode());
    let dropped = import::abandon(&target, &config.node.segments, url.as_deref(), mode).await?;
    arguments.dry_run.announce();
    if dropped.is_empty() {
        say!("no import is open");
    }
    for import in dropped {
        say!(
            "dropped the import from {}; a tag that it did not bring begins at its start",
            import.source
        );
    }
    Ok(())
}

fn report(Imported { counters, open }: &Imported, arguments: &Arguments) -> anyhow::Result<()> {
    say!("counters: {counters}");
    for import in &open.0 {
        let (source, gap) = (&import.source, import.gap);
        if import.scanned {
            say!(
                "new tags that {source} may also make begin {gap} above their start; once its last \
                 caller has moved, run `idgen import SOURCE --finish`"
            );
        } else {
            say!("{}", import.refusal());
        }
    }
    ensure!(
        counters.past_gap == 0,
        "the gap did not hold for the {} named above; move their callers off the source, look for \
         duplicates, and then end the import with `idgen import SOURCE --abandon`",
        counters.past_gap
    );
    ensure!(
        counters.refused == 0,
        "the {} refused above would not continue where the source is; put them right and import \
         again, or leave them behind with --skip",
        counters.refused
    );
    if arguments.finish {
        say!("the gap held, and the import is over");
    }
    Ok(())
}

async fn from_redis(
    url: RedisUrl,
    arguments: &Arguments,
    config: &Config,
) -> anyhow::Result<Imported> {
    ensure!(
        arguments.from.is_none() && arguments.source_coordinator.is_none(),
        "--from and --source-coordinator are not for Redis"
    );
    ensure!(
        arguments.finish || !arguments.patterns.is_empty(),
        "say which keys are counters with --match, such as --match 'id:*'"
    );
    let plan = arguments.plan(arguments.required_gap()?, arguments.patterns.clone());
    let shards = if arguments.shard {
        Shards::Accept
    } else {
        Shards::Refuse
    };
    let target = backend::open(config).await?;
    let mut source = RedisSource::open(url, shards).await?;
    from_source(&mut source, &target, &plan, arguments, config).await
}

async fn from_database(
    url: StoreUrl,
    arguments: &Arguments,
    config: &Config,
) -> anyhow::Result<Imported> {
    ensure!(
        arguments.patterns.is_empty() && !arguments.shard,
        "--match and --shard are only for Redis"
    );
    let database = ForeignDatabase::new(&url);
    let system = match arguments.from {
        Some(system) => system,
        None => only_system(&database).await?,
    };
    let target = backend::open(config).await?;
    let schema = match system {
        System::Leaf => Schema::LEAF,
        System::Tinyid => Schema::TINYID,
        System::Cosid => cosid_schema(&database).await?,
        System::Cosid4 => Schema::COSID_4,
        System::Cosid5 => Schema::COSID_5,
        System::Idgen if !arguments.finish => {
            return from_store(&database, &target, arguments, config).await;
        }
        // Of a sealed store, only Leaf's table can have moved since the import.
        System::Idgen if Schema::LEAF.is_in(&database).await? => Schema::LEAF,
        System::Idgen => bail!("an import from an idgen store seals it, and needs no --finish"),
    };
    ensure!(
        arguments.source_coordinator.is_none() || system == System::Idgen,
        "--source-coordinator is only for an idgen store"
    );
    let plan = arguments.plan(arguments.required_gap()?, vec!["*".into()]);
    let mut source = TableSource::new(database, schema);
    from_source(&mut source, &target, &plan, arguments, config).await
}

async fn from_source(
    source: &mut dyn Source,
    target: &Deployment,
    plan: &Plan,
    arguments: &Arguments,
    config: &Config,
) -> anyhow::Result<Imported> {
    if arguments.finish {
        import::finish(source, target, &config.node.segments, plan).await
    } else {
        import::run(source, target, &config.node.segments, plan).await
    }
}

async fn from_store(
    database: &ForeignDatabase,
    target: &Deployment,
    arguments: &Arguments,
    config: &Config,
) -> anyhow::Result<Imported> {
    let store = sql::Settings {
        url: database.url().clone(),
        table: database.idgen_table().await?,
        ..config.store.clone()
    };
    let source = open_store(store, arguments).await?;
    let gap = match source.identity().await?.table {
        Table::Idgen => arguments.gap.unwrap_or(0),
        // Leaf servers take no notice of a seal.
        Table::Leaf => arguments.required_gap()?,
    };
    let transfer = Transfer {
        source: &source,
        url: database.url().to_string(),
        target,
        settings: &config.node.segments,
        plan: &arguments.plan(gap, vec!["*".into()]),
    };
    transfer.run(&mut rand::make_rng::<StdRng>()).await
}

async fn only_system(database: &ForeignDatabase) -> anyhow::Result<System> {
    let has_cosid =
        Schema::COSID_4.is_in(database).await? || Schema::COSID_5.is_in(database).await?;
    let systems = [
        (System::Leaf, Schema::LEAF.is_in(database).await?),
        (System::Tinyid, Schema::TINYID.is_in(database).await?),
        (System::Cosid, has_cosid),
        (System::Idgen, database.has_idgen_store().await?),
    ];
    let found = systems.into_iter().filter(|(_, is_there)| *is_there);
    match &found.map(|(system, _)| system).collect::<Vec<_>>()[..] {
        [system] => Ok(*system),
        [] => bail!(
            "the source has no leaf_alloc, tiny_id_info, cosid, cosid_range or idgen store that \
             this user can read; check the URL's database"
        ),
        several => {
            let flag = |system| format!("--from {system:?}").to_lowercase();
            let flags: Vec<_> = several.iter().map(flag).collect();
            bail!(
                "the source has the tables of several systems; choose with {}",
                flags.join(" or ")
            )
        }
    }
}

/// CosId moves to version 5 one namespace at a time, renames its counters, and leaves the old table
/// behind. So where both tables exist, either may be the stale one.
async fn cosid_schema(database: &ForeignDatabase) -> anyhow::Result<Schema> {
    if !Schema::COSID_5.is_in(database).await? {
        return Ok(Schema::COSID_4);
    }
    ensure!(
        !Schema::COSID_4.is_in(database).await?,
        "the source has the tables of both CosId 4 (cosid) and CosId 5 (cosid_range), and the one \
         that is not in use is stale; choose with --from cosid4 or --from cosid5"
    );
    Ok(Schema::COSID_5)
}

/// Opens the store with the table that it was initialised with.
async fn open_store(store: sql::Settings, arguments: &Arguments) -> anyhow::Result<Deployment> {
    let etcd: Option<EtcdUrl> = arguments
        .source_coordinator
        .as_deref()
        .map(str::parse)
        .transpose()
        .context("--source-coordinator")?;
    let probe = Deployment::of(SqlStore::open(&store).await?, None)?;
    let table = probe.identity().await?.table;
    let store = SqlStore::open(&sql::Settings { table, ..store }).await?;
    Ok(Deployment::of(store, etcd.as_ref())?)
}

impl SourceUrl {
    fn parse(text: &str) -> anyhow::Result<Self> {
        let (scheme, _) = text.split_once("://").unwrap_or_default();
        if matches!(&*scheme.to_ascii_lowercase(), "redis" | "rediss") {
            return Ok(Self::Redis(text.parse()?));
        }
        let url = text
            .parse()
            .context("the source is neither redis://host nor a store")?;
        Ok(Self::Database(url))
    }
}

impl Arguments {
    /// The gap for a source that no seal stops. It has stopped by the time of `--finish`.
    fn required_gap(&self) -> anyhow::Result<u64> {
        match self.gap {
            Some(gap) => Ok(gap),
            None if self.finish => Ok(0),
            None => bail!(
                "the source may still be issuing, so say with --gap how many IDs to skip; 0 if it \
                 has stopped for good"
            ),
        }
    }

    fn plan(&self, gap: u64, patterns: Vec<String>) -> Plan {
        Plan {
            gap,
            patterns,
            skip: self.skip.clone(),
            mode: self.dry_run.mode(),
        }
    }
}
