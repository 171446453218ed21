//! Lists the tags in pages. A row that cannot be read keeps its place, and spoils no other.

use super::SqlStore;
use super::connection::Param::{self, Int, Text};
use super::connection::Row;
use super::dialect::Access;
use super::failure::Failure;
use super::load::Loaded;
use super::pool::{Lane, Transaction};
use crate::model::{Revision, Tag};
use crate::store::{ChangedTag, Position, RowOrDamage};

/// The most rows that one statement passes over, so that it ends in time on a table of any size.
const STRIDE: u64 = 100_000;

/// The rows of one query, read from an offset on.
struct Cursor<'a> {
    sql: String,
    after: Option<Param<'a>>,
    offset: u64,
    has_ended: bool,
}

impl SqlStore {
    pub(super) async fn list_names(
        &self,
        from: &Position,
        limit: usize,
    ) -> Result<Vec<Tag>, Failure> {
        let (after, offset) = self.approach(from).await?;
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let names = self
            .names_from(&mut transaction, after.as_ref(), offset, limit)
            .await?;
        transaction.release().await?;
        Ok(names)
    }

    pub(super) async fn list_rows(
        &self,
        from: &Position,
        limit: usize,
    ) -> Result<Vec<(Tag, RowOrDamage)>, Failure> {
        let (after, offset) = self.approach(from).await?;
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let names = self
            .names_from(&mut transaction, after.as_ref(), offset, limit)
            .await?;
        let rows = self.look_up(&mut transaction, &names).await?;
        transaction.release().await?;
        Ok(names
            .into_iter()
            .zip(rows)
            .filter_map(|(tag, row)| Some((tag, row?)))
            .collect())
    }

    pub(super) async fn list_changes(
        &self,
        after: Revision,
        limit: usize,
    ) -> Result<Vec<ChangedTag>, Failure> {
        let sql = "SELECT tag, stamp FROM idgen_tag WHERE stamp > ? ORDER BY stamp, tag";
        let mut cursor = Cursor::new(sql, Some(clamp(after.0)), 0);
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let mut page = Vec::new();
        // A short page would pass for the last, so rows whose counter was deleted are made up for.
        while let Some(rows) = cursor.next(&mut transaction, limit - page.len()).await? {
            let decode = |row: &Row| Some((Tag::stored(row.text(0)?), Revision(row.unsigned(1)?)));
            let (tags, revisions): (Vec<_>, Vec<_>) = rows.iter().filter_map(decode).unzip();
            let rows = self.look_up(&mut transaction, &tags).await?;
            for ((tag, revision), row) in tags.into_iter().zip(revisions).zip(rows) {
                page.extend(row.map(|row| ChangedTag { tag, revision, row }));
            }
        }
        transaction.release().await?;
        Ok(page)
    }

    /// The row of each tag that exists. The tags may be in any order, and repeat.
    pub(super) async fn look_up(
        &self,
        transaction: &mut Transaction<'_>,
        tags: &[Tag],
    ) -> Result<Vec<Option<RowOrDamage>>, Failure> {
        let mut in_order: Vec<_> = tags.iter().map(Tag::as_str).zip(0..).collect();
        in_order.sort_unstable();
        let (mut sorted, mut positions) = (Vec::new(), vec![0; tags.len()]);
        for (_, index) in in_order {
            if sorted.last() != Some(&tags[index]) {
                sorted.push(tags[index].clone());
            }
            positions[index] = sorted.len() - 1;
        }
        let mut loaded =
            Loaded::counters(transaction, &self.counters, &sorted, Access::Read).await?;
        loaded.load_tag_metas(transaction).await?;
        let row = |position: usize| {
            self.counters
                .join(&sorted[position], &loaded.stored[position])
                .map_err(Into::into)
                .transpose()
        };
        Ok(positions.into_iter().map(row).collect())
    }

    /// A name, and how many rows lie between it and the position. Those are at most one stride.
    async fn approach(&self, position: &Position) -> Result<(Option<Tag>, u64), Failure> {
        let (mut after, mut offset) = match position {
            Position::Offset(rows) => (None, *rows),
            Position::After(last) => (Some(last.clone()), 0),
        };
        while offset > STRIDE {
            let mut transaction = self.pool.begin(Lane::ReadTags).await?;
            let end = self.end_of_stride(&mut transaction, after.as_ref()).await?;
            transaction.release().await?;
            if end.is_none() {
                break;
            }
            (after, offset) = (end, offset - STRIDE);
        }
        Ok((after, offset))
    }

    /// The last name of the stride that follows `after`, unless the table ends sooner.
    pub(super) async fn end_of_stride(
        &self,
        transaction: &mut Transaction<'_>,
        after: Option<&Tag>,
    ) -> Result<Option<Tag>, Failure> {
        let mut names = self.names_from(transaction, after, STRIDE - 1, 1).await?;
        Ok(names.pop())
    }

    async fn names_from(
        &self,
        transaction: &mut Transaction<'_>,
        after: Option<&Tag>,
        offset: u64,
        limit: usize,
    ) -> Result<Vec<Tag>, Failure> {
        let tag = format!("c.{}", self.counters.tag_column());
        let select = format!(
            "SELECT {} FROM {} AS c",
            self.dialect().text(&tag),
            self.counters.name
        );
        let mut cursor = match after {
            None => Cursor::new(&format!("{select} ORDER BY {tag}"), None, offset),
            Some(last) => {
                let sql = format!("{select} WHERE {tag} > ? ORDER BY {tag}");
                Cursor::new(&sql, Some(Text(last.as_str())), offset)
            }
        };
        let mut names = Vec::new();
        // A name that is not UTF-8 text is no tag, since no client can have drawn on it.
        while let Some(rows) = cursor.next(transaction, limit - names.len()).await? {
            names.extend(rows.iter().filter_map(|row| row.text(0)).map(Tag::stored));
        }
        Ok(names)
    }
}

impl<'a> Cursor<'a> {
    fn new(sql: &str, after: Option<Param<'a>>, offset: u64) -> Self {
        Self {
            sql: format!("{sql} LIMIT ? OFFSET ?"),
            after,
            offset,
            has_ended: false,
        }
    }

    /// `None` if no row is wanted, or none is left.
    async fn next(
        &mut self,
        transaction: &mut Transaction<'_>,
        wanted: usize,
    ) -> Result<Option<Vec<Row>>, Failure> {
        if wanted == 0 || self.has_ended {
            return Ok(None);
        }
        let params = [self.after.as_slice(), &[clamp(wanted), clamp(self.offset)]].concat();
        let rows = transaction.fetch(&self.sql, &params).await?;
        self.offset += rows.len() as u64;
        self.has_ended = rows.len() < wanted;
        Ok(Some(rows))
    }
}

/// No table is as long, and no revision as high, as a bigint's limit.
fn clamp(number: impl TryInto<i64>) -> Param<'static> {
    Int(number.try_into().unwrap_or(i64::MAX))
}
