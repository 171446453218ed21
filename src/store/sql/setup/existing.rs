//! What a database holds already, and whether `idgen init` may add what it lacks.
//!
//! `init` makes the tables, and then the row of `idgen_meta`. Nothing else is written before that
//! row exists. So a row without the tables is damage, as are other rows without that row, and
//! neither can be left by an `init` that was interrupted.

use super::super::Settings;
use super::super::failure::Failure;
use super::super::load::check_format;
use super::super::pool::Transaction;
use crate::store::Table;

const REMEDY: &str = "restore the whole store from a backup, and run `idgen raise`. Without a \
    backup, the tags' options are lost: stop every node, drop the tables whose names begin with \
    idgen_ (all but idgen_key), run `idgen init` (with a new etcd prefix, if you use etcd), and \
    before any node starts run `idgen raise` with margins above every ID that was issued";

/// The tables in a database that may be idgen's.
pub struct ExistingSchema {
    pub tables: Vec<ExistingTable>,
    /// Whether `idgen_meta` has its row.
    pub is_initialised: bool,
}

/// A table, under the name that the database has for it.
pub struct ExistingTable {
    pub name: String,
    pub is_durable: bool,
}

impl ExistingSchema {
    /// Refuses a damaged store.
    pub async fn read(
        transaction: &mut Transaction<'_>,
        settings: &Settings,
    ) -> Result<Self, Failure> {
        let mut schema = Self::list(transaction, settings).await?;
        // Another `init` may finish between two statements here, which looks like damage only once.
        if schema.check(transaction, settings.table).await.is_err() {
            schema = Self::list(transaction, settings).await?;
            schema.check(transaction, settings.table).await?;
        }
        Ok(schema)
    }

    /// The name that a table has in this database. To overlook a user's `"IdGen"` or `idgen` for
    /// its letter case, and make another, would start every counter again.
    pub fn find(&self, table: &str) -> Result<Option<&str>, Failure> {
        let names = self.tables.iter().map(|table| table.name.as_str());
        let mut names = names.filter(|name| name.eq_ignore_ascii_case(table));
        match (names.next(), names.next()) {
            (Some(one), Some(other)) => Err(Failure::Setup(format!(
                "it has both a table {one} and a table {other}; rename one of them"
            ))),
            (name, _) => Ok(name),
        }
    }

    async fn list(transaction: &mut Transaction<'_>, settings: &Settings) -> Result<Self, Failure> {
        let rows = transaction
            .fetch(&settings.url.dialect().tables(), &[])
            .await?;
        let tables = rows.iter().filter_map(|row| {
            Some(ExistingTable {
                name: row.text(0)?.into(),
                is_durable: row.int(1) == Some(1),
            })
        });
        let mut schema = Self {
            tables: tables.collect(),
            is_initialised: false,
        };
        if schema.find("idgen_meta")?.is_some() {
            let rows = transaction
                .fetch("SELECT format FROM idgen_meta", &[])
                .await?;
            if let Some(format) = rows.first().and_then(|row| row.unsigned(0)) {
                check_format(format)?;
                schema.is_initialised = true;
            }
        }
        Ok(schema)
    }

    async fn check(&self, transaction: &mut Transaction<'_>, table: Table) -> Result<(), Failure> {
        if self.find(table.sql_name())?.is_none() {
            self.check_without_counters(table)?;
        }
        if self.is_initialised {
            // `idgen_node` holds no bound, so it may be made anew.
            for table in ["idgen_tag", "idgen_entry"] {
                if self.find(table)?.is_none() {
                    return Err(missing(&format!("its table {table}")));
                }
            }
            return Ok(());
        }
        for table in ["idgen_tag", "idgen_entry", "idgen_node"] {
            let any_row = format!("SELECT 1 FROM {table} LIMIT 1");
            if self.find(table)?.is_some() && !transaction.fetch(&any_row, &[]).await?.is_empty() {
                return Err(missing("the row of its table idgen_meta"));
            }
        }
        Ok(())
    }

    fn check_without_counters(&self, table: Table) -> Result<(), Failure> {
        let [idgen, leaf] = [Table::Idgen, Table::Leaf].map(Table::sql_name);
        match table {
            Table::Leaf => Err(Failure::Setup(format!(
                "it has no table {leaf}; name the database that Leaf uses, or leave out \
                 --table leaf"
            ))),
            Table::Idgen if !self.is_initialised => Ok(()),
            Table::Idgen if self.find(leaf)?.is_some() => Err(Failure::Setup(format!(
                "it has no table {idgen}; pass --table leaf, if it was initialised with that. If \
                 not, it is damaged: {REMEDY}"
            ))),
            Table::Idgen => Err(missing(&format!("its table {idgen}"))),
        }
    }
}

fn missing(part: &str) -> Failure {
    Failure::Setup(format!(
        "it is damaged: {part} is missing, and to make that anew would repeat IDs; {REMEDY}"
    ))
}
