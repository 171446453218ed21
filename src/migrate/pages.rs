//! Reads a whole store in bounded memory.

use crate::model::{Tag, TagRow};
use crate::store::{Position, Store, StoreError};

/// Tags in one read or one commit. It bounds how long a node can be kept waiting for a lock.
pub const BATCH_TAGS: usize = 1800;

/// Every row of a store, periods' included.
pub struct Pages<'a> {
    store: &'a dyn Store,
    from: Position,
}

impl<'a> Pages<'a> {
    pub fn of(store: &'a dyn Store) -> Self {
        Self {
            store,
            from: Position::Offset(0),
        }
    }

    /// Each page is sorted by its tags' bytes, whatever the table's collation.
    pub async fn next(&mut self) -> Result<Option<Vec<(Tag, TagRow)>>, StoreError> {
        let mut page = self.store.scan(&self.from, BATCH_TAGS).await?;
        let Some((last, _)) = page.last() else {
            return Ok(None);
        };
        self.from = Position::After(last.clone());
        page.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(page))
    }
}
