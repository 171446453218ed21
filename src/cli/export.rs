//! `idgen export`.

use std::io::{BufWriter, stdout};

use anyhow::ensure;

use super::backend;
use super::migration;
use super::output::remark;
use crate::config::Config;
use crate::migrate::export::{self, Handover};
use crate::model::Glob;

/// The flags of `idgen export`.
#[derive(clap::Args)]
pub struct Arguments {
    /// How many IDs to skip above each counter: more than the nodes will still reserve. With 0, the
    /// export is final
    #[arg(
        long,
        value_name = "N",
        value_parser = migration::id_count,
        required_unless_present_any = ["is_final", "abandon"]
    )]
    gap: Option<u64>,
    /// Hand the counters over: the store leases no more of them, until they are imported back
    #[arg(long = "final")]
    is_final: bool,
    /// The hashes whose fields clients count with, as for SCAN; may be repeated. Required once a
    /// client has written a hash
    #[arg(long = "hash", value_name = "PATTERN")]
    hashes: Vec<String>,
    /// Undo a final export whose counters Redis has never issued from
    #[arg(long, conflicts_with_all = ["gap", "is_final"])]
    abandon: bool,
}

/// Standard output has only the commands.
pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let source = backend::open(config).await?;
    if arguments.abandon {
        export::abandon(&source).await?;
        remark!("the store issues its counters again");
        return Ok(());
    }
    let handover = if arguments.is_final {
        Handover::Now
    } else {
        Handover::Later
    };
    let gap = arguments.gap.unwrap_or(0);
    let patterns = arguments.hashes.iter();
    let hashes: Vec<_> = patterns
        .map(|pattern| Glob::new(pattern.as_bytes()))
        .collect();
    let exported = export::run(&source, gap, handover, &hashes, BufWriter::new(stdout())).await?;
    let (written, refused) = (exported.written, exported.refused);
    remark!("counters: {written} exported, {refused} refused");
    if exported.handover == Handover::Now {
        remark!(
            "the store leases no more of them, until `idgen import` brings them back from Redis, \
             or `idgen export --abandon` says that Redis never used them"
        );
    }
    ensure!(
        refused == 0,
        "Redis cannot continue the {refused} refused above; keep their callers on idgen"
    );
    Ok(())
}
