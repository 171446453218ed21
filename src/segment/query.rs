//! Reads tags from memory or the store, without taking an ID or creating anything.

use std::sync::Arc;

use smallvec::SmallVec;
use tokio::time::timeout;

use super::known_row::KnownRow;
use super::reader::StoredRows;
use super::state::{Role, TagState};
use super::{Render, SegmentError, Segments, change};
use crate::clock::Monotonic;
use crate::model::{DocumentTime, Tag, TagRow};
use crate::store::{DEADLINE, Position, StoreError};

/// How many lists of tags are read at a time. With two, a long count holds up no page.
pub(super) const MOST_LISTINGS: usize = 2;

impl Segments {
    /// Whether memory alone shows that the tag exists.
    pub fn exists_in_memory(&self, name: &[u8]) -> bool {
        self.with_tag(name, |state| state.row().is_some()) == Some(true)
    }

    /// The tag's row as this node last read it.
    pub fn row_in_memory(&self, tag: &Tag) -> Option<TagRow> {
        self.with_tag(tag.as_bytes(), |state| state.row().map(KnownRow::to_row))?
    }

    /// The counter that `GET` answers with, if that needs no store call.
    #[inline]
    pub fn current_in_memory(&self, name: &[u8]) -> Option<(u64, Render)> {
        self.with_counter(name, None, |state| {
            let (row, last) = (state.row()?, state.last(self.settings.site)?);
            if row.options.strict || state.is_handed_over() {
                None
            } else if last > row.floor {
                Some((last, state.render()))
            } else {
                Some((row.floor, Render::Plain))
            }
        })?
    }

    /// What `GET` answers for each tag; `None` where it is unknown. The read is queued at once.
    pub fn current(
        self: &Arc<Self>,
        tags: &[Tag],
    ) -> impl Future<Output = Result<Vec<Option<String>>, SegmentError>> + use<> {
        let (mut values, mut cold) = (Vec::with_capacity(tags.len()), SmallVec::<[Tag; 1]>::new());
        for tag in tags {
            let value = self.current_in_memory(tag.as_bytes());
            if value.is_none() {
                cold.push(tag.clone());
            }
            values.push(value.map(|(counter, render)| render.text(counter)));
        }
        let (segments, rows) = (self.clone(), self.read_rows(&cold));
        async move {
            let rows = rows.await?;
            let missing = values.iter_mut().filter(|value| value.is_none());
            for ((value, row), tag) in missing.zip(rows).zip(&cold) {
                // A store that has gone back must not show less than a `WATCH` here has found.
                let floor = segments.row_in_memory(tag).map(|row| row.floor);
                let stored = row.map(|row| change::current(&row, None));
                *value = stored.max(floor).map(|value| value.to_string());
            }
            Ok(values)
        }
    }

    /// As [`Self::read_rows_at`], with the current periods.
    pub fn read_rows(
        &self,
        tags: &[Tag],
    ) -> impl Future<Output = Result<StoredRows, SegmentError>> + use<> {
        self.read_rows_at(tags, None)
    }

    pub async fn read_row(&self, tag: &Tag) -> Result<Option<TagRow>, SegmentError> {
        Ok(self.read_rows(std::slice::from_ref(tag)).await?.remove(0))
    }

    /// A page of the store's names, periods' included.
    pub async fn scan(&self, from: &Position, limit: usize) -> Result<Vec<Tag>, SegmentError> {
        self.list(self.store.names(from, limit)).await
    }

    pub async fn count(&self) -> Result<u64, SegmentError> {
        self.list(self.store.count()).await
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

    async fn list<T>(
        &self,
        query: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, SegmentError> {
        self.health.check()?;
        let Ok(_turn) = timeout(DEADLINE, self.listings.acquire()).await else {
            return Err(self.too_late());
        };
        Ok(self.query_store(query).await?)
    }

    pub(super) async fn query_store<T>(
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
