//! Looking at tags without taking an ID or creating anything.

use serde::Serialize;

use super::state::TagState;
use super::step::{self, Uptime};
use super::{Render, SegmentError, Segments, change};
use crate::clock::Monotonic;
use crate::model::{Tag, TagKind, TagRow};
use crate::store::{Position, StoreError};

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
#[derive(Clone, Debug, Default, Serialize)]
pub struct TagStats {
    pub busiest: Vec<TagStatus>,
    pub shortest_runway_seconds: Option<f64>,
}

impl Segments {
    pub fn tags_in_memory(&self) -> usize {
        self.registry.len()
    }

    /// Whether memory alone shows that the tag exists.
    pub fn exists_in_memory(&self, name: &[u8]) -> bool {
        self.with_tag(name, |state| state.row().is_some()) == Some(true)
    }

    /// The tag's row as this node last read it.
    pub fn row_in_memory(&self, tag: &Tag) -> Option<TagRow> {
        self.with_tag(tag.as_bytes(), |state| state.row().cloned())?
    }

    /// What `GET` answers, if that needs no store call.
    pub fn current_in_memory(&self, name: &[u8]) -> Option<String> {
        self.with_counter(name, |state| {
            let (row, last) = (
                state.row().filter(|row| !row.options.strict)?,
                state.last()?,
            );
            Some(if last > row.floor {
                state.look().text(last)
            } else {
                row.floor.to_string()
            })
        })?
    }

    /// What `GET` answers for each tag; `None` where it is unknown.
    pub async fn current(&self, tags: &[Tag]) -> Result<Vec<Option<String>>, SegmentError> {
        let mut values: Vec<_> = tags
            .iter()
            .map(|tag| self.current_in_memory(tag.as_bytes()))
            .collect();
        let cold: Vec<_> = tags
            .iter()
            .zip(&values)
            .filter(|(_, value)| value.is_none())
            .map(|(tag, _)| tag.clone())
            .collect();
        let rows = self.read_rows(&cold).await?;
        for (value, row) in values.iter_mut().filter(|value| value.is_none()).zip(rows) {
            *value = row.map(|row| change::current(&row, None).to_string());
        }
        Ok(values)
    }

    /// The tags' rows in the store. A formatted tag has the `max_id` of its current period.
    pub async fn read_rows(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, SegmentError> {
        if tags.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = self.ask(self.store.read(tags)).await?;
        for (tag, row) in tags.iter().zip(&mut rows) {
            if let Some(row) = row
                && let TagKind::Formatted(format) = &row.options.form
                && let [Some(period)] = &self
                    .ask(
                        self.store
                            .read(&[tag.period(&format.period(self.clock.wall()))]),
                    )
                    .await?[..]
            {
                row.max_id = period.max_id;
            }
        }
        Ok(rows)
    }

    pub async fn read_row(&self, tag: &Tag) -> Result<Option<TagRow>, SegmentError> {
        Ok(self.read_rows(std::slice::from_ref(tag)).await?.remove(0))
    }

    /// A page of the store's names, periods' included.
    pub async fn scan(&self, from: &Position, limit: usize) -> Result<Vec<Tag>, SegmentError> {
        Ok(self
            .ask(self.store.scan(from, limit))
            .await?
            .into_iter()
            .map(|(tag, _)| tag)
            .collect())
    }

    pub async fn count(&self) -> Result<u64, SegmentError> {
        Ok(self.ask(self.store.count()).await?)
    }

    /// `None` if the tag is not in memory.
    pub fn status(&self, tag: &Tag) -> Option<TagStatus> {
        let now = self.uptime();
        self.with_counter(tag.as_bytes(), |state| {
            let options = &state.row()?.options;
            let ahead = step::size(state.usage().recent(now), options.step, state.room());
            Some(TagStatus {
                tag: tag.to_string(),
                last_id: state.last().map(|last| state.look().text(last)),
                step: if options.strict { 0 } else { ahead },
                buffered: state.buffered(),
                rate: state.usage().rate(now),
                runway_seconds: runway(state, now),
            })
        })?
    }

    /// Visits every tag in memory, so it takes time in proportion; requests go on meanwhile.
    pub async fn survey(&self, busiest: usize) -> TagStats {
        let now = self.uptime();
        let (mut top, mut formatted) = (Vec::<(f64, Tag)>::new(), Vec::new());
        let mut shortest = None::<f64>;
        let mut rank = |rate: f64, tag: &Tag| {
            if rate > 0.0
                && (top.len() < busiest || top.last().is_some_and(|(lowest, _)| rate > *lowest))
            {
                top.insert(
                    top.partition_point(|(higher, _)| *higher >= rate),
                    (rate, tag.clone()),
                );
                top.truncate(busiest);
            }
        };
        self.registry
            .for_each(|state| {
                shortest = shortest
                    .into_iter()
                    .chain(runway(state, now))
                    .reduce(f64::min);
                if state.format().is_some() {
                    formatted.push(state.tag().clone());
                } else if !matches!(state.look(), Render::Formatted(_)) {
                    rank(state.usage().rate(now), state.tag());
                }
            })
            .await;
        for tag in &formatted {
            rank(self.status(tag).map_or(0.0, |status| status.rate), tag);
        }
        TagStats {
            busiest: top.iter().filter_map(|(_, tag)| self.status(tag)).collect(),
            shortest_runway_seconds: shortest,
        }
    }

    /// Visits the state that counts for a name: the tag's own, or that of its current period.
    fn with_counter<T>(&self, name: &[u8], visit: impl Fn(&TagState) -> T) -> Option<T> {
        let found = self.with_tag(name, |state| match state.format() {
            None => Ok(visit(state)),
            Some(_) => Err(state.period(self.clock.wall(), self.uptime())),
        });
        match found? {
            Ok(value) => Some(value),
            Err(period) => self
                .registry
                .with(period?.0.counter.as_bytes(), |state| visit(state)),
        }
    }

    async fn ask<T>(
        &self,
        question: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.health.check()?;
        let started = Monotonic::now();
        question.await.inspect_err(|error| {
            if matches!(error, StoreError::Unavailable(_)) {
                self.health.failed(started, error);
            }
        })
    }
}

fn runway(state: &TagState, now: Uptime) -> Option<f64> {
    let rate = state.usage().rate(now);
    (rate > 0.0 && !state.row()?.options.strict).then(|| state.buffered() as f64 / rate)
}
