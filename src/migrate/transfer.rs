//! Moves a whole deployment from one idgen store to another.
//!
//! 1. What the target would refuse is looked for first, while the source can still serve.
//! 2. The source is sealed before anything is read for the copy, so no bound rises after it is read.
//! 3. A node that still runs on the source, unseen, issues only under bounds that were copied.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rand::rngs::StdRng;
use tracing::{info, warn};

use super::ceilings::{self, Ceilings};
use super::job::Job;
use super::lift::Lift;
use super::lifter::Lifter;
use super::pages::Pages;
use super::{Mode, Plan, Summary, heirs};
use crate::model::{Tag, TagRow, Token};
use crate::node::Deployment;
use crate::node::identity::{SEALED, VerifiedCoordinator};
use crate::node::report;
use crate::segment::Settings;
use crate::snowflake::record::LAYOUT_PREFIX;
use crate::store::{Scope, Snapshot, StoreError, Table};

/// Longer than a database lets a node's transaction sit idle.
const STRAGGLERS: Duration = Duration::from_secs(6);

/// With a source's identity, the key that says that its ceilings are in the target.
const CARRIED: &str = "import/ceilings/";

pub struct Transfer<'a> {
    pub source: &'a Deployment,
    pub target: &'a Deployment,
    pub settings: &'a Settings,
    pub plan: &'a Plan,
}

impl Transfer<'_> {
    pub async fn run(&self) -> anyhow::Result<Summary> {
        let Self {
            source,
            target,
            settings,
            plan,
        } = *self;
        let (from, to) = (source.identity().await?, target.identity().await?);
        ensure!(
            from.id != to.id,
            "the source and --store are the same store, or one is a copy of the other"
        );
        self.check_stopped().await?;
        heirs::check(source, &to).await?;
        if let Some((theirs, ours)) = source.snapshot().await?.zip(target.snapshot().await?) {
            missing_pins(&theirs, &ours)?;
        }
        if !heirs::covers(from.site, to.site) {
            warn!(
                "the source is site {}, and site {} also issues other sites' IDs; stop and import those too \
                 before it serves",
                from.site, to.site
            );
        }
        if plan.mode != Mode::Write {
            return self
                .copy_tags(Lifter::start(target, settings, plan.mode).await?, false)
                .await?
                .finish()
                .await;
        }
        let refused = self
            .copy_tags(Lifter::start(target, settings, Mode::Check).await?, false)
            .await?
            .summary
            .refused;
        ensure!(
            refused == 0,
            "nothing was changed, because of the {refused} refused above; put them right, or leave them behind \
             with --skip"
        );

        self.check_stopped().await?;
        let coordinator = target.pair(Token::fresh()).await?;
        let margin = self.seal().await?;
        heirs::add(source, &to).await?;
        let lifter = Lifter::start(target, settings, Mode::Write).await?;
        if let Some(theirs) = source.snapshot().await? {
            carry_pins(&theirs, &coordinator).await?;
            carry_ceilings(&Ceilings::of(&theirs)?, from.id, &coordinator).await?;
        }
        let mut lifter = self.copy_tags(lifter, true).await?;
        // Last, or it would be added to tags that have it already.
        lifter
            .job
            .edit_meta(|meta| meta.margin = meta.margin.max(margin))
            .await?;
        lifter.finish().await
    }

    async fn check_stopped(&self) -> anyhow::Result<()> {
        let nodes = self.source.live_nodes().await;
        let nodes = nodes.context(
            "cannot list the source's nodes (its etcd is named by --source-coordinator)",
        )?;
        if let Some(node) = nodes.first().map(|peer| &peer.report) {
            bail!(
                "the source has live nodes ({}), such as {} on {}; stop them all, and wait 30 seconds for any \
                 that crashed",
                nodes.len(),
                node.address,
                node.host
            );
        }
        Ok(())
    }

    /// Returns the source's margin.
    async fn seal(&self) -> Result<u64, StoreError> {
        let mut job = Job::start_even_if_sealed(self.source).await?;
        job.edit_meta(|meta| meta.sealed = true).await?;
        let tx = job.latest();
        if let Some(coordinator) = self.source.coordinator().await? {
            while !coordinator
                .snapshot_even_if_sealed()
                .await?
                .swap(SEALED, &true)
                .await?
            {}
            ceilings::rewrite(
                &coordinator,
                &[],
                &mut rand::make_rng::<StdRng>(),
                |_, ceiling| ceiling,
            )
            .await?;
        }
        info!("the source is sealed; if this import stops short, run it again");
        // A node that is cut off from etcd is not live, and yet may be creating a tag right now.
        if tx.server.can_fail_over() && self.source.etcd.is_some() {
            tokio::time::sleep(STRAGGLERS).await;
        }
        Ok(tx.meta.margin)
    }

    async fn copy_tags<'a>(
        &self,
        mut lifter: Lifter<'a>,
        locking: bool,
    ) -> anyhow::Result<Lifter<'a>> {
        let skips = |tag: &Tag| match tag.is_period() {
            true => self.settings.table == Table::Leaf,
            false => self.plan.skips(tag.as_bytes()),
        };
        let lift = |row: TagRow| Lift::Past {
            last: row.max_id,
            gap: self.plan.gap,
            options: Some(row.options),
        };
        let mut pages = Pages::of(&*self.source.store);
        while let Some(mut page) = pages.next().await? {
            lifter.summary.skipped += page.extract_if(.., |(tag, _)| skips(tag)).count() as u64;
            if locking {
                self.reread(&mut page).await?;
            }
            lifter
                .lift(page.into_iter().map(|(tag, row)| (tag, lift(row))))
                .await?;
        }
        Ok(lifter)
    }

    /// Reads the rows under their locks, which waits for any lease that began before the seal.
    async fn reread(&self, page: &mut [(Tag, TagRow)]) -> Result<(), StoreError> {
        let tags: Vec<_> = page.iter().map(|(tag, _)| tag.clone()).collect();
        let tx = self
            .source
            .store
            .transact(
                Scope {
                    tags: &tags,
                    ..Scope::default()
                },
                &mut |_| {},
            )
            .await?;
        for ((_, row), locked) in page.iter_mut().zip(tx.rows) {
            if let Some(locked) = locked {
                *row = locked;
            }
        }
        Ok(())
    }
}

