//! Writes what an edit changed, and nothing else.

use super::connection::Param::{self, Int, Text};
use super::dialect::{Dialect, list};
use super::durable::Durable;
use super::failure::Failure;
use super::keys::{self, NewKey};
use super::load::Loaded;
use super::rows::{Counter, CounterTable, bigint};
use crate::model::{Key, KeyRow, Tag, TagRow, Token};
use crate::store::StoreMeta;

/// What a transaction has to write. Each list is in tag order.
#[derive(Default)]
pub struct Changes<'a> {
    created: Vec<[Param<'a>; 3]>,
    updated: Vec<Update<'a>>,
    tag_metas: Vec<(&'a str, i64, i64, String)>,
    keys: Vec<NewKey<'a>>,
    /// A gapless tag is refused at its creation, and not at its first key, if it cannot work.
    has_new_gapless_tag: bool,
    meta_entry: Option<String>,
    removed_peers: Vec<String>,
    /// Statements on locked rows that hold no user's text, and so can travel with the `COMMIT`.
    last: String,
}

struct Update<'a> {
    tag: &'a str,
    old: Counter,
    new: Counter,
}

impl<'a> Changes<'a> {
    pub fn of_tags(
        table: &CounterTable,
        loaded: &Loaded<'a>,
        rows: &[Option<TagRow>],
    ) -> Result<Self, Failure> {
        assert_eq!(
            rows.len(),
            loaded.tags.len(),
            "an edit keeps one row for each tag"
        );
        let mut changes = Self::default();
        for ((tag, stored), row) in loaded.tags.iter().zip(&loaded.stored).zip(rows) {
            if *row == table.join(tag, stored)? {
                continue;
            }
            let (new, tag_meta) =
                table.split(tag, row.as_ref().expect("an edit never removes a row"))?;
            let tag = tag.as_str();
            match stored.counter {
                None => changes
                    .created
                    .push([Text(tag), Int(new.max_id), Int(new.step)]),
                Some(old) if old != new => changes.updated.push(Update { tag, old, new }),
                Some(_) => {}
            }
            changes.has_new_gapless_tag |= tag_meta.options.gapless && stored.counter.is_none();
            if tag_meta != stored.meta {
                let options =
                    serde_json::to_string(&tag_meta.options).expect("options are plain data");
                changes.tag_metas.push((
                    tag,
                    bigint(tag_meta.floor)?,
                    bigint(tag_meta.revision.0)?,
                    options,
                ));
            }
        }
        Ok(changes)
    }

    pub fn add_keys(
        &mut self,
        keys: &'a [(Tag, Key)],
        stored: &[Option<KeyRow>],
        edited: &'a [Option<KeyRow>],
    ) {
        for ((key, stored), edited) in keys.iter().zip(stored).zip(edited) {
            match (stored, edited) {
                (None, Some(row)) => self.keys.push((key, row)),
                _ => assert_eq!(stored, edited, "an edit never changes a key's row"),
            }
        }
    }

    pub fn set_meta(&mut self, old: &StoreMeta, new: &StoreMeta) -> Result<(), Failure> {
        let (revision, margin) = (bigint(new.revision.0)?, bigint(new.margin)?);
        let (format, sealed) = (new.format(), u8::from(new.sealed));
        self.last += &format!(
            "UPDATE idgen_meta SET format = {format}, revision = {revision}, margin = {margin}, \
             sealed = {sealed};"
        );
        let json = |meta| serde_json::to_string(meta).expect("the meta is plain data");
        self.meta_entry = Some(json(new)).filter(|new| *new != json(old));
        Ok(())
    }

    /// Deletes another node's row, provided that it still has this commit number.
    pub fn remove_peer(&mut self, token: Token, commit_number: u64) {
        self.removed_peers.push(format!(
            "DELETE FROM idgen_node WHERE token = '{token}' AND commits = {commit_number}"
        ));
    }

    pub fn set_commit(&mut self, token: Token, old: u64, new: u64) -> Result<(), Failure> {
        self.last += &match (old, bigint(new)?) {
            (_, 0) => format!("DELETE FROM idgen_node WHERE token = '{token}';"),
            (0, new) => {
                format!("INSERT INTO idgen_node (token, commits) VALUES ('{token}', {new});")
            }
            (_, new) => format!("UPDATE idgen_node SET commits = {new} WHERE token = '{token}';"),
        };
        Ok(())
    }

