//! Takes over the counters of another system, which may still be issuing, or of another store.

mod counter;
mod keys;
mod mark;
pub mod tables;
mod targets;
mod transfer;
mod workers;

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use async_trait::async_trait;

use self::counter::{Action, Counter};
pub use self::mark::abandon;
pub use self::transfer::Transfer;
use super::job::Job;
use super::raiser::BatchRaiser;
use super::{Mode, Summary, export};
use crate::model::{Glob, Invalid, Tag};
use crate::node::Deployment;
use crate::segment::Settings;
use crate::store::{Import, Imports};

/// How many counters are sorted before they are written: at most 70 MiB of them. Redis lists its
/// keys in hash order, in which every commit would touch pages all over the store's indexes.
const SORTED_TAGS: usize = 350_000;

/// What every import is told.
pub struct Plan {
    /// How many IDs to skip above each of the source's counters.
    pub gap: u64,
    /// The patterns of the names to take.
    pub patterns: Vec<String>,
    /// The patterns of the names to leave behind.
    pub skip: Vec<String>,
    pub mode: Mode,
}

/// What an import did.
pub struct Imported {
    pub counters: Summary,
    /// The imports that are open in the target afterwards.
    pub open: Imports,
}

/// One counter of a [`Source`].
pub struct Reading {
    pub name: Vec<u8>,
    /// The last ID that the source has issued or reserved.
    pub last: Result<u64, Invalid>,
}

/// Another system that has plain counters.
#[async_trait]
pub trait Source {
    /// Names the source to operators, and to a later run. It holds no password.
    fn name(&self) -> String;

    /// Begins to read the counters that match. A table gives all of its counters.
    fn begin(&mut self, patterns: &[String]);

    /// Some more counters, or `None` after the last. A name may come more than once.
    async fn next(&mut self) -> anyhow::Result<Option<Vec<Reading>>>;

    /// Whether an export can have gone to this source.
    fn is_redis(&self) -> bool;
}

impl Plan {
    /// The record of an import from this source that has just begun.
    fn record(&self, source: String) -> Import {
        let mut patterns = self.patterns.clone();
        patterns.sort();
        patterns.dedup();
        Import {
            source,
            patterns,
            skip: self.skip.clone(),
            gap: self.gap,
            has_workers: false,
            scanned: false,
        }
    }
}

pub async fn run(
    source: &mut dyn Source,
    target: &Deployment,
    settings: &Settings,
    plan: &Plan,
) -> anyhow::Result<Imported> {
    let import = plan.record(source.name());
    let mut raiser = BatchRaiser::new(Job::start(target, plan.mode).await?, settings).await?;
    mark::resume_closing(&mut raiser).await?;
    source.begin(&import.patterns);
    // A mistaken pattern leaves no mark, since it finds no counter.
    let first = first_readings(source).await?;
    let job = &mut raiser.job;
    job.edit_meta(|meta| mark::begin(meta, &import)).await?;
    copy(first, source, &import, &mut raiser).await?;
    let job = &mut raiser.job;
    job.edit_meta(|meta| mark::end_scan(meta, &import)).await?;
    if source.is_redis() && raiser.summary.refused == 0 {
        export::come_back(&mut raiser.job, &import).await?;
    }
    conclude(raiser).await
}

