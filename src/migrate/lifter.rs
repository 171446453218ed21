//! Applies lifts to a store in batches, and sees that they reach its running nodes.
//!
//! 1. A row that existed and changes is stamped in the same transaction. A new row is in no buffer.
//! 2. [`Lifter::finish`] waits for the store's latest revision, not for this run's, so the repeat of
//!    an interrupted run confirms what that one stored.

use std::time::Duration;

use tokio::time::sleep;
use tracing::{info, warn};

use super::Summary;
use super::job::Job;
use super::lift::Lift;
use super::pages::BATCH_TAGS;
use crate::clock::Monotonic;
use crate::model::{Invalid, Tag, TagRow};
use crate::node::Deployment;
use crate::segment::{Settings, edit};
use crate::store::{StoreError, TxState};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    /// Writes nothing, and logs each change that it would make.
    DryRun,
    /// Writes nothing, and logs only what it would refuse.
    Check,
}

pub struct Lifter<'a> {
    pub summary: Summary,
    pub job: Job<'a>,
    settings: &'a Settings,
    mode: Mode,
    has_nodes: bool,
    shown_at: Monotonic,
}

/// A row before its lift, or why the lift was refused.
type Before = Result<Option<TagRow>, Invalid>;

impl<'a> Lifter<'a> {
    pub async fn start(
        target: &'a Deployment,
        settings: &'a Settings,
        mode: Mode,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            summary: Summary::default(),
            job: Job::start(target).await?,
            settings,
            mode,
            has_nodes: !target.live_nodes().await?.is_empty(),
            shown_at: Monotonic::now(),
        })
    }

    /// The tags are sorted, without repeats.
    pub async fn lift(
        &mut self,
        mut lifts: impl Iterator<Item = (Tag, Lift)>,
    ) -> anyhow::Result<()> {
        loop {
            let (tags, batch): (Vec<_>, Vec<_>) = lifts.by_ref().take(BATCH_TAGS).unzip();
            if tags.is_empty() {
                return Ok(());
            }
            let began = Monotonic::now();
            self.commit_or_halve(&tags, &batch).await?;
            // SQLite has no queue of writers, so commits back to back would starve the nodes.
            if self.has_nodes && self.mode == Mode::Write && tags.len() > BATCH_TAGS / 2 {
                sleep(began.elapsed() / 2).await;
            }
            self.show_progress(0);
        }
    }

    /// Logs how far the job is, unless that was done just now.
    pub fn show_progress(&mut self, waiting: usize) {
        if self.shown_at.elapsed() >= PROGRESS_INTERVAL {
            self.shown_at = Monotonic::now();
            let verb = if self.mode == Mode::Write {
                "done"
            } else {
                "checked"
            };
            let waiting = if waiting > 0 {
                format!(", {waiting} more read")
            } else {
                String::new()
            };
            info!("{} counters {verb}{waiting}", self.summary.total());
        }
    }

    /// Waits until every live node follows what is stored.
    pub async fn finish(self) -> anyhow::Result<Summary> {
        if self.mode == Mode::Write {
            self.job.confirm().await??;
        }
        Ok(self.summary)
    }

    /// A batch that the store rejects is halved until the tag at fault is alone.
    async fn commit_or_halve(&mut self, tags: &[Tag], lifts: &[Lift]) -> anyhow::Result<()> {
        let mut parts = vec![(tags, lifts)];
        while let Some((tags, lifts)) = parts.pop() {
            match self.commit(tags, lifts).await {
                Ok((befores, tx)) => {
                    for (at, before) in befores.into_iter().enumerate() {
                        match (before, &tx.rows[at]) {
                            (Ok(old), Some(new)) => {
                                self.count(&tags[at], &lifts[at], old.as_ref(), new)
                            }
                            (Ok(_), None) => unreachable!("a lift leaves a row"),
                            (Err(why), _) => self.summary.refuse(tags[at].as_bytes(), why),
                        }
                    }
                }
                Err(StoreError::Rejected(why)) if tags.len() == 1 => {
                    self.summary.refuse(tags[0].as_bytes(), why)
                }
                Err(StoreError::Rejected(_)) => {
                    let (tags, lifts) = (
                        tags.split_at(tags.len() / 2),
                        lifts.split_at(tags.len() / 2),
                    );
                    parts.extend([(tags.1, lifts.1), (tags.0, lifts.0)]);
                }
                Err(error) => anyhow::bail!("the store failed midway ({error}); run this again"),
            }
        }
        Ok(())
    }

    async fn commit(
        &mut self,
        tags: &[Tag],
        lifts: &[Lift],
    ) -> Result<(Vec<Before>, TxState), StoreError> {
        let mut befores = Vec::new();
        let mut edit = |tx: &mut TxState| befores = apply(tags, lifts, tx, self.settings);
        let tx = if self.mode == Mode::Write {
            self.job.commit(tags, &mut edit).await?
        } else {
            let mut tx = TxState {
                rows: self.job.deployment.store.read(tags).await?,
                ..self.job.latest().clone()
            };
            edit(&mut tx);
            tx
        };
        Ok((befores, tx))
    }

    fn count(&mut self, tag: &Tag, lift: &Lift, old: Option<&TagRow>, new: &TagRow) {
        match old {
            None => self.summary.created += 1,
            Some(old) if old != new => self.summary.raised += 1,
            Some(_) => self.summary.unchanged += 1,
        }
        if old == Some(new) || self.mode == Mode::Check {
            return;
        }
        let name = tag.as_str();
        if self.mode == Mode::DryRun {
            info!("{name:?} would continue above {}", new.floor);
        }
        if new.floor >= new.options.last_id() {
            warn!("{name:?} has no IDs left above {}", new.floor);
        }
        if let Some(first) = old.and_then(|old| lift.overlap(old, &self.job.latest().meta)) {
            warn!(
                "{name:?} may have issued IDs from {first} up, which the source has reached; look for duplicates"
            );
        }
    }
}

fn apply(tags: &[Tag], lifts: &[Lift], tx: &mut TxState, settings: &Settings) -> Vec<Before> {
    let TxState { meta, rows, .. } = tx;
    let one = |((tag, lift), slot): ((&Tag, &Lift), &mut Option<TagRow>)| {
        let mut new = lift.apply(tag, slot.as_ref(), meta, settings)?;
        if slot.as_ref().is_some_and(|old| *old != new) {
            edit::next_revision(&mut new, meta);
        }
        Ok(slot.replace(new))
    };
    tags.iter().zip(lifts).zip(rows).map(one).collect()
}
