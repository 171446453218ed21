//! `idgen raise`.

use std::time::Duration;

use anyhow::ensure;
use jiff::SignedDuration;
use rand::rngs::StdRng;

use super::backend;
use super::migration::{self, DryRun};
use crate::clock::Clock;
use crate::config::Config;
use crate::migrate::raise::{self, Margins, Raised};

/// A ceiling cannot be lowered again, so a slip of the unit must not stop snowflakes for months.
const LONGEST_TIME: Duration = Duration::from_secs(48 * 3600);

#[derive(clap::Args)]
pub struct Arguments {
    /// How many IDs to skip: more than the busiest tag can have reserved since the backup
    #[arg(long, value_name = "N", value_parser = migration::id_count(), required_unless_present_any = ["end", "new_etcd", "nothing_lost"])]
    ids: Option<u64>,
    /// How long snowflakes pause, such as 20m: the 15 minutes that a ceiling runs ahead, plus the
    /// worst error of any node's clock
    #[arg(long, value_name = "TIME", value_parser = time, required_unless_present_any = ["end", "nothing_lost"])]
    time: Option<Duration>,
    /// Let new tags and periods begin at their start again, once no forgotten one can come back
    #[arg(long, conflicts_with_all = ["ids", "time"])]
    end: bool,
    /// Put the empty etcd of --coordinator in place of one that was lost, and leave the tags alone.
    /// Stop every node first
    #[arg(long, conflicts_with_all = ["ids", "end", "dry_run"])]
    new_etcd: bool,
    /// Trust a store that was moved or copied whole, with every node stopped, and skip no IDs
    #[arg(long, conflicts_with_all = ["ids", "time", "end", "new_etcd"])]
    nothing_lost: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let (target, mode) = (backend::open(config).await?, arguments.dry_run.mode());
    let mut rng: StdRng = rand::make_rng();
    if arguments.nothing_lost {
        raise::nothing_lost(&target, Clock::system().wall(), mode).await?;
        arguments.dry_run.announce();
        println!("the store is trusted as it is; no ID was skipped");
        return Ok(());
    }
    if let Some(time) = arguments.time.filter(|_| arguments.new_etcd) {
        let until = Clock::system().wall().plus(time);
        raise::replace_etcd(&target, until, &mut rng).await?;
        println!("the store now belongs with this etcd; snowflakes resume after {until}");
        return Ok(());
    }
    let Some((ids, time)) = arguments.ids.zip(arguments.time) else {
        let margin = raise::end(&target, mode).await?;
        arguments.dry_run.announce();
        println!("new tags and periods begin at their start; the margin was {margin}");
        return Ok(());
    };
    let Raised {
        tags,
        margin,
        snowflakes_resume: [first, all],
    } = raise::run(
        &target,
        &config.node.segments,
        &Margins { ids, time },
        Clock::system().wall(),
        mode,
        &mut rng,
    )
    .await?;
    arguments.dry_run.announce();
    println!("counters: {} raised, {} refused", tags.raised, tags.refused);
    println!("new tags and periods begin {margin} above their start, until `idgen raise --end`");
    println!("snowflakes resume after {first}, and every worker ID is free after {all}");
    println!(
        "a scrambled tag made after the backup has lost its key: a new key would repeat its IDs, so create it \
         again with more digits before its callers return"
    );
    ensure!(
        tags.refused == 0,
        "the {} refused above could repeat IDs; raise each with SET",
        tags.refused
    );
    Ok(())
}

fn time(text: &str) -> Result<Duration, String> {
    let time = text
        .parse::<SignedDuration>()
        .ok()
        .and_then(|time| Duration::try_from(time).ok());
    time.filter(|time| *time <= LONGEST_TIME)
        .ok_or_else(|| "it is a time from 0s to 48h, such as 20m".into())
}