/// Takes what a source that has stopped issued last, and checks that it kept within its gap. If it
/// did, new tags begin at their start again. The plan's patterns add to those of the import.
pub async fn finish(
    source: &mut dyn Source,
    target: &Deployment,
    settings: &Settings,
    plan: &Plan,
) -> anyhow::Result<Imported> {
    let job = Job::start(target, plan.mode).await?;
    let (name, mut open) = (source.name(), job.meta().imports.0.clone());
    open.retain(|import| import.source == name);
    ensure!(
        !open.is_empty(),
        "no import from {name} is waiting to be finished; the open imports are: {}",
        mark::sources(&job.meta().imports)
    );
    ensure!(
        open.iter().all(|import| import.scanned),
        "an import from {name} stopped short; run it again, and then finish it"
    );
    let mut raiser = BatchRaiser::new(job, settings).await?;
    for import in &open {
        let mut patterns = [&import.patterns[..], &plan.patterns].concat();
        patterns.sort();
        patterns.dedup();
        let last_scan = Import {
            patterns,
            skip: [&import.skip[..], &plan.skip].concat(),
            gap: 0,
            ..import.clone()
        };
        source.begin(&last_scan.patterns);
        let first = first_readings(source).await?;
        copy(first, source, &last_scan, &mut raiser).await?;
    }
    if raiser.summary.refused == 0 && raiser.summary.past_gap == 0 {
        mark::close(&mut raiser, &open).await?;
    }
    conclude(raiser).await
}

/// Fails if the source has no counter: success would send callers to counters that start at 1.
async fn first_readings(source: &mut dyn Source) -> anyhow::Result<Vec<Reading>> {
    while let Some(readings) = source.next().await? {
        if !readings.is_empty() {
            return Ok(readings);
        }
    }
    anyhow::bail!("found no counter in the source; check its URL, and for Redis --match")
}

/// Copies these readings, and the rest of the source.
async fn copy(
    first: Vec<Reading>,
    source: &mut dyn Source,
    import: &Import,
    raiser: &mut BatchRaiser<'_>,
) -> anyhow::Result<()> {
    let skip = globs(&import.skip);
    let mut sorted = Sorted::default();
    let mut next = Some(first);
    while let Some(readings) = next {
        for Reading { name, last } in readings {
            if skip.iter().any(|pattern| pattern.matches(&name)) {
                raiser.summary.skipped += 1;
                continue;
            }
            match (Tag::parse(&name), last) {
                (Ok(tag), Ok(last)) => sorted.add(tag, last),
                (Ok(tag), Err(why)) => drop(sorted.refused.insert(tag, why)),
                (Err(why), _) => raiser.summary.refuse(&name, why),
            }
        }
        raiser.show_progress(sorted.len());
        if sorted.len() >= SORTED_TAGS {
            std::mem::take(&mut sorted).write(import, raiser).await?;
        }
        next = source.next().await?;
    }
    sorted.write(import, raiser).await
}

/// Waits until the target's nodes follow the import.
async fn conclude(raiser: BatchRaiser<'_>) -> anyhow::Result<Imported> {
    if let Err(unconfirmed) = raiser.job.confirm().await?.require() {
        bail!("{unconfirmed}; run the import again");
    }
    Ok(Imported {
        counters: raiser.summary,
        open: raiser.job.meta().imports.clone(),
    })
}

fn globs(patterns: &[String]) -> Vec<Glob> {
    patterns.iter().cloned().map(Glob::from).collect()
}

/// The counters that have been read and not yet written.
#[derive(Default)]
struct Sorted {
    highest: BTreeMap<Tag, u64>,
    refused: BTreeMap<Tag, Invalid>,
}

impl Sorted {
    fn add(&mut self, tag: Tag, last: u64) {
        let highest = self.highest.entry(tag).or_insert(last);
        *highest = last.max(*highest);
    }

    fn len(&self) -> usize {
        self.highest.len() + self.refused.len()
    }

    async fn write(self, import: &Import, raiser: &mut BatchRaiser<'_>) -> anyhow::Result<()> {
        let counter = |last, action| Counter {
            source: &import.source,
            last,
            floor: 0,
            gap: import.gap,
            options: None,
            parent: None,
            action,
        };
        let take = |(tag, last)| (tag, counter(last, Action::Take));
        raiser.raise(self.highest.into_iter().map(take)).await?;
        let refuse = |(tag, why)| (tag, counter(0, Action::Refuse(why)));
        raiser.raise(self.refused.into_iter().map(refuse)).await
    }
}