    pub async fn commit(
        self,
        mut durable: Durable<'_>,
        table: &CounterTable,
        meta: &StoreMeta,
    ) -> Result<(), Failure> {
        if self.created.is_empty()
            && self.updated.is_empty()
            && self.tag_metas.is_empty()
            && self.keys.is_empty()
            && self.removed_peers.is_empty()
            && self.last.is_empty()
        {
            return durable.release().await;
        }
        let transaction = &mut durable.transaction;
        for chunk in self.created.chunks(table.dialect.chunk()) {
            let (name, tag, values) = (
                &table.name,
                table.tag_column(),
                list("(?, ?, ?)", chunk.len()),
            );
            let sql = format!("INSERT INTO {name} ({tag}, max_id, step) VALUES {values}");
            hit_all(
                transaction.execute(&sql, chunk.as_flattened()).await?,
                chunk.len(),
            )?;
        }
        for chunk in self.updated.chunks(table.dialect.chunk()) {
            let (sql, params) = update(table, chunk);
            hit_all(transaction.execute(&sql, &params).await?, chunk.len())?;
        }
        for chunk in self.tag_metas.chunks(table.dialect.chunk()) {
            let values = list("(?, ?, ?, ?)", chunk.len());
            let or_update = table
                .dialect
                .or_update("tag", &["floor", "stamp", "options"]);
            let sql = format!(
                "INSERT INTO idgen_tag (tag, floor, stamp, options) VALUES {values} {or_update}"
            );
            let params: Vec<_> = chunk
                .iter()
                .flat_map(|(tag, floor, revision, options)| {
                    [Text(tag), Int(*floor), Int(*revision), Text(options)]
                })
                .collect();
            transaction.execute(&sql, &params).await?;
        }
        if self.has_new_gapless_tag && self.keys.is_empty() {
            keys::check_table(transaction).await?;
        }
        keys::insert(transaction, &self.keys).await?;
        for sql in &self.removed_peers {
            hit_all(transaction.execute(sql, &[]).await?, 1)?;
        }
        if let Some(json) = &self.meta_entry {
            let key = table.dialect.quote("key");
            let or_update = table.dialect.or_update(&key, &["value"]);
            let sql = format!("INSERT INTO idgen_entry ({key}, value) VALUES (?, ?) {or_update}");
            transaction
                .execute(&sql, &[Text(StoreMeta::KEY), Text(json)])
                .await?;
        }
        durable.commit(&self.last, meta.trust.origin.as_ref()).await
    }
}

fn hit_all(hit: u64, expected: usize) -> Result<(), Failure> {
    if hit == expected as u64 {
        Ok(())
    } else {
        Err(Failure::Race)
    }
}

/// Matches only the rows that still have the `max_id` that was read.
fn update<'a>(table: &CounterTable, rows: &[Update<'a>]) -> (String, Vec<Param<'a>>) {
    let (name, tag) = (&table.name, table.tag_column());
    if table.dialect == Dialect::MySql {
        // A join would compare tags in the connection's collation, and so pass over the index.
        let case = format!("CASE {tag}{} END", " WHEN ? THEN ?".repeat(rows.len()));
        let tags = list("?", rows.len());
        let sql = format!(
            "UPDATE {name} SET max_id = {case}, step = {case} \
             WHERE max_id = {case} AND {tag} IN ({tags})"
        );
        let cases: [fn(&Update) -> i64; 3] = [
            |row| row.new.max_id,
            |row| row.new.step,
            |row| row.old.max_id,
        ];
        let cases = cases.iter().flat_map(|of| {
            rows.iter()
                .flat_map(move |row| [Text(row.tag), Int(of(row))])
        });
        return (
            sql,
            cases.chain(rows.iter().map(|row| Text(row.tag))).collect(),
        );
    }
    let sql = format!(
        "UPDATE {name} AS c SET max_id = v.column3, step = v.column4 FROM (VALUES {}) AS v \
         WHERE c.{tag} = v.column1 AND c.max_id = v.column2",
        list("(?, ?, ?, ?)", rows.len())
    );
    let values = |row: &Update<'a>| {
        [
            Text(row.tag),
            Int(row.old.max_id),
            Int(row.new.max_id),
            Int(row.new.step),
        ]
    };
    (sql, rows.iter().flat_map(values).collect())
}
