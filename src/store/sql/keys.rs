//! The table `idgen_key`, in which each key of a gapless tag has its number.
//!
//! Only gapless tags touch it, so a store without it serves everything else.

use super::SqlStore;
use super::connection::Param::{Int, Text};
use super::connection::Row;
use super::dialect::{CHUNK, list};
use super::failure::Failure;
use super::pool::{Lane, Transaction};
use super::rows::bigint;
use crate::model::{Key, KeyRow, Tag};

/// Selects what [`decode`] takes.
const SELECT: &str = "SELECT tag, document_key, period, number, id FROM idgen_key";

/// Keys in one lookup. Each may be of another tag, and SQLite joins at most 500 selects.
const LOOKUP_CHUNK: usize = 500;

/// A key that an edit has given a number.
pub type NewKey<'a> = (&'a (Tag, Key), &'a KeyRow);

/// The row of each of these sorted keys that has one.
pub async fn load(
    transaction: &mut Transaction<'_>,
    keys: &[(Tag, Key)],
) -> Result<Vec<Option<KeyRow>>, Failure> {
    let mut found = vec![None; keys.len()];
    for chunk in keys.chunks(LOOKUP_CHUNK) {
        let (mut selects, mut params) = (Vec::new(), Vec::new());
        for of_tag in chunk.chunk_by(|(one, _), (other, _)| one == other) {
            let marks = list("?", of_tag.len());
            selects.push(format!(
                "{SELECT} WHERE tag = ? AND document_key IN ({marks})"
            ));
            params.push(Text(of_tag[0].0.as_str()));
            params.extend(of_tag.iter().map(|(_, key)| Text(key.as_str())));
        }
        let sql = selects.join(" UNION ALL ");
        for row in transaction.fetch(&sql, &params).await.map_err(explain)? {
            let (key, row) = decode(&row)?;
            found[keys.binary_search(&key).map_err(|_| damaged())?] = Some(row);
        }
    }
    Ok(found)
}

/// Fails unless this user can read and write keys.
pub async fn check_table(transaction: &mut Transaction<'_>) -> Result<(), Failure> {
    let probe = "INSERT INTO idgen_key SELECT * FROM idgen_key WHERE 1 = 0";
    transaction.execute(probe, &[]).await.map_err(explain)?;
    Ok(())
}

pub async fn insert(transaction: &mut Transaction<'_>, keys: &[NewKey<'_>]) -> Result<(), Failure> {
    for chunk in keys.chunks(CHUNK) {
        let values = list("(?, ?, ?, ?, ?)", chunk.len());
        let sql = format!(
            "INSERT INTO idgen_key (tag, document_key, period, number, id) VALUES {values}"
        );
        let mut params = Vec::with_capacity(5 * chunk.len());
        for ((tag, key), row) in chunk {
            params.extend([
                Text(tag.as_str()),
                Text(key.as_str()),
                Text(&row.period),
                Int(bigint(row.number)?),
                Text(&row.id),
            ]);
        }
        transaction.execute(&sql, &params).await.map_err(explain)?;
    }
    Ok(())
}

impl SqlStore {
    pub(super) async fn list_keys(
        &self,
        tag: &Tag,
        period: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(Key, KeyRow)>, Failure> {
        let sql = format!(
            "{SELECT} WHERE period = ? AND tag = ? AND number > ? ORDER BY number LIMIT {limit}"
        );
        let params = [Text(period), Text(tag.as_str()), Int(bigint(after)?)];
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let rows = transaction.fetch(&sql, &params).await.map_err(explain)?;
        transaction.release().await?;
        let without_tag = |row| decode(row).map(|((_, key), row)| (key, row));
        rows.iter().map(without_tag).collect()
    }
}

fn decode(row: &Row) -> Result<((Tag, Key), KeyRow), Failure> {
    let text = |column| row.text(column).ok_or_else(damaged);
    let key = Key::parse(text(1)?.as_bytes()).map_err(|_| damaged())?;
    let numbered = KeyRow {
        period: text(2)?.into(),
        number: row.unsigned(3).ok_or_else(damaged)?,
        id: text(4)?.into(),
    };
    Ok(((Tag::stored(text(0)?), key), numbered))
}

fn damaged() -> Failure {
    Failure::Rejected("a row of the table idgen_key is damaged; correct it in the store".into())
}

/// Keys are written under their tag's lock, so a duplicate is no race.
fn explain(failure: Failure) -> Failure {
    match failure {
        Failure::Duplicate => Failure::Rejected(
            "the table idgen_key has another key for this number already, so the tag's max_id is \
             too low; correct it in the store"
                .into(),
        ),
        Failure::Rejected(why) => Failure::Rejected(format!(
            "{why}; gapless tags need the table idgen_key: run `idgen init` as a user that may \
             create tables, and give this one the rights SELECT and INSERT on it"
        )),
        other => other,
    }
}
