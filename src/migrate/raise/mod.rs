//! Raises a store that was restored from a backup past whatever it has forgotten, and so ends the
//! doubt about it.
//!
//! 1. Nothing is written if the margins would use up a tag, unless the operator allows that.
//! 2. The margin of new tags is stored before the scan, so a tag is either seen by the scan or
//!    created above the margin.
//! 3. The ceilings rise before the tags, so a node that confirms the tags has seen them too.
//! 4. The doubt ends last, and only if every tag was raised.

mod pause;
mod tags;

use anyhow::{bail, ensure};
use rand::Rng;

pub use self::pause::{Pause, Resumption, replace_etcd};
use super::job::{Confirmation, Job};
use super::raiser::BatchRaiser;
use super::{Mode, Summary};
use crate::clock::{Monotonic, UnixMs};
use crate::model::{Glob, Revision, Site};
use crate::node::Deployment;
use crate::node::report::{self, FIRST_FORMAT, Unconfirmed};
use crate::segment::Settings;
use crate::store::{Margin, StoreMeta};

/// How much a store can have forgotten.
pub struct Margins {
    /// More IDs than a tag has reserved since the backup.
    pub ids: Margin,
    /// The tags that their margin may use up.
    pub may_exhaust: Vec<Glob>,
    /// `None` if the coordinator has forgotten nothing.
    pub pause: Option<Pause>,
}

/// What a raise did.
pub struct Raised {
    pub tags: Summary,
    /// The store's meta afterwards.
    pub meta: StoreMeta,
    pub snowflakes: Option<Resumption>,
}

pub async fn run(
    target: &Deployment,
    settings: &Settings,
    margins: &Margins,
    now: UnixMs,
    mode: Mode,
    rng: &mut impl Rng,
) -> anyhow::Result<Raised> {
    let mut job = Job::start_unchecked(target, mode).await?;
    job.require_unsealed()?;
    // Without any margin, a raise claims as much as `--nothing-lost` does.
    if margins.ids == Margin::default()
        && let Some(why) = known_loss(job.meta())
    {
        bail!(why);
    }
    let margin = in_values(&margins.ids, settings.site);
    let refused = tags::check(&job, &margin, &margins.may_exhaust, settings.site, now).await?;
    ensure!(
        refused == 0,
        "nothing was changed, since the {refused} refused above would be used up for good; give \
         each a margin that covers what it has reserved since the backup, as in \
         --ids 'ticket=500', or let it be used up with --exhaust PATTERN"
    );

    // A node that outlived the restore would pass over a revision below the one that it has read.
    let nodes = target.live_nodes().await?;
    let read_by_nodes = nodes.iter().map(|peer| peer.report.progress.revision);
    let unread = Revision(read_by_nodes.max().unwrap_or_default().0 + 1);
    job.edit_meta(|meta| {
        meta.add_margin(&margin);
        meta.revision = meta.revision.max(unread);
    })
    .await?;
    let snowflakes = match &margins.pause {
        Some(pause) => Some(pause.apply(&job, now, rng).await?),
        None => None,
    };
    let mut raiser = BatchRaiser::new(job, settings).await?;
    tags::raise(&mut raiser, &margin).await?;
    if raiser.summary.refused == 0 {
        finish(&mut raiser, now).await?;
    }
    Ok(Raised {
        tags: raiser.summary,
        meta: raiser.job.meta().clone(),
        snowflakes,
    })
}

/// Ends any doubt without a margin, on the operator's word that the store has every commit. That
/// may be a sealed store, which is to be imported again.
pub async fn nothing_lost(target: &Deployment, now: UnixMs, mode: Mode) -> anyhow::Result<()> {
    let mut job = Job::start_unchecked(target, mode).await?;
    job.end_doubt(now, known_loss).await
}

/// Gives the new tags and periods that match a pattern another margin. No tag is raised.
pub async fn replace_margins(
    target: &Deployment,
    by_pattern: &[(String, u64)],
    site: Site,
    mode: Mode,
) -> anyhow::Result<()> {
    let mut job = Job::start(target, mode).await?;
    ensure!(
        job.meta().has_margin(),
        "the store has no margin, so new tags begin at their start already"
    );
    job.edit_meta(|meta| {
        // The latest replacement wins, and of several patterns the first should.
        for (pattern, ids) in by_pattern.iter().rev() {
            meta.replace_margin(pattern, ids.saturating_mul(site.stride()));
        }
    })
    .await
}

/// Lets new tags, and the periods that begin after `now`, begin at their start again. Returns the
/// margin that they had.
pub async fn end(target: &Deployment, now: UnixMs, mode: Mode) -> anyhow::Result<u64> {
    let mut job = Job::start(target, mode).await?;
    let margin = job.meta().margin;
    job.edit_meta(|meta| meta.end_margins(now)).await?;
    Ok(margin)
}

/// A site's IDs are a stride apart, so its counters move that much further.
fn in_values(ids: &Margin, site: Site) -> Margin {
    let scale = |ids: u64| ids.saturating_mul(site.stride());
    let by_pattern = ids.by_pattern.iter();
    Margin {
        by_pattern: by_pattern
            .map(|(pattern, ids)| (pattern.clone(), scale(*ids)))
            .collect(),
        others: scale(ids.others),
    }
}

/// Confirms the raise with the nodes, and ends any doubt.
///
/// The doubt ends even if a node does not confirm. That node holds only IDs that are below the
/// margins, and it may be unable to confirm until the doubt has ended.
async fn finish(raiser: &mut BatchRaiser<'_>, now: UnixMs) -> anyhow::Result<()> {
    let job = &mut raiser.job;
    // A node of the first format confirms only a revision that some tag has.
    if raiser.summary.raised == 0 && job.node_older_than(FIRST_FORMAT + 1).await?.is_some() {
        return job.end_doubt(now, |_| None).await;
    }
    // The report of a dead node, which a fresh backup still has, expires within this time.
    let deadline = Monotonic::now() + report::LIFETIME;
    let mut confirmation = job.confirm().await?;
    job.end_doubt(now, |_| None).await?;
    while matches!(confirmation, Confirmation::Missing(_)) && Monotonic::now() < deadline {
        confirmation = job.confirm().await?;
    }
    match confirmation {
        Confirmation::Complete => Ok(()),
        Confirmation::Missing(Unconfirmed::NodeLagging(node)) => bail!(
            "the store is raised and needs no second raise, but node {} at {} on {} has not \
             confirmed it, and may still issue from its buffers; restart that node",
            node.node,
            node.address,
            node.host
        ),
        Confirmation::Missing(Unconfirmed::ReportsUnreadable(error)) => bail!(
            "the store is raised and needs no second raise, but the nodes' reports cannot be \
             read ({error}), so a running node may still issue from its buffers"
        ),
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
            let silent = doubt.silent_nodes().pop_first()?;
            format!("node {silent} has not written back what it holds")
        }
    };
    Some(format!(
        "the store has lost commits ({}), and {why}; raise it with margins, as \
         `idgen raise --ids N`",
        doubt.cause
    ))
}
