//! Raises a store's tags in batches, and counts and logs what became of each.
//!
//! A row that existed and is raised takes a revision in the same transaction, so that running
//! nodes drop what it rules out. A new row is in no buffer, and needs none.

use std::time::Duration;

use anyhow::bail;
use tokio::time::sleep;
use tracing::{error, info, warn};

use super::job::Job;
use super::pages::BATCH_TAGS;
use super::summary::Warning;
use super::{Mode, Summary};
use crate::clock::Monotonic;
use crate::model::{Invalid, Tag, TagKind, TagRow};
use crate::segment::{Settings, edit};
use crate::store::{StoreError, StoreMeta, TxState};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// The widths at which IDs outgrow what commonly holds them.
const WIDTHS: [(u32, &str); 3] = [
    (53, "a JavaScript number"),
    (32, "an unsigned 32-bit column"),
    (31, "a signed 32-bit column"),
];

/// What an import or a raise does to one tag's row.
pub trait Raise: Sync {
    /// Runs in a transaction that has locked the row. No bound of the row may fall.
    fn apply(
        &self,
        tag: &Tag,
        slot: &mut Option<TagRow>,
        meta: &StoreMeta,
        settings: &Settings,
    ) -> Result<Outcome, Invalid>;
}

/// What there is to say of a counter that was not refused.
pub enum Outcome {
    Skipped,
    Taken {
        /// The last ID of the counter, before any gap or margin.
        reached: u64,
        overlap: Option<Overlap>,
    },
}

/// The first ID that both the source of an import and the store may have issued.
pub enum Overlap {
    /// They did so before any gap was set between them.
    Earlier(u64),
    PastGap(u64),
}

/// Applies [`Raise`]s to the store of a job.
pub struct BatchRaiser<'a> {
    pub job: Job<'a>,
    pub summary: Summary,
    settings: &'a Settings,
    has_nodes: bool,
    shown_at: Monotonic,
    too_wide: Warning,
}

/// One tag's part in a commit.
struct Applied {
    old: Option<TagRow>,
    outcome: Result<Outcome, Invalid>,
}

impl<'a> BatchRaiser<'a> {
    pub async fn new(job: Job<'a>, settings: &'a Settings) -> Result<Self, StoreError> {
        Ok(Self {
            has_nodes: !job.deployment.live_nodes().await?.is_empty(),
            job,
            summary: Summary::default(),
            settings,
            shown_at: Monotonic::now(),
            too_wide: Warning::default(),
        })
    }

    /// The tags are sorted, without repeats.
    pub async fn raise<R: Raise>(
        &mut self,
        mut raises: impl Iterator<Item = (Tag, R)>,
    ) -> anyhow::Result<()> {
        loop {
            let (tags, batch): (Vec<_>, Vec<_>) = raises.by_ref().take(BATCH_TAGS).unzip();
            if tags.is_empty() {
                return Ok(());
            }
            let began = Monotonic::now();
            self.commit_or_halve(&tags, &batch).await?;
            if tags.len() > BATCH_TAGS / 2 {
                self.yield_to_nodes(began).await;
            }
            self.show_progress(0);
        }
    }

    /// Pauses after a large commit that began then. SQLite has no queue of writers, so commits
    /// back to back would starve the nodes.
    pub async fn yield_to_nodes(&self, began: Monotonic) {
        if self.has_nodes && self.job.mode == Mode::Write {
            sleep(began.elapsed() / 2).await;
        }
    }

    /// Logs how far the job is, unless that was done just now.
    pub fn show_progress(&mut self, waiting: usize) {
        if self.shown_at.elapsed() < PROGRESS_INTERVAL {
            return;
        }
        self.shown_at = Monotonic::now();
        let total = self.summary.total();
        let verb = match self.job.mode {
            Mode::Write => "done",
            Mode::DryRun | Mode::Check => "checked",
        };
        match waiting {
            0 => info!("{total} counters {verb}"),
            _ => info!("{total} counters {verb}, {waiting} more read"),
        }
    }

