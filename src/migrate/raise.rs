//! Lifts a store that was restored from a backup past whatever it has forgotten.

use std::time::Duration;

use anyhow::Context;

use super::ceilings::{self, Ceilings};
use super::lift::Lift;
use super::lifter::Lifter;
use super::pages::Pages;
use super::{Mode, Summary};
use crate::clock::UnixMs;
use crate::model::{Options, Revision, TagKind};
use crate::node::Deployment;
use crate::node::identity::VerifiedCoordinator;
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
        let coordinator = target.pair().await?;
        // Before the scan, so that a tag is either seen by it or created above the margin.
        meta = target.edit_meta(widen).await?.meta;
        // Before the tags, so that a node which confirms those has seen these too.
        ceilings::rewrite(&coordinator, &[UNRECORDED], |_, ceiling| {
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
    Ok(Raised {
        tags: lifter.finish().await?,
        margin: meta.margin,
        snowflakes_resume,
    })
}

/// Puts an empty etcd in place of one that was lost, with every worker ID held until `until`.
pub async fn replace_etcd(target: &Deployment, until: UnixMs) -> anyhow::Result<()> {
    let etcd = target
        .etcd
        .as_ref()
        .context("--new-etcd needs the new etcd as --coordinator")?;
    let hold_all = async |coordinator: &VerifiedCoordinator| {
        ceilings::rewrite(coordinator, &[UNRECORDED], |_, _| Some(until)).await
    };
    Ok(VerifiedCoordinator::replace_etcd(&target.sql_coordinator, etcd, hold_all).await?)
}

/// Lets new tags and periods begin at their start again. Returns the margin that they had.
pub async fn end(target: &Deployment, mode: Mode) -> anyhow::Result<u64> {
    let margin = target.read_meta().await?.meta.margin;
    if mode == Mode::Write {
        target.edit_meta(|meta| meta.margin = 0).await?;
    }
    Ok(margin)
}
