//! `idgen raise`.

use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::SignedDuration;
use rand::rngs::StdRng;

use super::backend;
use super::migration::{self, DryRun};
use super::output::say;
use crate::clock::Clock;
use crate::config::Config;
use crate::migrate::raise::{self, Margins, Pause, Raised, Resumption};
use crate::model::Glob;
use crate::store::Margin;

/// A ceiling cannot be lowered again, so a slip of the unit must not stop snowflakes for months.
const LONGEST_TIME: Duration = Duration::from_secs(48 * 3600);

/// The flags of `idgen raise`.
#[derive(clap::Args)]
#[group(id = "raise_flags")]
#[command(group = clap::ArgGroup::new("act").required(true))]
pub struct Arguments {
    /// How many IDs to skip: more than the busiest tag can have reserved since the backup. Repeat
    /// it as PATTERN=N for tags that need another margin; the first pattern that matches counts
    #[arg(long, value_name = "[PATTERN=]N", value_parser = ids, group = "act")]
    ids: Vec<(Option<String>, u64)>,
    /// Tags that their margin may use up; may be repeated
    #[arg(long, value_name = "PATTERN", conflicts_with_all = WITHOUT_IDS)]
    exhaust: Vec<String>,
    /// The worst error of any node's clock. Snowflakes pause for this, the 15 minutes that a
    /// ceiling runs ahead, and their layout's borrow
    #[arg(
        long,
        value_name = "TIME",
        value_parser = time,
        default_value = "5m",
        conflicts_with_all = ["end", "nothing_lost", "new_tags", "tags_only"]
    )]
    time: Duration,
    /// Do not pause snowflakes, since the store's etcd has lost nothing
    #[arg(long, conflicts_with_all = WITHOUT_IDS)]
    tags_only: bool,
    /// Trust a store that was moved or copied whole, with every node stopped, and skip no IDs
    #[arg(long, group = "act")]
    nothing_lost: bool,
    /// Give the new tags and periods that match this margin in place of the present one, and raise
    /// nothing; may be repeated
    #[arg(long, value_name = "PATTERN=N", value_parser = ids_by_pattern, group = "act")]
    new_tags: Vec<(String, u64)>,
    /// Let new tags and periods begin at their start again, once no forgotten one can come back.
    /// If callers took IDs for future dates with AT before the restore, wait until those dates
    #[arg(long, group = "act")]
    end: bool,
    /// Put the empty etcd of --coordinator in place of one that was lost, and leave the tags alone.
    /// Stop every node first
    #[arg(long, group = "act", conflicts_with = "dry_run")]
    new_etcd: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

/// The flags that ask for something other than a raise of the tags.
const WITHOUT_IDS: [&str; 4] = ["nothing_lost", "new_tags", "end", "new_etcd"];

pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let (target, mode) = (backend::open(config).await?, arguments.dry_run.mode());
    let (now, mut rng) = (Clock::system().wall(), rand::make_rng::<StdRng>());
    let layouts = config.node.snowflakes.catalog.layouts().iter();
    let borrow = layouts.map(|layout| layout.borrow()).max();
    let pause = Pause::new(arguments.time, borrow.unwrap_or_default());
    if arguments.new_etcd {
        let until = raise::replace_etcd(&target, &pause, now, &mut rng).await?;
        say!("the store now belongs with this etcd; snowflakes resume after {until}");
    } else if arguments.nothing_lost {
        raise::nothing_lost(&target, now, mode).await?;
        arguments.dry_run.announce();
        say!("the store is trusted as it is; no ID was skipped");
    } else if arguments.end {
        let margin = raise::end(&target, now, mode).await?;
        arguments.dry_run.announce();
        say!("new tags and later periods begin at their start; the margin was {margin}");
    } else if !arguments.new_tags.is_empty() {
        raise::replace_margins(
            &target,
            &arguments.new_tags,
            config.node.segments.site,
            mode,
        )
        .await?;
        arguments.dry_run.announce();
        for (pattern, ids) in &arguments.new_tags {
            say!("new tags and periods that match {pattern:?} skip {ids} IDs");
        }
    } else {
        ensure!(
            !arguments.tags_only || config.coordinator.is_some(),
            "this store holds its own ceilings, which a restore sets back; leave out --tags-only"
        );
        let margins = Margins {
            ids: arguments.margin()?,
            may_exhaust: arguments.exhaust.iter().cloned().map(Glob::from).collect(),
            pause: (!arguments.tags_only).then_some(pause),
        };
        let raised = raise::run(
            &target,
            &config.node.segments,
            &margins,
            now,
            mode,
            &mut rng,
        )
        .await?;
        arguments.dry_run.announce();
        report(&raised)?;
    }
    Ok(())
}

fn report(
    Raised {
        tags,
        meta,
        snowflakes,
    }: &Raised,
) -> anyhow::Result<()> {
    say!("counters: {} raised, {} refused", tags.raised, tags.refused);
    let exceptions = if meta.pattern_margins.is_empty() {
        ""
    } else {
        " or by their pattern's margin,"
    };
    say!(
        "new tags and periods begin {} above their start,{exceptions} until `idgen raise --end`",
        meta.margin
    );
    if let Some(Resumption { first, all }) = snowflakes {
        say!("snowflakes resume after {first}, and every worker ID is free after {all}");
    }
    if meta.secret.is_none() {
        say!(
            "a scrambled tag made after the backup has lost its key: a new key would repeat its \
             IDs, so create it again with more digits before its callers return"
        );
    }
    ensure!(
        tags.refused == 0,
        "the {} refused above could repeat IDs, so any doubt about the store remains; put them \
         right and raise again",
        tags.refused
    );
    Ok(())
}

impl Arguments {
    fn margin(&self) -> anyhow::Result<Margin> {
        let (mut by_pattern, mut others) = (Vec::new(), Vec::new());
        for (pattern, ids) in &self.ids {
            match pattern {
                Some(pattern) => by_pattern.push((pattern.clone(), *ids)),
                None => others.push(*ids),
            }
        }
        let [others] = others[..] else {
            bail!("give --ids exactly once without a pattern, for the tags that match none");
        };
        Ok(Margin { by_pattern, others })
    }
}

fn ids(text: &str) -> Result<(Option<String>, u64), String> {
    if !text.contains('=') {
        return Ok((None, migration::id_count(text)?));
    }
    let (pattern, ids) = ids_by_pattern(text)?;
    Ok((Some(pattern), ids))
}

fn ids_by_pattern(text: &str) -> Result<(String, u64), String> {
    match text.rsplit_once('=') {
        None | Some(("", _)) => Err("it is a pattern and a number, such as 'ticket=500'".into()),
        Some((pattern, ids)) => Ok((pattern.into(), migration::id_count(ids)?)),
    }
}

fn time(text: &str) -> Result<Duration, String> {
    let time = text.parse::<SignedDuration>().map(Duration::try_from);
    match time {
        Ok(Ok(time)) if time <= LONGEST_TIME => Ok(time),
        _ => Err("it is a time from 0s to 48h, such as 20m".into()),
    }
}
