//! `idgen export`.

use std::io::{BufWriter, stdout};

use anyhow::ensure;

use super::backend;
use super::migration;
use crate::config::Config;
use crate::migrate::export::{self, Exported};

#[derive(clap::Args)]
pub struct Arguments {
    /// How many IDs to skip above each counter: more than the nodes will still reserve
    #[arg(long, value_name = "N", value_parser = migration::id_count())]
    gap: u64,
}

/// Standard output has only the commands.
pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let source = backend::open(config).await?;
    let Exported { written, refused } =
        export::run(&source, arguments.gap, BufWriter::new(stdout())).await?;
    eprintln!("counters: {written} exported, {refused} refused");
    ensure!(
        refused == 0,
        "Redis cannot continue the {refused} refused above; keep their callers on idgen"
    );
    Ok(())
}
