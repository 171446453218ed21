//! Raises every tag and period by its margin.

use crate::clock::UnixMs;
use crate::migrate::job::Job;
use crate::migrate::pages::Pages;
use crate::migrate::parents::Parents;
use crate::migrate::placeholder;
use crate::migrate::raiser::{BatchRaiser, Outcome, Raise};
use crate::migrate::summary::log_refusal;
use crate::model::{Glob, Invalid, Options, Site, Tag, TagKind, TagRow};
use crate::segment::{Settings, edit};
use crate::store::{Margin, StoreError, StoreMeta};

/// Names the tags that the margin would use up and that may not be, and returns how many there are.
///
/// A formatted tag is used up if its present period is, or every new one. An earlier period may
/// be, since no margin that is safe for the tag would spare one that ended near its `MAX`.
pub async fn check(
    job: &Job<'_>,
    margin: &Margin,
    may_exhaust: &[Glob],
    site: Site,
    now: UnixMs,
) -> Result<u64, StoreError> {
    let store = &*job.deployment.store;
    let (mut pages, mut refused) = (Pages::of(store), 0);
    while let Some(page) = pages.next().await? {
        let present_period = |(tag, row): &(Tag, TagRow)| match &row.options.form {
            TagKind::Formatted(format) => Some(tag.period(&format.period(now))),
            _ => None,
        };
        let periods: Vec<_> = page.iter().filter_map(present_period).collect();
        let mut periods = store.read(&periods).await?.into_iter();
        for (tag, row) in page.iter().filter(|(tag, _)| !tag.is_period()) {
            let mut counters = [Some(row.max_id), None];
            if let TagKind::Formatted(_) = row.options.form {
                let new_period = (row.options.start - 1).saturating_add(job.meta().margin_for(tag));
                let present_period = periods.next().flatten().map(|period| period.max_id);
                counters = [Some(new_period), present_period];
            }
            let ids = margin.for_tag(tag);
            let has_room = |max_id| edit::remaining(max_id, &row.options, site) > 0;
            let is_used_up = |max_id: &u64| has_room(*max_id) && !has_room(add(*max_id, ids));
            let Some(max_id) = counters.into_iter().flatten().find(is_used_up) else {
                continue;
            };
            if !may_exhaust.iter().any(|glob| glob.matches(tag.as_bytes())) {
                let last = row.options.last_id();
                let why = format_args!("it is at {max_id} of {last}, and its margin is {ids}");
                log_refusal(tag.as_bytes(), why);
                refused += 1;
            }
        }
    }
    Ok(refused)
}

pub async fn raise(raiser: &mut BatchRaiser<'_>, margin: &Margin) -> anyhow::Result<()> {
    let store = &*raiser.job.deployment.store;
    let (mut pages, mut parents) = (Pages::of(store), Parents::default());
    let by_pattern = margin.by_pattern.iter().map(|(_, ids)| *ids);
    let largest = by_pattern.fold(margin.others, u64::max);
    while let Some(page) = pages.next().await? {
        if !margin.by_pattern.is_empty() {
            parents.load_for(&page, store).await?;
        }
        let with_margin = |(tag, _): (Tag, TagRow)| {
            let ids = match parents.of(&tag) {
                Some(parent) => margin.for_tag(&parent.tag),
                None if tag.is_period() => largest,
                None => margin.for_tag(&tag),
            };
            (tag, By(ids))
        };
        // A formatted tag counts nothing itself: its periods do.
        let counts = |(_, row): &(Tag, TagRow)| !matches!(row.options.form, TagKind::Formatted(_));
        let raises = page.into_iter().filter(counts).map(with_margin);
        raiser.raise(raises).await?;
    }
    Ok(())
}

/// Raises a counter by this much, from wherever it is.
struct By(u64);

impl Raise for By {
    fn apply(
        &self,
        _: &Tag,
        slot: &mut Option<TagRow>,
        _: &StoreMeta,
        _: &Settings,
    ) -> Result<Outcome, Invalid> {
        let Some(row) = slot else {
            return Err(Invalid("its row was deleted meanwhile".into()));
        };
        let reached = row.max_id;
        if placeholder::is_placeholder(row) {
            *row = placeholder::raised(row, self.0);
        } else if row.has_keys() {
            row.max_id = add(reached, self.0);
        } else {
            row.raise(add(reached, self.0));
        }
        Ok(Outcome::Taken {
            reached,
            overlap: None,
        })
    }
}

fn add(max_id: u64, ids: u64) -> u64 {
    max_id.saturating_add(ids).min(Options::MAX_ID)
}
