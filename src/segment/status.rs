//! How the tags in memory are being used, for operators.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Segments;
use super::state::{Role, TagState};
use super::step::{self, Uptime};
use crate::model::{DocumentTime, Options, RangeUse, Tag};

/// One tag on this node. For a formatted tag, its current period.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TagStatus {
    pub last_id: Option<String>,
    /// The size of the next lease.
    pub step: u64,
    pub buffered: u64,
    /// IDs a second, over the last 10 to 20 minutes.
    pub rate: f64,
    /// How long the buffer lasts at that rate; `None` for an idle or strict tag.
    pub runway_seconds: Option<f64>,
    /// How long ago this node last issued one of its IDs, or else took it into memory.
    pub idle_seconds: u32,
    /// As this node last read it.
    #[serde(skip)]
    pub range: RangeUse,
}

/// Some or all of the tags in memory, summed up.
#[derive(Clone, Debug, Default)]
pub struct TagStats {
    /// How many tags were looked at, whether they were summed up or not.
    pub visited: usize,
    pub busiest: Vec<Tag>,
    /// Those that have used the greatest share of their range, greatest first.
    pub fullest: Vec<Tag>,
    pub highest_share_used: f64,
    pub shortest_runway_seconds: Option<f64>,
}

/// The tags with the highest scores so far, highest first.
struct Ranking {
    places: usize,
    tags: Vec<(f64, Tag)>,
}

impl Segments {
    pub fn tags_in_memory(&self) -> usize {
        self.registry.len()
    }

    /// The first `limit` tags in memory that pass `filter`, in the order of their names.
    pub async fn first_in_memory(&self, limit: usize, filter: impl Fn(&Tag) -> bool) -> Vec<Tag> {
        let mut first = BTreeSet::new();
        let visit = |state: &TagState| {
            if state.row().is_some() && !state.tag().is_period() && filter(state.tag()) {
                first.insert(state.tag().clone());
                if first.len() > limit {
                    first.pop_last();
                }
            }
        };
        self.registry.for_each(visit).await;
        first.into_iter().collect()
    }

    /// How near a counter is to its end, on this site.
    pub fn range_use(&self, options: &Options, max_id: u64) -> RangeUse {
        RangeUse::of(options, max_id, self.settings.site)
    }

    /// `None` if the tag is not in memory.
    pub fn status(&self, tag: &Tag) -> Option<TagStatus> {
        self.status_at(tag, None)
    }

    /// As [`Self::status`], for the period of `at`, if it is given.
    pub fn status_at(&self, tag: &Tag, at: Option<DocumentTime>) -> Option<TagStatus> {
        let (site, now) = (self.settings.site, self.uptime());
        self.with_counter(tag.as_bytes(), at, |state| {
            let row = state.row()?;
            let options = &row.options;
            let ahead = step::size(
                state.usage().recent(now),
                options.step,
                state.remaining(site),
            );
            // A gapless counter has no buffer, and each number up to its bound belongs to a key.
            let last = if options.gapless {
                Some(row.max_id).filter(|max_id| *max_id > row.floor)
            } else {
                state.last(site)
            };
            Some(TagStatus {
                last_id: last.map(|last| state.render().text(last)),
                step: if options.strict { 0 } else { ahead },
                buffered: state.buffer().len(),
                rate: state.usage().rate(now),
                runway_seconds: runway(state, now),
                idle_seconds: now.0.saturating_sub(state.usage().latest().0),
                range: self.range_use(options, row.max_id),
            })
        })?
    }

    /// Sums up the tags that pass `filter`, and ranks the first `places` of them.
    ///
    /// It visits every tag in memory, so it takes time in proportion; requests go on meanwhile.
    pub async fn survey(&self, places: usize, filter: impl Fn(&Tag) -> bool) -> TagStats {
        let now = self.uptime();
        let (mut busiest, mut fullest) = (Ranking::new(places), Ranking::new(places));
        let mut formatted = Vec::new();
        let mut shortest = None;
        let visit = |state: &TagState| {
            let name = match state.role() {
                Role::Period { counter, .. } => counter.tag(),
                Role::Counter | Role::Formatted(_) => state.tag(),
            };
            let Some(row) = state.row().filter(|_| filter(name)) else {
                return;
            };
            if let Some(seconds) = runway(state, now)
                && shortest.is_none_or(|shortest| seconds < shortest)
            {
                shortest = Some(seconds);
            }
            match state.role() {
                Role::Counter => {
                    busiest.enter(state.usage().rate(now), name);
                    fullest.enter(self.range_use(&row.options, row.max_id).share(), name);
                }
                // Only the current period is ranked, since one that is over may well be full.
                Role::Formatted(_) => formatted.push(name.clone()),
                Role::Period { .. } => {}
            }
        };
        self.registry.for_each(visit).await;
        for tag in &formatted {
            if let Some(status) = self.status(tag) {
                busiest.enter(status.rate, tag);
                fullest.enter(status.range.share(), tag);
            }
        }
        TagStats {
            visited: self.tags_in_memory(),
            highest_share_used: fullest.tags.first().map_or(0.0, |(share, _)| *share),
            busiest: busiest.into_tags(),
            fullest: fullest.into_tags(),
            shortest_runway_seconds: shortest,
        }
    }
}

impl Ranking {
    fn new(places: usize) -> Self {
        Self {
            places,
            tags: Vec::new(),
        }
    }

    fn enter(&mut self, score: f64, tag: &Tag) {
        let place = self.tags.partition_point(|(higher, _)| *higher >= score);
        if score > 0.0 && place < self.places {
            self.tags.insert(place, (score, tag.clone()));
            self.tags.truncate(self.places);
        }
    }

    fn into_tags(self) -> Vec<Tag> {
        self.tags.into_iter().map(|(_, tag)| tag).collect()
    }
}

fn runway(state: &TagState, now: Uptime) -> Option<f64> {
    let rate = state.usage().rate(now);
    if rate == 0.0 || state.buffer().last_taken() == 0 || state.row()?.options.strict {
        return None;
    }
    Some(state.buffer().len() as f64 / rate)
}
