//! Reads tags from memory or the store, without taking an ID or creating anything.

use super::known_row::KnownRow;
use super::period::FormattedTag;
use super::state::{Role, TagState};
use super::{SegmentError, Segments, change};
use crate::clock::Monotonic;
use crate::model::{DocumentTime, Tag, TagRow};
use crate::store::{Position, StoreError};

impl Segments {
    /// Whether memory alone shows that the tag exists.
    pub fn exists_in_memory(&self, name: &[u8]) -> bool {
        self.with_tag(name, |state| state.row().is_some()) == Some(true)
    }

    /// The tag's row as this node last read it.
    pub fn row_in_memory(&self, tag: &Tag) -> Option<TagRow> {
        self.with_tag(tag.as_bytes(), |state| state.row().map(KnownRow::to_row))?
    }

    /// What `GET` answers, if that needs no store call.
    pub fn current_in_memory(&self, name: &[u8]) -> Option<String> {
        self.with_counter(name, None, |state| {
            let (row, last) = (state.row()?, state.last(self.settings.site)?);
            if row.options.strict || state.is_handed_over() {
                None
            } else if last > row.floor {
                Some(state.render().text(last))
            } else {
                Some(row.floor.to_string())
            }
        })?
    }

    /// What `GET` answers for each tag; `None` where it is unknown.
    pub async fn current(&self, tags: &[Tag]) -> Result<Vec<Option<String>>, SegmentError> {
        let (mut values, mut cold) = (Vec::new(), Vec::new());
        for tag in tags {
            let value = self.current_in_memory(tag.as_bytes());
            if value.is_none() {
                cold.push(tag.clone());
            }
            values.push(value);
        }
        let rows = self.read_rows(&cold).await?;
        let missing = values.iter_mut().filter(|value| value.is_none());
        for ((value, row), tag) in missing.zip(rows).zip(&cold) {
            // A store that has gone back must not show less than a `WATCH` here has found.
            let floor = self.row_in_memory(tag).map(|row| row.floor);
            let stored = row.map(|row| change::current(&row, None));
            *value = stored.max(floor).map(|value| value.to_string());
        }
        Ok(values)
    }

    /// The tags' rows in the store. A formatted tag has its current period's `max_id` and floor.
    pub async fn read_rows(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, SegmentError> {
        self.read_rows_at(tags, None).await
    }

    /// As [`Self::read_rows`], with the periods of `at`, if it is given.
    pub async fn read_rows_at(
        &self,
        tags: &[Tag],
        at: Option<DocumentTime>,
    ) -> Result<Vec<Option<TagRow>>, SegmentError> {
        let mut rows = self.read_stored(tags).await?;
        let (mut formatted_rows, mut periods) = (Vec::new(), Vec::new());
        for (tag, row) in tags.iter().zip(&mut rows) {
            let Some(row) = row else { continue };
            let counter = match (FormattedTag::of(tag, row), at) {
                (Some(formatted), Some(time)) => formatted.counter_of(time)?,
                (Some(formatted), None) => formatted.counter_at(self.clock.wall()),
                (None, Some(_)) => return Err(SegmentError::NoPeriods),
                (None, None) => continue,
            };
            periods.push(counter.name().clone());
            formatted_rows.push(row);
        }
        let periods = self.read_stored(&periods).await?;
        for (row, period) in formatted_rows.into_iter().zip(periods) {
            if let Some(period) = period {
                (row.max_id, row.floor) = (period.max_id, period.floor);
            }
        }
        Ok(rows)
    }

    pub async fn read_row(&self, tag: &Tag) -> Result<Option<TagRow>, SegmentError> {
        Ok(self.read_rows(std::slice::from_ref(tag)).await?.remove(0))
    }

    /// A page of the store's names, periods' included.
    pub async fn scan(&self, from: &Position, limit: usize) -> Result<Vec<Tag>, SegmentError> {
        Ok(self.query_store(self.store.names(from, limit)).await?)
    }

    pub async fn count(&self) -> Result<u64, SegmentError> {
        Ok(self.query_store(self.store.count()).await?)
    }

    /// Visits the state that counts for a name: the tag's own, or that of its period, which is
    /// the current one unless `at` is given.
    pub(super) fn with_counter<T>(
        &self,
        name: &[u8],
        at: Option<DocumentTime>,
        visit: impl Fn(&TagState) -> T,
    ) -> Option<T> {
        enum Found<T> {
            Visited(T),
            Period(Tag),
        }
        let found = self.with_tag(name, |state| {
            if let (Some(time), Role::Formatted(cache)) = (at, state.role()) {
                let counter = cache.tag().counter_of(time).ok()?;
                return Some(Found::Period(counter.name().clone()));
            }
            Some(match state.periods(&self.clock, self.uptime()) {
                Some(periods) => Found::Period(periods.current.name().clone()),
                None => Found::Visited(visit(state)),
            })
        });
        match found?? {
            Found::Visited(value) => Some(value),
            Found::Period(name) => self.registry.with(name.as_bytes(), |state| visit(state)),
        }
    }

    async fn read_stored(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, StoreError> {
        if tags.is_empty() {
            return Ok(Vec::new());
        }
        self.query_store(self.store.read(tags)).await
    }

    async fn query_store<T>(
        &self,
        query: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.health.check()?;
        let started = Monotonic::now();
        let result = query.await;
        if let Err(error @ StoreError::Unavailable(_)) = &result {
            self.health.failed(started, error);
            // The query may be from an outage that is over, and only the leaser can show that.
            self.inbox_filled.notify_one();
        }
        result
    }
}
