//! Reads the tables in which other ID systems keep their counters. Nothing here writes.

use super::StoreUrl;
use super::connection::Param::{self, Text};
use super::connection::Row;
use super::failure::Failure;
use super::pool::{Lane, Pool};
use super::schema::counters_name;
use crate::store::{StoreError, Table};

const PAGE_ROWS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum System {
    /// Meituan Leaf's leaf_alloc
    Leaf,
    /// Didi Tinyid's tiny_id_info
    Tinyid,
    /// CosId's cosid
    Cosid,
    /// Another idgen store
    Idgen,
}

/// Where a system keeps its counters.
#[derive(Clone, Copy)]
pub struct Schema {
    table: &'static str,
    name: &'static str,
    counter: &'static str,
    /// How far the stored number is past the last ID reserved.
    offset: u64,
}

impl System {
    /// `None` for idgen, which is read as a store.
    pub fn schema(self) -> Option<Schema> {
        let (table, name, counter, offset) = match self {
            Self::Leaf => (counters_name(Table::Leaf), "biz_tag", "max_id", 1),
            Self::Tinyid => ("tiny_id_info", "biz_type", "max_id", 0),
            Self::Cosid => ("cosid", "name", "last_max_id", 0),
            Self::Idgen => return None,
        };
        Some(Schema {
            table,
            name,
            counter,
            offset,
        })
    }
}

/// A name or a number that is not one is `None`.
pub struct ForeignRow {
    pub name: Option<String>,
    pub last_reserved: Option<u64>,
}

pub struct ForeignDatabase {
    url: StoreUrl,
    pool: Pool,
}

impl ForeignDatabase {
    pub fn new(url: &StoreUrl) -> Self {
        Self {
            url: url.clone(),
            pool: Pool::new(url),
        }
    }

    /// The systems whose tables this user can read here.
    pub async fn systems(&self) -> Result<Vec<System>, StoreError> {
        let mut found = Vec::new();
        for &system in <System as clap::ValueEnum>::value_variants() {
            let table = system.schema().map_or("idgen_meta", |schema| schema.table);
            match self
                .fetch(&format!("SELECT 1 FROM {table} WHERE 1 = 0"), &[])
                .await
            {
                Ok(_) => found.push(system),
                Err(Failure::Rejected(_)) => {}
                Err(failure) => return Err(failure.at_start(&self.url)),
            }
        }
        Ok(found)
    }

    /// The table with which an idgen store here can be opened, to read its identity.
    pub async fn idgen_table(&self) -> Result<Table, StoreError> {
        let tables = self.fetch(&self.url.dialect().tables(), &[]).await;
        let tables = tables.map_err(|failure| failure.at_start(&self.url))?;
        let has = |table| {
            tables
                .iter()
                .filter_map(|row| row.text(0))
                .any(|name| name.eq_ignore_ascii_case(counters_name(table)))
        };
        Ok(if has(Table::Leaf) && !has(Table::Idgen) {
            Table::Leaf
        } else {
            Table::Idgen
        })
    }

    /// The next rows in the order of their names, which are unique in every system.
    pub async fn page(
        &self,
        schema: Schema,
        after: Option<&str>,
    ) -> Result<Vec<ForeignRow>, StoreError> {
        let (
            Schema {
                table,
                name,
                counter,
                offset,
            },
            dialect,
        ) = (schema, self.url.dialect());
        let name = format!("c.{name}");
        let sql = format!(
            "SELECT {}, {} FROM {table} AS c {} ORDER BY {name} LIMIT {PAGE_ROWS}",
            dialect.text(&name),
            dialect.integer(counter),
            after
                .map(|_| format!("WHERE {name} > ?"))
                .unwrap_or_default()
        );
        let rows = self.fetch(&sql, after.map(Text).as_slice()).await;
        let decode = |row: &Row| ForeignRow {
            name: row.text(0).map(Into::into),
            last_reserved: row.unsigned(1).map(|stored| stored.saturating_sub(offset)),
        };
        Ok(rows
            .map_err(|failure| failure.at_start(&self.url))?
            .iter()
            .map(decode)
            .collect())
    }

    /// The pool refuses a read-only server, which is right here too: a replica's counters may lag.
    async fn fetch(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let rows = transaction.fetch(sql, params).await?;
        transaction.release().await.map(|()| rows)
    }
}