    /// A batch that the store rejects is halved until the tag at fault is alone, as a node's is.
    async fn commit_or_halve(&mut self, tags: &[Tag], raises: &[impl Raise]) -> anyhow::Result<()> {
        let mut parts = vec![(tags, raises)];
        while let Some((tags, raises)) = parts.pop() {
            let (mut applied, settings) = (Vec::new(), self.settings);
            let edit = |tx: &mut TxState| applied = apply(tags, raises, tx, settings);
            match self.job.commit(tags, edit).await {
                Ok(tx) => {
                    for ((tag, applied), new) in tags.iter().zip(applied).zip(&tx.rows) {
                        self.count(tag, applied, new.as_ref());
                    }
                }
                Err(StoreError::Rejected(why)) if tags.len() == 1 => {
                    self.summary.refuse(tags[0].as_bytes(), why);
                }
                Err(StoreError::Rejected(_)) => {
                    let middle = tags.len() / 2;
                    parts.push((&tags[middle..], &raises[middle..]));
                    parts.push((&tags[..middle], &raises[..middle]));
                }
                Err(error) => bail!("the store failed midway ({error}); run this again"),
            }
        }
        Ok(())
    }

    fn count(&mut self, tag: &Tag, Applied { old, outcome }: Applied, new: Option<&TagRow>) {
        let (reached, overlap) = match outcome {
            Ok(Outcome::Taken { reached, overlap }) => (reached, overlap),
            Ok(Outcome::Skipped) => {
                self.summary.skipped += 1;
                return;
            }
            Err(why) => return self.summary.refuse(tag.as_bytes(), why),
        };
        let new = new.expect("a counter that is taken has a row");
        let changed = old.as_ref().is_none_or(|old| old.revision != new.revision);
        match old {
            None => self.summary.created += 1,
            Some(_) if changed => self.summary.raised += 1,
            Some(_) => self.summary.unchanged += 1,
        }
        if self.job.mode == Mode::Check {
            return;
        }
        if changed {
            self.describe(tag, reached, new);
        }
        let duplicates = |first| {
            format!(
                "{:?} may have issued IDs from {first} up, which the source has reached; look for \
                 duplicates",
                tag.as_str()
            )
        };
        match overlap {
            Some(Overlap::Earlier(first)) => warn!("{}", duplicates(first)),
            Some(Overlap::PastGap(first)) => {
                self.summary.past_gap += 1;
                error!("{}", duplicates(first));
            }
            None => {}
        }
    }

    /// Logs what an operator should know of a row that has changed.
    fn describe(&mut self, tag: &Tag, reached: u64, row: &TagRow) {
        let name = tag.as_str();
        let above = if row.has_keys() {
            row.max_id
        } else {
            row.floor
        };
        if self.job.mode == Mode::DryRun {
            info!("{name:?} would continue above {above}");
        }
        if above >= row.options.last_id() {
            warn!("{name:?} has no IDs left above {above}");
            return;
        }
        let crosses =
            |(bits, _): &&(u32, &str)| (reached + 1..=row.max_id + 1).contains(&(1 << bits));
        if let (TagKind::Plain, Some((bits, holder))) =
            (&row.options.form, WIDTHS.iter().find(crosses))
        {
            let to = row.max_id;
            let what =
                format_args!("skips from {reached} to {to}, past 2^{bits}, where {holder} ends");
            self.too_wide.give(tag.as_bytes(), what);
        }
    }
}

fn apply(
    tags: &[Tag],
    raises: &[impl Raise],
    tx: &mut TxState,
    settings: &Settings,
) -> Vec<Applied> {
    let mut applied = Vec::with_capacity(tags.len());
    for ((tag, raise), slot) in tags.iter().zip(raises).zip(&mut tx.rows) {
        let old = slot.clone();
        let outcome = raise.apply(tag, slot, &tx.meta, settings);
        if let (Some(old), Some(new)) = (&old, slot)
            && concerns_nodes(old, new)
        {
            edit::next_revision(new, &mut tx.meta);
        }
        applied.push(Applied { old, outcome });
    }
    applied
}

/// Whether a row has changed in more than the note of its lowest ID, which only imports read.
fn concerns_nodes(old: &TagRow, new: &TagRow) -> bool {
    let mut old = old.clone();
    old.options.lowest_id = new.options.lowest_id;
    old != *new
}
