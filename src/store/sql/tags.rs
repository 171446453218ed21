//! The [`Store`] of tags.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::SqlStore;
use super::connection::Param::{self, Int, Text};
use super::dialect::Access;
use super::failure::{ATTEMPTS, Failure};
use super::load::{self, Loaded, confused};
use super::pool::{Lane, Transaction};
use super::rows;
use super::save::Changes;
use crate::model::{Revision, Tag, TagRow};
use crate::store::{Edit, Position, Scope, Store, StoreError, TxState};

#[async_trait]
impl Store for SqlStore {
    async fn transact(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, StoreError> {
        assert!(
            scope.tags.is_sorted_by(|a, b| a < b),
            "a scope's tags are sorted, without repeats"
        );
        let mut absent_at_last_clash = None;
        for _ in 0..ATTEMPTS {
            let mut absent = 0;
            let mut edit = |tx: &mut TxState| {
                absent = tx.rows.iter().filter(|row| row.is_none()).count()
                    + usize::from(tx.commit_number == 0);
                edit(tx);
            };
            match self.attempt(scope, &mut edit).await {
                // Whoever wins a race leaves a row for the next attempt to find. If that found
                // none, the row in the way goes by another name.
                Err(Failure::Duplicate) if absent_at_last_clash == Some(absent) => {
                    return Err(confused(&self.counters, "another").into());
                }
                Err(Failure::Duplicate) => absent_at_last_clash = Some(absent),
                Err(Failure::Race) => {}
                outcome => return Ok(outcome?),
            }
        }
        Err(Failure::Race.into())
    }

    async fn read(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, StoreError> {
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let rows = self.look_up(&mut transaction, tags).await?;
        transaction.release().await?;
        Ok(rows)
    }

    async fn scan(&self, from: &Position, limit: usize) -> Result<Vec<(Tag, TagRow)>, StoreError> {
        let (table, tag) = (
            &self.counters.name,
            format!("c.{}", self.counters.tag_column()),
        );
        let select = format!("SELECT {} FROM {table} AS c", self.dialect().text(&tag));
        Ok(match from {
            Position::Offset(rows) => {
                self.page(&format!("{select} ORDER BY {tag}"), &[], *rows, limit)
                    .await?
            }
            Position::After(last) => {
                let sql = format!("{select} WHERE {tag} > ? ORDER BY {tag}");
                self.page(&sql, &[Text(last.as_str())], 0, limit).await?
            }
        })
    }

    async fn changed(
        &self,
        after: Revision,
        limit: usize,
    ) -> Result<Vec<(Tag, TagRow)>, StoreError> {
        let sql = "SELECT tag FROM idgen_tag WHERE stamp > ? ORDER BY stamp, tag";
        Ok(self.page(sql, &[clamp(after.0)], 0, limit).await?)
    }

    async fn count(&self) -> Result<u64, StoreError> {
        let sql = self
            .dialect()
            .count(&self.counters.name, self.counters.tag_column());
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let rows = transaction.fetch(&sql, &[]).await?;
        transaction.release().await?;
        let count = rows.first().and_then(|row| row.unsigned(0));
        count.ok_or_else(|| StoreError::Unavailable("the database gave no count".into()))
    }
}

impl SqlStore {
    async fn attempt(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, Failure> {
        let mut durable = self.begin_durable(Lane::WriteTags).await?;
        let transaction = &mut durable.transaction;
        let mut loaded =
            Loaded::counters(transaction, &self.counters, scope.tags, Access::Write).await?;
        if scope.lock_meta {
            transaction
                .fetch(
                    &format!("SELECT id FROM idgen_meta{}", self.dialect().for_update()),
                    &[],
                )
                .await?;
        }
        // A statement that waited for a lock sees other tables as they were before the wait. So
        // the rest is read by one that begins with the locks held.
        let mut peers = BTreeMap::new();
        if scope.all_nodes {
            // Before the meta, so that a peer without a row has its departure there.
            peers = load::peers(transaction, scope.node).await?;
        }
        let mut tx = loaded.load_state(transaction, scope.node).await?;
        tx.peers = peers;
        tx.origin = durable.origin();
        let (meta, commit_number, peers) = (tx.meta.clone(), tx.commit_number, tx.peers.clone());

        edit(&mut tx);

        let mut changes = Changes::of_tags(&self.counters, &loaded, &tx.rows)?;
        if tx.meta != meta {
            assert!(
                scope.lock_meta,
                "an edit changes the meta only under its lock"
            );
            changes.set_meta(&meta, &tx.meta)?;
        }
        if tx.commit_number != commit_number {
            let node = scope
                .node
                .expect("an edit changes the commit number only of the scope's node");
            changes.set_commit(node, commit_number, tx.commit_number)?;
        }
        for (peer, number) in peers {
            if !tx.peers.contains_key(&peer) {
                changes.remove_peer(peer, number);
            }
        }
        changes.commit(durable, &self.counters, &tx.meta).await?;
        Ok(tx)
    }

    async fn look_up(
        &self,
        transaction: &mut Transaction<'_>,
        tags: &[Tag],
    ) -> Result<Vec<Option<TagRow>>, Failure> {
        if tags.is_empty() {
            return Ok(Vec::new());
        }
        let mut sorted = tags.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        let mut loaded =
            Loaded::counters(transaction, &self.counters, &sorted, Access::Read).await?;
        loaded.load_tag_metas(transaction).await?;
        let rows = loaded.rows()?;
        Ok(tags
            .iter()
            .map(|tag| rows[loaded.position(tag.as_str())?].clone())
            .collect())
    }

    /// Up to `limit` rows of the tags that `sql` selects, in its order.
    async fn page(
        &self,
        sql: &str,
        params: &[Param<'_>],
        mut offset: u64,
        limit: usize,
    ) -> Result<Vec<(Tag, TagRow)>, Failure> {
        let sql = format!("{sql} LIMIT ? OFFSET ?");
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let mut page = Vec::new();
        // A short page would pass for the last, so more is read for each row of `idgen_tag`
        // whose counter has been deleted.
        while page.len() < limit {
            let wanted = limit - page.len();
            let names = transaction
                .fetch(&sql, &[params, &[clamp(wanted), clamp(offset)]].concat())
                .await?;
            let tags = names
                .iter()
                .map(|row| rows::name(row).map(Tag::stored))
                .collect::<Result<Vec<_>, _>>()?;
            let rows = self.look_up(&mut transaction, &tags).await?;
            page.extend(
                tags.into_iter()
                    .zip(rows)
                    .filter_map(|(tag, row)| Some((tag, row?))),
            );
            if names.len() < wanted {
                break;
            }
            offset += names.len() as u64;
        }
        transaction.release().await?;
        Ok(page)
    }
}

/// No table is as long, and no revision as high, as a bigint's limit.
fn clamp(number: impl TryInto<i64>) -> Param<'static> {
    Int(number.try_into().unwrap_or(i64::MAX))
}
