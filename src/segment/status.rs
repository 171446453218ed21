//! How the tags in memory are being used, for operators.

use serde::Serialize;

use super::Segments;
use super::state::{Role, TagState};
use super::step::{self, Uptime};
use crate::model::{DocumentTime, Tag};

/// One tag on this node. For a formatted tag, its current period.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TagStatus {
    pub tag: String,
    pub last_id: Option<String>,
    /// The size of the next lease.
    pub step: u64,
    pub buffered: u64,
    /// IDs a second, over the last 10 to 20 minutes.
    pub rate: f64,
    /// How long the buffer lasts at that rate; `None` for an idle or strict tag.
    pub runway_seconds: Option<f64>,
}

/// All the tags in memory, summed up.
#[derive(Clone, Debug, Default)]
pub struct TagStats {
    pub busiest: Vec<TagStatus>,
    pub shortest_runway_seconds: Option<f64>,
}

/// The tags with the highest rates so far, highest first.
struct Ranking {
    places: usize,
    tags: Vec<(f64, Tag)>,
}

impl Segments {
    pub fn tags_in_memory(&self) -> usize {
        self.registry.len()
    }

    /// `None` if the tag is not in memory.
    pub fn status(&self, tag: &Tag) -> Option<TagStatus> {
        self.status_at(tag, None)
    }

    /// As [`Self::status`], for the period of `at`, if it is given.
    pub fn status_at(&self, tag: &Tag, at: Option<DocumentTime>) -> Option<TagStatus> {
        let (site, now) = (self.settings.site, self.uptime());
        self.with_counter(tag.as_bytes(), at, |state| {
            let options = &state.row()?.options;
            let ahead = step::size(
                state.usage().recent(now),
                options.step,
                state.remaining(site),
            );
            Some(TagStatus {
                tag: tag.to_string(),
                last_id: state.last(site).map(|last| state.render().text(last)),
                step: if options.strict { 0 } else { ahead },
                buffered: state.buffer().len(),
                rate: state.usage().rate(now),
                runway_seconds: runway(state, now),
            })
        })?
    }

    /// Visits every tag in memory, so it takes time in proportion; requests go on meanwhile.
    pub async fn survey(&self, busiest: usize) -> TagStats {
        let now = self.uptime();
        let mut ranking = Ranking {
            places: busiest,
            tags: Vec::new(),
        };
        let mut formatted = Vec::new();
        let mut shortest = None;
        let visit = |state: &TagState| {
            if let Some(seconds) = runway(state, now)
                && shortest.is_none_or(|shortest| seconds < shortest)
            {
                shortest = Some(seconds);
            }
            match state.role() {
                Role::Counter => ranking.enter(state.usage().rate(now), state.tag()),
                Role::Formatted(_) => formatted.push(state.tag().clone()),
                Role::Period { .. } => {}
            }
        };
        self.registry.for_each(visit).await;
        for tag in &formatted {
            if let Some(status) = self.status(tag) {
                ranking.enter(status.rate, tag);
            }
        }
        let ranked = ranking.tags.iter();
        TagStats {
            busiest: ranked.filter_map(|(_, tag)| self.status(tag)).collect(),
            shortest_runway_seconds: shortest,
        }
    }
}

impl Ranking {
    fn enter(&mut self, rate: f64, tag: &Tag) {
        let place = self.tags.partition_point(|(higher, _)| *higher >= rate);
        if rate > 0.0 && place < self.places {
            self.tags.insert(place, (rate, tag.clone()));
            self.tags.truncate(self.places);
        }
    }
}

fn runway(state: &TagState, now: Uptime) -> Option<f64> {
    let rate = state.usage().rate(now);
    if rate == 0.0 || state.buffer().last_taken() == 0 || state.row()?.options.strict {
        return None;
    }
    Some(state.buffer().len() as f64 / rate)
}