/// The source's pins that the target lacks, as keys and shapes. One that it contradicts is an error.
fn missing_pins(theirs: &Snapshot, ours: &Snapshot) -> anyhow::Result<Vec<(String, String)>> {
    let mut missing = Vec::new();
    for pin in theirs.under::<String>(LAYOUT_PREFIX) {
        let (name, shape) = pin?;
        let key = format!("{LAYOUT_PREFIX}{name}");
        match ours.get::<String>(&key)? {
            None => missing.push((key, shape)),
            Some(pinned) => ensure!(
                pinned == shape,
                "layout '{name}' is {shape} in the source but {pinned} here, which could repeat IDs; import into \
                 a new store"
            ),
        }
    }
    Ok(missing)
}

async fn carry_pins(theirs: &Snapshot, coordinator: &VerifiedCoordinator) -> anyhow::Result<()> {
    loop {
        let mut ours = coordinator.snapshot().await?;
        for (key, shape) in missing_pins(theirs, &ours)? {
            ours.swap(&key, &shape).await?;
        }
        if !ours.is_stale() {
            return Ok(());
        }
    }
}

/// A node of the target that holds one of the source's worker IDs knows nothing of the ticks used
/// there, so the first import takes the worker ID from it even if its own ceiling is the higher.
async fn carry_ceilings(
    theirs: &Ceilings,
    source: Token,
    coordinator: &VerifiedCoordinator,
) -> Result<(), StoreError> {
    let (marker, ours) = (format!("{CARRIED}{source}"), coordinator.snapshot().await?);
    let first = ours.get::<bool>(&marker)?.is_none();
    if first && !theirs.is_empty() && !report::live(&ours)?.is_empty() {
        warn!(
            "this store has live nodes; any snowflakes that they made while the source served may be duplicates"
        );
    }
    let wanted = |key: &str, ours| {
        theirs
            .get(key)
            .filter(|ceiling| first || Some(*ceiling) > ours)
    };
    ceilings::rewrite(
        coordinator,
        &theirs.keys().collect::<Vec<_>>(),
        &mut rand::make_rng::<StdRng>(),
        wanted,
    )
    .await?;
    while !coordinator.snapshot().await?.swap(&marker, &true).await? {}
    Ok(())
}
