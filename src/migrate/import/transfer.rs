//! Moves a whole deployment from one idgen store to another.
//!
//! 1. What the target would refuse is looked for first, while the source can still serve.
//! 2. The source is sealed before anything is read for the copy, so no bound rises afterwards.
//! 3. A node that still runs on the source, unseen, issues only under bounds that were copied.
//! 4. The target's nodes create no tag, number no key and claim no worker ID until the copy is
//!    whole.

use anyhow::{Context, bail, ensure};
use rand::Rng;
use tracing::{info, warn};

use super::counter::{Action, Counter};
use super::keys::Series;
use super::tables::Schema;
use super::{Imported, Plan, conclude, globs, mark, targets, workers};
use crate::migrate::job::Job;
use crate::migrate::pages::Pages;
use crate::migrate::parents::{Parents, period_digits};
use crate::migrate::raiser::BatchRaiser;
use crate::migrate::{Mode, ceilings};
use crate::model::{Site, Tag, Token};
use crate::node::Deployment;
use crate::node::identity::{SEALED, StoreIdentity};
use crate::segment::Settings;
use crate::store::{Import, Position, StoreMeta, Table};

/// An import from another idgen store.
pub struct Transfer<'a> {
    pub source: &'a Deployment,
    /// The source's URL, without its password.
    pub url: String,
    pub target: &'a Deployment,
    pub settings: &'a Settings,
    pub plan: &'a Plan,
}

