//! Counts the tags, which are the rows whose names do not begin with the mark of a period.

use super::connection::Param::{self, Text};
use super::failure::Failure;
use super::pool::{Lane, Transaction};
use super::{Dialect, SqlStore};
use crate::model::Tag;

impl SqlStore {
    /// A server reads every row to count it, so it is asked for one stride at a time.
    pub(super) async fn count_tags(&self) -> Result<u64, Failure> {
        if self.dialect() == Dialect::Sqlite {
            return self.count_in_sqlite().await;
        }
        let (mut count, mut after) = (0, None);
        loop {
            let mut transaction = self.pool.begin(Lane::ReadTags).await?;
            let end = self.end_of_stride(&mut transaction, after.as_ref()).await?;
            count += self.count_between(&mut transaction, &after, &end).await?;
            transaction.release().await?;
            if end.is_none() {
                return Ok(count);
            }
            after = end;
        }
    }

    async fn count_between(
        &self,
        transaction: &mut Transaction<'_>,
        after: &Option<Tag>,
        up_to: &Option<Tag>,
    ) -> Result<u64, Failure> {
        let (table, tag) = (&self.counters.name, self.counters.tag_column());
        let mut sql = format!("SELECT count(*) FROM {table} WHERE ascii({tag}) <> 31");
        let mut params = Vec::new();
        for (comparison, bound) in [(">", after), ("<=", up_to)] {
            if let Some(bound) = bound {
                sql += &format!(" AND {tag} {comparison} ?");
                params.push(Text(bound.as_str()));
            }
        }
        fetch_count(transaction, &sql, &params).await
    }

    /// SQLite counts a whole table without reading its rows.
    async fn count_in_sqlite(&self) -> Result<u64, Failure> {
        let (table, tag) = (&self.counters.name, self.counters.tag_column());
        let sql = format!(
            "SELECT (SELECT count(*) FROM {table}) - count(*) FROM {table} \
             WHERE {tag} >= char(31) AND {tag} < char(32)"
        );
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let count = fetch_count(&mut transaction, &sql, &[]).await?;
        transaction.release().await?;
        Ok(count)
    }
}

async fn fetch_count(
    transaction: &mut Transaction<'_>,
    sql: &str,
    params: &[Param<'_>],
) -> Result<u64, Failure> {
    let rows = transaction.fetch(sql, params).await?;
    let count = rows.first().and_then(|row| row.unsigned(0));
    count.ok_or_else(|| Failure::Unavailable("the database gave no count".into()))
}
