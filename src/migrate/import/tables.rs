//! The tables in which Leaf, Tinyid and CosId keep their counters.

use anyhow::bail;
use async_trait::async_trait;

use super::{Reading, Source, mark};
use crate::model::Invalid;
use crate::store::sql::foreign::{Columns, ForeignDatabase};
use crate::store::{StoreError, Table};

/// Another system's table of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schema {
    pub columns: Columns,
    /// How far the stored number is past the last ID reserved.
    offset: u64,
}

impl Schema {
    pub const LEAF: Self = Self::new(
        Table::Leaf.sql_name(),
        Table::Leaf.tag_column(),
        "max_id",
        Table::Leaf.offset(),
    );
    pub const TINYID: Self = Self::new("tiny_id_info", "biz_type", "max_id", 0);
    pub const COSID_4: Self = Self::new("cosid", "name", "last_max_id", 0);
    pub const COSID_5: Self = Self::new("cosid_range", "range_key", "next_value", 1);

    const fn new(
        table: &'static str,
        name: &'static str,
        number: &'static str,
        offset: u64,
    ) -> Self {
        let columns = Columns {
            table,
            name,
            number,
        };
        Self { columns, offset }
    }

    /// Whether the database has this table, and its user can read it.
    pub async fn is_in(self, database: &ForeignDatabase) -> Result<bool, StoreError> {
        database.can_read(self.columns.table).await
    }
}

/// One such table, as the source of an import.
pub struct TableSource {
    database: ForeignDatabase,
    schema: Schema,
    /// The last name read.
    after: Option<String>,
}

impl TableSource {
    pub fn new(database: ForeignDatabase, schema: Schema) -> Self {
        Self {
            database,
            schema,
            after: None,
        }
    }
}

#[async_trait]
impl Source for TableSource {
    fn name(&self) -> String {
        mark::table_source(&self.database.url().to_string(), self.schema.columns.table)
    }

    fn begin(&mut self, _: &[String]) {
        self.after = None;
    }

    async fn next(&mut self) -> anyhow::Result<Option<Vec<Reading>>> {
        let Schema { columns, offset } = self.schema;
        let rows = self.database.page(columns, self.after.as_deref()).await?;
        if rows.is_empty() {
            return Ok(None);
        }
        let mut readings = Vec::new();
        for row in rows {
            let Some(name) = row.name else {
                let after = self.after.as_deref().unwrap_or_default();
                bail!("the name of the source's row after {after:?} is not UTF-8 text; rename it");
            };
            let last = match row.number {
                Some(stored) => Ok(stored.saturating_sub(offset)),
                None => Err(Invalid("its counter is not from 0 to 2^63 - 1".into())),
            };
            readings.push(Reading {
                name: name.clone().into(),
                last,
            });
            self.after = Some(name);
        }
        Ok(Some(readings))
    }

    fn is_redis(&self) -> bool {
        false
    }
}
