//! Lists a store's tags, without a node.

use tracing::warn;

use super::pages::{Page, Pages};
use crate::clock::UnixMs;
use crate::model::{Glob, Tag};
use crate::segment::FormattedTag;
use crate::store::{Store, StoreError};

/// The tags of a store that match a pattern.
pub struct Listing<'a> {
    store: &'a dyn Store,
    pages: Pages<'a>,
    pattern: &'a Glob,
    now: UnixMs,
    damaged: u64,
}

impl<'a> Listing<'a> {
    pub fn new(store: &'a dyn Store, pattern: &'a Glob, now: UnixMs) -> Self {
        Self {
            store,
            pages: Pages::of(store),
            pattern,
            now,
            damaged: 0,
        }
    }

    /// How many matching tags have been left out, because their rows cannot be read.
    pub fn damaged(&self) -> u64 {
        self.damaged
    }

    /// Some more tags, or perhaps none. A formatted one has its current period's bounds.
    pub async fn next(&mut self) -> Result<Option<Page>, StoreError> {
        let is_listed = |tag: &Tag| !tag.is_period() && self.pattern.matches(tag.as_bytes());
        let note_damage = |tag: &Tag, why| {
            if is_listed(tag) {
                warn!(tag = tag.as_str(), "left out: {why}");
                self.damaged += 1;
            }
        };
        let Some(mut page) = self.pages.next_readable(note_damage).await? else {
            return Ok(None);
        };
        page.retain(|(tag, _)| is_listed(tag));
        let (mut formatted_rows, mut periods) = (Vec::new(), Vec::new());
        for (tag, row) in &mut page {
            if let Some(formatted) = FormattedTag::of(tag, row) {
                periods.push(formatted.counter_at(self.now).name().clone());
                formatted_rows.push(row);
            }
        }
        if !periods.is_empty() {
            let periods = self.store.read(&periods).await?;
            for (row, period) in formatted_rows.into_iter().zip(periods) {
                if let Some(period) = period {
                    (row.max_id, row.floor) = (period.max_id, period.floor);
                }
            }
        }
        Ok(Some(page))
    }
}
