//! Reads tables that are not idgen's, for an import. Nothing here writes.

use super::StoreUrl;
use super::connection::Param::{self, Text};
use super::connection::Row;
use super::failure::Failure;
use super::pool::{Lane, Pool};
use crate::store::{StoreError, Table};

const PAGE_ROWS: usize = 2000;

/// A table of counters: its name, its column of unique names, and its column of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Columns {
    pub table: &'static str,
    pub name: &'static str,
    pub number: &'static str,
}

/// A row of such a table. A name or a number that is not one is `None`.
pub struct ForeignRow {
    pub name: Option<String>,
    pub number: Option<u64>,
}

/// A database that need not hold a store.
pub struct ForeignDatabase {
    url: StoreUrl,
    pool: Pool,
}

impl ForeignDatabase {
    pub fn new(url: &StoreUrl) -> Self {
        Self {
            url: url.clone(),
            pool: Pool::for_reading(url),
        }
    }

    pub fn url(&self) -> &StoreUrl {
        &self.url
    }

    /// Whether there is such a table, and this user can read it.
    pub async fn can_read(&self, table: &'static str) -> Result<bool, StoreError> {
        let sql = format!("SELECT 1 FROM {table} WHERE 1 = 0");
        match self.fetch(&sql, &[]).await {
            Ok(_) => Ok(true),
            Err(Failure::Rejected(_)) => Ok(false),
            Err(failure) => Err(failure.at_start(&self.url)),
        }
    }

    pub async fn has_idgen_store(&self) -> Result<bool, StoreError> {
        self.can_read("idgen_meta").await
    }

    /// The table with which an idgen store here can be opened, to read its identity.
    pub async fn idgen_table(&self) -> Result<Table, StoreError> {
        let tables = self.fetch(&self.url.dialect().tables(), &[]).await;
        let tables = tables.map_err(|failure| failure.at_start(&self.url))?;
        let has = |table: Table| {
            tables
                .iter()
                .filter_map(|row| row.text(0))
                .any(|name| name.eq_ignore_ascii_case(table.sql_name()))
        };
        Ok(if has(Table::Leaf) && !has(Table::Idgen) {
            Table::Leaf
        } else {
            Table::Idgen
        })
    }

    /// The next rows in the order of their names.
    pub async fn page(
        &self,
        columns: Columns,
        after: Option<&str>,
    ) -> Result<Vec<ForeignRow>, StoreError> {
        let (dialect, name) = (self.url.dialect(), format!("c.{}", columns.name));
        let condition = match after {
            Some(_) => format!("WHERE {name} > ?"),
            None => String::new(),
        };
        let sql = format!(
            "SELECT {}, {} FROM {} AS c {condition} ORDER BY {name} LIMIT {PAGE_ROWS}",
            dialect.text(&name),
            dialect.integer(columns.number),
            columns.table
        );
        let rows = self.fetch(&sql, after.map(Text).as_slice()).await;
        let rows = rows.map_err(|failure| failure.at_start(&self.url))?;
        let decode = |row: &Row| ForeignRow {
            name: row.text(0).map(Into::into),
            number: row.unsigned(1),
        };
        Ok(rows.iter().map(decode).collect())
    }

    /// The pool refuses a replica, whose counters may lag.
    async fn fetch(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let rows = transaction.fetch(sql, params).await?;
        transaction.release().await?;
        Ok(rows)
    }
}
