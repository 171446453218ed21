//! Reads tags and the header within a transaction.
//!
//! The two tables of a tag are matched here and not by a join, as their collations may differ.

use super::connection::{Param, Row};
use super::dialect::{Access, CHUNK, list};
use super::failure::Failure;
use super::pool::Transaction;
use super::rows::{self, Counter, CounterTable, Stored, TagMeta};
use crate::model::{Revision, Tag, TagRow, Token};
use crate::store::{FORMAT_VERSION, StoreMeta};

/// The stored state of some tags, as far as it has been read.
pub struct Loaded<'a> {
    table: &'a CounterTable,
    /// Sorted, without repeats.
    pub tags: &'a [Tag],
    /// One for each tag.
    pub stored: Vec<Stored>,
}

impl<'a> Loaded<'a> {
    /// Reads the counters. For writing it locks them, and refuses a tag that finds another's row.
    pub async fn counters(
        transaction: &mut Transaction<'_>,
        table: &'a CounterTable,
        tags: &'a [Tag],
        access: Access,
    ) -> Result<Self, Failure> {
        let mut loaded = Self {
            table,
            tags,
            stored: tags.iter().map(|_| Stored::default()).collect(),
        };
        let (dialect, column) = (table.dialect, table.tag_column());
        let lock = match access {
            Access::Read => String::new(),
            Access::Write => format!(
                " ORDER BY c.{column}{}{}",
                dialect.byte_order(),
                dialect.for_update()
            ),
        };
        for chunk in tags.chunks(CHUNK) {
            let sql = format!(
                "{} WHERE c.{column} IN ({}){lock}",
                table.select(),
                list("?", chunk.len())
            );
            for row in transaction.fetch(&sql, &params(chunk)).await? {
                let name = rows::name(&row)?;
                match loaded.position(name) {
                    Some(at) => loaded.stored[at].counter = Some(Counter::decode(&tags[at], &row)?),
                    None if access == Access::Read => {}
                    None => return Err(confused(table, &format!("{name:?}"))),
                }
            }
        }
        Ok(loaded)
    }

    /// Reads the side rows, and in the same statement the header and the node's commit number.
    /// The node's row is locked, so that a commit of unknown outcome has settled by then.
    pub async fn rest(
        &mut self,
        transaction: &mut Transaction<'_>,
        node: Option<Token>,
    ) -> Result<(StoreMeta, u64), Failure> {
        let lock = self.table.dialect.for_update();
        let commit = node.map_or("NULL".into(), |token| {
            format!("(SELECT commits FROM idgen_node WHERE token = '{token}'{lock})")
        });
        let mut chunks = self.tags.chunks(CHUNK);
        loop {
            let chunk = chunks.next().unwrap_or_default();
            let tags = if chunk.is_empty() {
                "NULL".into()
            } else {
                list("?", chunk.len())
            };
            let sql = format!(
                "SELECT t.tag, t.floor, t.stamp, t.options, m.format, m.revision, m.margin, m.sealed, {commit} \
                 FROM idgen_meta AS m LEFT JOIN idgen_tag AS t ON t.tag IN ({tags}) WHERE m.id = 1"
            );
            let rows = transaction.fetch(&sql, &params(chunk)).await?;
            for row in &rows {
                if let Some(at) = row.text(0).and_then(|name| self.position(name)) {
                    self.stored[at].side = TagMeta::decode(&self.tags[at], row)?;
                }
            }
            if chunks.len() == 0 {
                let row = rows.first().ok_or_else(damaged_header)?;
                check_format(row.unsigned(4).ok_or_else(damaged_header)?)?;
                return Ok((
                    meta(row).ok_or_else(damaged_header)?,
                    row.unsigned(8).unwrap_or(0),
                ));
            }
        }
    }

    pub fn rows(&self) -> Result<Vec<Option<TagRow>>, Failure> {
        self.tags
            .iter()
            .zip(&self.stored)
            .map(|(tag, stored)| self.table.join(tag, stored))
            .collect()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.tags
            .binary_search_by(|tag| tag.as_str().cmp(name))
            .ok()
    }
}

fn params(tags: &[Tag]) -> Vec<Param<'_>> {
    tags.iter().map(|tag| Param::Text(tag.as_str())).collect()
}

fn meta(row: &Row) -> Option<StoreMeta> {
    Some(StoreMeta {
        revision: Revision(row.unsigned(5)?),
        margin: row.unsigned(6)?,
        sealed: row.int(7)? != 0,
    })
}

fn damaged_header() -> Failure {
    Failure::Setup("the row of idgen_meta is missing or damaged; restore it from a backup".into())
}

pub fn check_format(format: u64) -> Result<(), Failure> {
    if format > FORMAT_VERSION {
        return Err(Failure::Setup(format!(
            "a newer idgen wrote it in format {format}, and this one reads format {FORMAT_VERSION}; upgrade idgen"
        )));
    }
    Ok(())
}

/// The refusal of a tag that the table cannot tell from `other`.
pub fn confused(table: &CounterTable, other: &str) -> Failure {
    Failure::Rejected(format!(
        "the collation of the table {} takes this tag for {other}, which is spelled differently; use that \
         spelling, or give the column {} a binary collation",
        table.name,
        table.tag_column()
    ))
}
