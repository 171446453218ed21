//! Reads tags and the store's meta within a transaction.
//!
//! The two tables of a tag are matched here and not by a join, as their collations may differ.

use std::collections::BTreeMap;

use super::connection::{Param, Row};
use super::dialect::{Access, CHUNK, list};
use super::failure::Failure;
use super::pool::Transaction;
use super::rows::{CounterTable, Stored};
use crate::model::{Revision, Tag, TagRow, Token};
use crate::store::{FORMAT_VERSION, IDENTITY_KEY, StoreMeta, TxState};

/// The most tags whose rows of `idgen_tag` are read in one statement with the store's meta.
const MOST_JOINED_TAGS: usize = 16;

/// To read this many rows costs a small part of a search for a chunk of tags.
const SMALL_TABLE_ROWS: usize = 100;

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
        let mut next = 0;
        for chunk in tags.chunks(dialect.chunk()) {
            let sql = format!(
                "{} WHERE c.{column} IN ({}){lock}",
                table.select(),
                list("?", chunk.len())
            );
            for row in transaction.fetch(&sql, &params(chunk)).await? {
                let name = row.text(0).unwrap_or_default();
                // Rows mostly come in order, which spares the search.
                let position = match tags.get(next) {
                    Some(tag) if tag.as_str() == name => Some(next),
                    _ => loaded.position(name),
                };
                match position {
                    Some(at) => {
                        loaded.stored[at].read_counter(&row);
                        next = at + 1;
                    }
                    None if access == Access::Read => {}
                    None => return Err(collation_clash(table, &format!("{name:?}"))),
                }
            }
        }
        Ok(loaded)
    }

    /// Whether another transaction has since created one of several counters. An absent row has no
    /// lock, so an edit could otherwise see one half of that transaction, and miss the other.
    pub async fn has_gained_a_counter(
        &self,
        transaction: &mut Transaction<'_>,
    ) -> Result<bool, Failure> {
        let all = self.tags.iter().zip(&self.stored);
        let absent = all.filter(|(_, stored)| !stored.has_counter);
        let absent: Vec<_> = absent.map(|(tag, _)| tag.clone()).collect();
        if absent.is_empty() || self.tags.len() == 1 {
            return Ok(false);
        }
        let now = Loaded::counters(transaction, self.table, &absent, Access::Read).await?;
        Ok(now.stored.iter().any(|stored| stored.has_counter))
    }

    /// Reads the tags' rows of `idgen_tag`.
    pub async fn load_tag_metas(
        &mut self,
        transaction: &mut Transaction<'_>,
    ) -> Result<(), Failure> {
        const SELECT: &str = "SELECT tag, floor, stamp, options FROM idgen_tag";
        // Most tags have no row here, so the whole table is often less to read than to search.
        if self.tags.len() > CHUNK {
            let sql = format!("{SELECT} LIMIT {}", SMALL_TABLE_ROWS + 1);
            let rows = transaction.fetch(&sql, &[]).await?;
            if rows.len() <= SMALL_TABLE_ROWS {
                self.decode_tag_metas(&rows);
                return Ok(());
            }
        }
        for chunk in self.tags.chunks(self.table.dialect.chunk()) {
            let sql = format!("{SELECT} WHERE tag IN ({})", list("?", chunk.len()));
            self.decode_tag_metas(&transaction.fetch(&sql, &params(chunk)).await?);
        }
        Ok(())
    }

    /// Reads everything of a transaction but its counters, origin and peers.
    ///
    /// The node's row is locked, so that a commit of unknown outcome has settled by then.
    pub async fn load_state(
        &mut self,
        transaction: &mut Transaction<'_>,
        node: Option<Token>,
    ) -> Result<TxState, Failure> {
        // A join saves a round trip, but repeats the store's meta in every row.
        let joined = if self.tags.len() <= MOST_JOINED_TAGS {
            self.tags
        } else {
            self.load_tag_metas(transaction).await?;
            &[]
        };
        let tags = match joined.len() {
            0 => "NULL".into(),
            count => list("?", count),
        };
        let dialect = self.table.dialect;
        let commit_number = node.map_or("NULL".into(), |token| {
            format!(
                "(SELECT commits FROM idgen_node WHERE token = '{token}'{})",
                dialect.for_update()
            )
        });
        let [json, identity] = [StoreMeta::KEY, IDENTITY_KEY].map(|key| {
            format!(
                "(SELECT value FROM idgen_entry WHERE {} = '{key}')",
                dialect.quote("key")
            )
        });
        let sql = format!(
            "SELECT t.tag, t.floor, t.stamp, t.options, m.format, m.revision, m.margin, m.sealed, \
             {json}, {identity}, {commit_number} \
             FROM idgen_meta AS m LEFT JOIN idgen_tag AS t ON t.tag IN ({tags}) WHERE m.id = 1"
        );
        let rows = transaction.fetch(&sql, &params(joined)).await?;
        self.decode_tag_metas(&rows);
        let row = rows.first().ok_or_else(damaged_meta)?;
        check_format(row.unsigned(4).ok_or_else(damaged_meta)?)?;
        Ok(TxState {
            server: transaction.server.clone(),
            identity: row.text(9).map(String::from),
            meta: meta(row).ok_or_else(damaged_meta)?,
            commit_number: row.unsigned(10).unwrap_or(0),
            rows: self.rows()?,
            ..TxState::default()
        })
    }

    fn decode_tag_metas(&mut self, rows: &[Row]) {
        for row in rows {
            if let Some(at) = row.text(0).and_then(|name| self.position(name)) {
                self.stored[at].read_meta(row);
            }
        }
    }

    fn rows(&self) -> Result<Vec<Option<TagRow>>, Failure> {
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

pub fn params(tags: &[Tag]) -> Vec<Param<'_>> {
    tags.iter().map(|tag| Param::Text(tag.as_str())).collect()
}

fn meta(row: &Row) -> Option<StoreMeta> {
    Some(StoreMeta {
        revision: Revision(row.unsigned(5)?),
        margin: row.unsigned(6)?,
        sealed: row.int(7)? != 0,
        ..serde_json::from_str(row.text(8).unwrap_or("{}")).ok()?
    })
}

/// The commit numbers of every node but `except`.
pub async fn peers(
    transaction: &mut Transaction<'_>,
    except: Option<Token>,
) -> Result<BTreeMap<Token, u64>, Failure> {
    let rows = transaction
        .fetch("SELECT token, commits FROM idgen_node", &[])
        .await?;
    let decode = |row: &Row| Some((row.text(0)?.parse().ok()?, row.unsigned(1)?));
    Ok(rows
        .iter()
        .filter_map(decode)
        .filter(|(node, _)| Some(*node) != except)
        .collect())
}

fn damaged_meta() -> Failure {
    Failure::Setup("the row of idgen_meta is missing or damaged; restore it from a backup".into())
}

pub fn check_format(format: u64) -> Result<(), Failure> {
    if format > FORMAT_VERSION {
        return Err(Failure::Setup(format!(
            "a newer idgen wrote it in format {format}, and this one reads format \
             {FORMAT_VERSION}; upgrade idgen"
        )));
    }
    Ok(())
}

/// The refusal of a tag that the table cannot tell from `other`.
pub fn collation_clash(table: &CounterTable, other: &str) -> Failure {
    Failure::Rejected(format!(
        "the collation of the table {} takes this tag for {other}, which is spelled \
         differently; use that spelling, or give the column {} a binary collation",
        table.name,
        table.tag_column()
    ))
}
