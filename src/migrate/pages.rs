//! Reads a whole store in bounded memory.

use crate::model::{Tag, TagRow};
use crate::store::{Position, RowOrDamage, Scope, Store, StoreError};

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

    /// Fails at a row that cannot be read, for work that must leave out no tag.
    pub async fn next(&mut self) -> Result<Option<Page>, StoreError> {
        let Some(rows) = self.scan().await? else {
            return Ok(None);
        };
        let page: Result<Page, _> = rows
            .into_iter()
            .map(|(tag, row)| row.map(|row| (tag, row)))
            .collect();
        page.map(Some)
    }

    /// Leaves out the rows that cannot be read, and tells `on_damage` of each.
    pub async fn next_readable(
        &mut self,
        mut on_damage: impl FnMut(&Tag, StoreError),
    ) -> Result<Option<Page>, StoreError> {
        let Some(rows) = self.scan().await? else {
            return Ok(None);
        };
        let mut page = Page::new();
        for (tag, row) in rows {
            match row {
                Ok(row) => page.push((tag, row)),
                Err(why) => on_damage(&tag, why),
            }
        }
        Ok(Some(page))
    }

    async fn scan(&mut self) -> Result<Option<Vec<(Tag, RowOrDamage)>>, StoreError> {
        let mut rows = self.store.scan(&self.from, BATCH_TAGS).await?;
        let Some((last, _)) = rows.last() else {
            return Ok(None);
        };
        self.from = Position::After(last.clone());
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(rows))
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
