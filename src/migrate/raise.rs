//! Lifts a store that was restored from a backup past whatever it has forgotten.

use std::time::Duration;

use anyhow::{Context, bail};
use rand::Rng;

use super::ceilings::{self, Ceilings};
use super::job::Job;
use super::lift::Lift;
use super::lifter::Lifter;
use super::pages::Pages;
use super::{Mode, Summary};
use crate::clock::{Monotonic, UnixMs};
use crate::model::{Options, Revision, TagKind, Token};
use crate::node::identity::VerifiedCoordinator;
use crate::node::{Deployment, report};
use crate::segment::Settings;
use crate::snowflake::record::UNRECORDED;
use crate::store::StoreMeta;

pub struct Margins {
    /// More IDs than any one tag has reserved since the backup.
    pub ids: u64,
    /// Further than any forgotten ceiling can be ahead of the clock, or of the ceiling in the backup.
    pub time: Duration,
}

pub struct Raised {
    pub tags: Summary,
    /// How far above their start new tags and periods begin.
    pub margin: u64,
    /// When the first worker ID is free, and when the last one is.
    pub snowflakes_resume: [UnixMs; 2],
}

pub async fn run(
    target: &Deployment,
    settings: &Settings,
    margins: &Margins,
    now: UnixMs,
    mode: Mode,
    rng: &mut (impl Rng + Send),
) -> anyhow::Result<Raised> {
    let mut lifter = Lifter::start(target, settings, mode).await?;
    // A site's IDs are a stride apart.
    let by = margins.ids.saturating_mul(settings.site.stride());
    // Nodes that outlived the restore would pass over a stamp that is below what they have read.
    let nodes = target.live_nodes().await?;
    let seen = nodes
        .iter()
        .map(|peer| peer.report.progress.revision)
        .max()
        .unwrap_or(Revision(0));
    // Forgotten tags began above the old margin, so the new one adds to it.
    let widen = |meta: &mut StoreMeta| {
        meta.margin = meta.margin.saturating_add(by).min(Options::MAX_ID);
        meta.revision = meta.revision.max(seen);
    };
    let lifted = |ceiling: Option<UnixMs>| ceiling.unwrap_or(now).max(now).plus(margins.time);

    let before = target
        .snapshot()
        .await?
        .as_ref()
        .map(Ceilings::of)
        .transpose()?
        .unwrap_or_default();
    let after = || {
        before
            .keys()
            .chain([UNRECORDED])
            .map(|key| lifted(before.get(key)))
    };
    let snowflakes_resume =
        [after().min(), after().max()].map(|time| time.expect("one is unrecorded"));

    let mut meta = target.read_meta().await?.meta;
    if mode == Mode::Write {
        let (store, etcd) = (&target.sql_coordinator, target.etcd.as_ref());
        let coordinator = VerifiedCoordinator::establish(store, etcd, Token::random(rng)).await?;
        // Before the scan, so that a tag is either seen by it or created above the margin.
        lifter.job.edit_meta(widen).await?;
        meta = lifter.job.latest().meta.clone();
        // Before the tags, so that a node which confirms those has seen these too.
        ceilings::rewrite(&coordinator, &[UNRECORDED], rng, |_, ceiling| {
            Some(lifted(ceiling))
        })
        .await?;
    } else {
        widen(&mut meta);
    }

    let mut pages = Pages::of(&*target.store);
    while let Some(page) = pages.next().await? {
        // A formatted tag counts nothing itself: its periods do.
        let counters = page
            .into_iter()
            .filter(|(_, row)| !matches!(row.options.form, TagKind::Formatted(_)));
        lifter
            .lift(counters.map(|(tag, _)| (tag, Lift::By(by))))
            .await?;
    }
    if mode == Mode::Write && lifter.summary.refused == 0 {
        finish(&mut lifter.job, now).await?;
    }
    Ok(Raised {
        tags: lifter.summary,
        margin: meta.margin,
        snowflakes_resume,
    })
}

/// Confirms the raise with the nodes, and ends any doubt.
///
/// The doubt ends even if a node does not confirm. That node holds only IDs that are below the
/// margins, and it may be unable to confirm until the doubt has ended.
async fn finish(job: &mut Job<'_>, now: UnixMs) -> anyhow::Result<()> {
    // The report of a dead node, which a fresh backup still has, expires within this time.
    let deadline = Monotonic::now() + report::LIFETIME;
    let mut confirmed = job.confirm().await?;
    job.end_doubt(now, |_| None).await?;
    while confirmed.is_err() && Monotonic::now() < deadline {
        confirmed = job.confirm().await?;
    }
    match confirmed {
        Ok(()) => Ok(()),
        Err(report::Unconfirmed::NodeLagging(node)) => bail!(
            "the store is raised and needs no second raise, but node {} at {} on {} has not \
             confirmed it, and may still issue from its buffers; restart that node",
            node.node,
            node.address,
            node.host
        ),
        Err(report::Unconfirmed::ReportsUnreadable(error)) => bail!(
            "the store is raised and needs no second raise, but the nodes' reports cannot be \
             read ({error}), so a running node may still issue from its buffers"
        ),
    }
}

/// Ends any doubt without a margin, on the operator's word that the store has every commit.
pub async fn nothing_lost(target: &Deployment, now: UnixMs, mode: Mode) -> anyhow::Result<()> {
    let mut job = Job::start(target).await?;
    if mode == Mode::Write {
        return job.end_doubt(now, known_loss).await;
    }
    match known_loss(&job.latest().meta) {
        Some(why) => bail!(why),
        None => Ok(()),
    }
}

/// The reason not to believe that nothing was lost, if the nodes have found one.
fn known_loss(meta: &StoreMeta) -> Option<String> {
    let doubt = meta.trust.doubt.as_ref()?;
    if !doubt.lost_commits {
        return None;
    }
    let why = match &doubt.uncovered {
        Some(why) => why.clone(),
        None => {
            let silent = doubt.awaited.difference(&doubt.vouched).next()?;
            format!("node {silent} has not written back what it holds")
        }
    };
    Some(format!(
        "the store has lost commits ({}), and {why}; raise it with margins, as \
         `idgen raise --ids N`",
        doubt.cause
    ))
}

/// Puts an empty etcd in place of one that was lost, with every worker ID held until `until`.
pub async fn replace_etcd(
    target: &Deployment,
    until: UnixMs,
    rng: &mut (impl Rng + Send),
) -> anyhow::Result<()> {
    let etcd = target
        .etcd
        .as_ref()
        .context("--new-etcd needs the new etcd as --coordinator")?;
    let hold_all = async |coordinator: &VerifiedCoordinator| {
        ceilings::rewrite(coordinator, &[UNRECORDED], rng, |_, _| Some(until)).await
    };
    Ok(VerifiedCoordinator::replace_etcd(&target.sql_coordinator, etcd, hold_all).await?)
}

/// Lets new tags and periods begin at their start again. Returns the margin that they had.
pub async fn end(target: &Deployment, mode: Mode) -> anyhow::Result<u64> {
    let mut job = Job::start(target).await?;
    let margin = job.latest().meta.margin;
    if mode == Mode::Write {
        job.edit_meta(|meta| meta.margin = 0).await?;
    }
    Ok(margin)
}
