//! Reads a whole store in bounded memory.

use crate::model::{Tag, TagRow};
use crate::store::{Position, Scope, Store, StoreError};

/// Tags in one read or one commit. It bounds how long a node can be kept waiting for a lock.
pub const BATCH_TAGS: usize = 1800;

/// Some rows, sorted by their tags' bytes whatever the table's collation.
pub type Page = Vec<(Tag, TagRow)>;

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

    pub async fn next(&mut self) -> Result<Option<Page>, StoreError> {
        let mut page = self.store.scan(&self.from, BATCH_TAGS).await?;
        let Some((last, _)) = page.last() else {
            return Ok(None);
        };
        self.from = Position::After(last.clone());
        page.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(page))
    }

    /// Reads a page again under its rows' locks, which waits for any lease that has begun.
    pub async fn reread(&self, page: &mut Page) -> Result<(), StoreError> {
        let tags: Vec<_> = page.iter().map(|(tag, _)| tag.clone()).collect();
        let scope = Scope {
            tags: &tags,
            ..Scope::default()
        };
        let tx = self.store.transact(scope, &mut |_| {}).await?;
        for ((_, row), locked) in page.iter_mut().zip(tx.rows) {
            if let Some(locked) = locked {
                *row = locked;
            }
        }
        Ok(())
    }
}
