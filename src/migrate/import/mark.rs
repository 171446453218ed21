//! The record that an open import keeps in its target's meta.
//!
//! 1. It is unfinished from before the first tag is written until the scan has ended. Nodes then
//!    create no tag that the import would take.
//! 2. After that it stays only if the source still serves, and such tags begin above its gap.
//! 3. It goes only once no tag has a `lowest_id` on its account, since it keeps away the nodes that
//!    could not read one.

use anyhow::ensure;

use crate::clock::Monotonic;
use crate::migrate::Mode;
use crate::migrate::job::Job;
use crate::migrate::pages::Pages;
use crate::migrate::raiser::BatchRaiser;
use crate::model::{Tag, TagRow};
use crate::node::Deployment;
use crate::segment::Settings;
use crate::store::{Import, Imports, StoreMeta, TxState};

/// Records that this import has begun. The repeat of a finished scan holds up no tag, unless it
/// takes more than that did, since new tags begin above the gap by then.
pub fn begin(meta: &mut StoreMeta, import: &Import) {
    let Some(open) = meta
        .imports
        .0
        .iter_mut()
        .find(|open| is_repeat(open, import))
    else {
        meta.imports.0.push(import.clone());
        return;
    };
    let takes_no_more = open
        .skip
        .iter()
        .all(|pattern| import.skip.contains(pattern));
    *open = Import {
        gap: open.gap.max(import.gap),
        scanned: open.scanned && open.gap > 0 && takes_no_more,
        ..import.clone()
    };
}

/// Records that the scan has ended. Without a gap, the source has stopped and the import is over.
pub fn end_scan(meta: &mut StoreMeta, import: &Import) {
    for open in &mut meta.imports.0 {
        if is_repeat(open, import) {
            open.scanned = true;
        }
    }
    let is_over = |open: &Import| is_repeat(open, import) && open.gap == 0;
    meta.imports.0.retain(|open| !is_over(open));
}

/// Ends these imports, and removes the notes that no other import needs.
pub async fn close(raiser: &mut BatchRaiser<'_>, imports: &[Import]) -> anyhow::Result<()> {
    if imports.is_empty() {
        return Ok(());
    }
    let is_chosen = |open: &Import| imports.iter().any(|import| is_repeat(open, import));
    let end_margins = |meta: &mut StoreMeta| {
        for open in meta.imports.0.iter_mut().filter(|open| is_chosen(open)) {
            (open.gap, open.scanned) = (0, true);
        }
    };
    raiser.job.edit_meta(end_margins).await?;
    if raiser.job.mode == Mode::Write {
        raiser.job.wait_for_commits_in_flight().await?;
        remove_notes(raiser).await?;
    }
    let remove = |meta: &mut StoreMeta| meta.imports.0.retain(|open| !is_chosen(open));
    raiser.job.edit_meta(remove).await
}

/// Completes any [`close`] that was interrupted.
pub async fn resume_closing(raiser: &mut BatchRaiser<'_>) -> anyhow::Result<()> {
    let mut closing = raiser.job.meta().imports.0.clone();
    closing.retain(is_closing);
    close(raiser, &closing).await
}

/// Drops the imports from `url`, or without one those that are unfinished. Returns what it dropped.
pub async fn abandon(
    target: &Deployment,
    settings: &Settings,
    url: Option<&str>,
    mode: Mode,
) -> anyhow::Result<Vec<Import>> {
    let job = Job::start(target, mode).await?;
    let open = &job.meta().imports;
    let is_dropped = |import: &&Import| match url {
        Some(url) => is_from(import, url),
        None => !import.scanned || is_closing(import),
    };
    let dropped: Vec<_> = open.0.iter().filter(is_dropped).cloned().collect();
    ensure!(
        !dropped.is_empty() || open.is_empty(),
        "no such import is open; to drop one, name its source: {}",
        sources(open)
    );
    close(&mut BatchRaiser::new(job, settings).await?, &dropped).await?;
    Ok(dropped)
}

/// The name of one table of a database, as the source of an import.
pub fn table_source(url: &str, table: &str) -> String {
    format!("{url} ({table})")
}

/// Lists the sources of the open imports, for a message.
pub fn sources(imports: &Imports) -> String {
    let names: Vec<_> = imports.0.iter().map(|import| &*import.source).collect();
    if names.is_empty() {
        return "none".into();
    }
    names.join(", ")
}

fn is_from(import: &Import, url: &str) -> bool {
    let rest = import.source.strip_prefix(url);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("))
}

fn is_closing(import: &Import) -> bool {
    import.scanned && import.gap == 0
}

fn is_repeat(open: &Import, import: &Import) -> bool {
    (&open.source, &open.patterns) == (&import.source, &import.patterns)
}

async fn remove_notes(raiser: &mut BatchRaiser<'_>) -> anyhow::Result<()> {
    let is_needless = |tag: &Tag, row: &TagRow, meta: &StoreMeta| {
        row.options.lowest_id.is_some() && meta.imports.margin_for(tag) == 0
    };
    let mut pages = Pages::of(&*raiser.job.deployment.store);
    while let Some(mut page) = pages.next().await? {
        page.retain(|(tag, row)| is_needless(tag, row, raiser.job.meta()));
        if page.is_empty() {
            continue;
        }
        let tags: Vec<_> = page.into_iter().map(|(tag, _)| tag).collect();
        let remove = |tx: &mut TxState| {
            for (tag, slot) in tags.iter().zip(&mut tx.rows) {
                if let Some(row) = slot.as_mut().filter(|row| is_needless(tag, row, &tx.meta)) {
                    row.options.lowest_id = None;
                }
            }
        };
        let began = Monotonic::now();
        raiser.job.commit(&tags, remove).await?;
        raiser.yield_to_nodes(began).await;
    }
    Ok(())
}