impl Transfer<'_> {
    pub async fn run(&self, rng: &mut impl Rng) -> anyhow::Result<Imported> {
        let mode = self.plan.mode;
        let (from, to) = (self.source.identity().await?, self.target.identity().await?);
        let mut source = Job::start_unchecked(self.source, mode).await?;
        self.check_source(&source, &from, &to).await?;
        let mut target = Job::start(self.target, mode).await?;
        let secret = self.secret_to_adopt(source.meta(), target.meta()).await?;
        check_margins(source.meta(), target.meta())?;
        let import = self.record(&from);
        if mode == Mode::Write {
            self.check_tags(&import).await?;
            self.check_stopped().await?;
        }

        let begin = |meta: &mut StoreMeta| {
            mark::begin(meta, &import);
            meta.secret = secret.or(meta.secret);
            meta.has_new_options |= source.meta().has_new_options;
        };
        target.edit_meta(begin).await?;
        if mode == Mode::Write {
            let coordinator = self.target.pair(Token::random(rng)).await?;
            self.seal(&mut source, rng).await?;
            targets::add(self.source, &to).await?;
            if let Some(theirs) = self.source.snapshot().await? {
                workers::copy_layouts(&theirs, &coordinator).await?;
                workers::copy_ceilings(&theirs, from.id, &coordinator, rng).await?;
            }
        }
        let mut raiser = BatchRaiser::new(target, self.settings).await?;
        self.copy_tags(&import, &mut raiser).await?;
        source
            .verify()
            .await
            .context("the source failed; run this again")?;
        // The margin comes last, or it would be added to tags that have it already.
        let end = |meta: &mut StoreMeta| {
            copy_margins(source.meta(), meta);
            mark::end_scan(meta, &import);
        };
        raiser.job.edit_meta(end).await?;
        conclude(raiser).await
    }

    /// Skipped tags get placeholders, so the import takes every name. Only Leaf servers go on
    /// issuing after the seal, and their table is then checked like any other.
    fn record(&self, from: &StoreIdentity) -> Import {
        let (source, gap) = match from.table {
            Table::Idgen => (self.url.clone(), 0),
            Table::Leaf => {
                let table = Schema::LEAF.columns.table;
                (mark::table_source(&self.url, table), self.plan.gap)
            }
        };
        Import {
            source,
            patterns: vec!["*".into()],
            skip: Vec::new(),
            gap,
            has_workers: true,
            scanned: false,
        }
    }

    async fn check_source(
        &self,
        source: &Job<'_>,
        from: &StoreIdentity,
        to: &StoreIdentity,
    ) -> anyhow::Result<()> {
        ensure!(
            from.id != to.id,
            "the source and --store are the same store, or one is a copy of the other"
        );
        source
            .require_trusted()
            .context("the source cannot be imported yet")?;
        let meta = source.meta();
        ensure!(
            meta.imports.is_empty(),
            "the source has open imports of its own ({}); finish or abandon those first",
            mark::sources(&meta.imports)
        );
        ensure!(
            !meta.exported,
            "the source's counters were exported to Redis; import them back into it first"
        );
        self.check_stopped().await?;
        targets::check(self.source, to).await?;
        let snapshots = (self.source.snapshot().await?, self.target.snapshot().await?);
        if let (Some(theirs), Some(ours)) = snapshots {
            workers::missing_layouts(&theirs, &ours)?;
        }
        if !targets::covers(from.site, to.site) {
            warn!(
                "the source is site {}, and site {} also issues other sites' IDs; stop and import \
                 those too before it serves",
                from.site, to.site
            );
        }
        Ok(())
    }

    async fn check_stopped(&self) -> anyhow::Result<()> {
        let nodes = self.source.live_nodes().await;
        let nodes = nodes.context(
            "cannot list the source's nodes (its etcd is named by --source-coordinator)",
        )?;
        if let Some(node) = nodes.first().map(|peer| &peer.report) {
            bail!(
                "the source has live nodes ({}), such as {} on {}; stop them all, and wait 30 \
                 seconds for any that crashed",
                nodes.len(),
                node.address,
                node.host
            );
        }
        Ok(())
    }

    async fn check_tags(&self, import: &Import) -> anyhow::Result<()> {
        let job = Job::start(self.target, Mode::Check).await?;
        let mut raiser = BatchRaiser::new(job, self.settings).await?;
        self.copy_tags(import, &mut raiser).await?;
        let refused = raiser.summary.refused;
        ensure!(
            refused == 0,
            "nothing was changed, because of the {refused} refused above; put them right, or \
             leave them behind with --skip"
        );
        Ok(())
    }

    /// The source's secret, if the target is to have it.
    ///
    /// A scrambled tag that a restore forgot gets its key again only from the secret that made it.
    /// So the secret goes with the tags, unless the target has tags of its own. Then the store that
    /// has a margin, and so may have forgotten some, keeps its secret.
    async fn secret_to_adopt(
        &self,
        theirs: &StoreMeta,
        ours: &StoreMeta,
    ) -> anyhow::Result<Option<Token>> {
        // Sites have no scrambled tags.
        if theirs.secret.is_none()
            || theirs.secret == ours.secret
            || self.settings.site != Site::ONLY
        {
            return Ok(None);
        }
        let first_rows = self.target.store.scan(&Position::Offset(0), 1).await?;
        if first_rows.is_empty() || ours.secret.is_none() {
            return Ok(theirs.secret);
        }
        if !theirs.has_margin() {
            return Ok(None);
        }
        ensure!(
            !ours.has_margin(),
            "both stores have a margin, and each needs its own secret for the scrambled tags that \
             it forgot; create those again in one of them, and run `idgen raise --end` there"
        );
        Ok(theirs.secret)
    }

    async fn seal(&self, source: &mut Job<'_>, rng: &mut impl Rng) -> anyhow::Result<()> {
        source.edit_meta(|meta| meta.sealed = true).await?;
        if let Some(coordinator) = self.source.coordinator().await? {
            loop {
                let mut snapshot = coordinator.snapshot_even_if_sealed().await?;
                if snapshot.swap(SEALED, &true).await? {
                    break;
                }
            }
            ceilings::rewrite(&coordinator, &[], rng, |_, ceiling| ceiling).await?;
        }
        info!("the source is sealed; if this import stops short, run it again");
        Ok(source.wait_for_commits_in_flight().await?)
    }

    async fn copy_tags(&self, import: &Import, raiser: &mut BatchRaiser<'_>) -> anyhow::Result<()> {
        let (store, skip) = (&*self.source.store, globs(&self.plan.skip));
        let is_skipped = |tag: &Tag| {
            if tag.is_period() {
                self.settings.table == Table::Leaf
            } else {
                skip.iter().any(|pattern| pattern.matches(tag.as_bytes()))
            }
        };
        let (mut pages, mut parents) = (Pages::of(store), Parents::default());
        while let Some(mut page) = pages.next().await? {
            if raiser.job.mode == Mode::Write {
                pages.reread(&mut page).await?;
            }
            parents.load_for(&page, store).await?;
            let mut counters = Vec::with_capacity(page.len());
            for (tag, row) in page {
                let parent = parents.of(&tag);
                let series = Series {
                    tag: parent.as_ref().map_or(&tag, |parent| &parent.tag),
                    period: period_digits(&tag),
                };
                let action = if is_skipped(&tag) || (row.options.gapless && is_skipped(series.tag))
                {
                    Action::Skip
                } else if row.options.gapless {
                    let refusal = series.copy(store, raiser).await?;
                    refusal.map_or(Action::Take, Action::Refuse)
                } else {
                    Action::Take
                };
                let counter = Counter {
                    source: &import.source,
                    last: row.max_id,
                    floor: row.floor,
                    gap: self.plan.gap,
                    options: Some(row.options),
                    parent,
                    action,
                };
                counters.push((tag, counter));
            }
            raiser.raise(counters.into_iter()).await?;
        }
        Ok(())
    }
}

/// Two margins can be merged only if neither has patterns, or both have the same.
fn check_margins(theirs: &StoreMeta, ours: &StoreMeta) -> anyhow::Result<()> {
    ensure!(
        !theirs.has_margin()
            || !ours.has_margin()
            || theirs.pattern_margins == ours.pattern_margins,
        "both stores have a margin, with different patterns; once every forgotten tag exists \
         again in one of them, run `idgen raise --end` there"
    );
    Ok(())
}

fn copy_margins(theirs: &StoreMeta, ours: &mut StoreMeta) {
    if !ours.has_margin() {
        ours.pattern_margins.clone_from(&theirs.pattern_margins);
    }
    ours.margin = ours.margin.max(theirs.margin);
    for ended in &theirs.ended_margins {
        if !ours.ended_margins.contains(ended) {
            ours.ended_margins.push(ended.clone());
        }
    }
}
