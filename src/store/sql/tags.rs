//! The [`Store`] of tags.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::connection::Param::{Int, Text};
use super::dialect::Access;
use super::failure::{ATTEMPTS, Failure};
use super::load::{self, Loaded, collation_clash};
use super::pool::Lane;
use super::save::Changes;
use super::{Dialect, SqlStore, keys};
use crate::model::{Key, KeyRow, Revision, Tag, TagRow};
use crate::store::{ChangedTag, Edit, Position, RowOrDamage, Scope, Store, StoreError, TxState};

#[async_trait]
impl Store for SqlStore {
    async fn transact(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, StoreError> {
        assert!(
            scope.tags.is_sorted_by(|a, b| a < b),
            "a scope's tags are sorted, without repeats"
        );
        self.refuse_stuck(scope.tags).await?;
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
                    return Err(collation_clash(&self.counters, "another").into());
                }
                Err(Failure::Duplicate) => absent_at_last_clash = Some(absent),
                Err(Failure::Race) => {}
                Err(timeout @ Failure::Locked(_)) => {
                    self.find_stuck(scope.tags).await?;
                    return Err(timeout.into());
                }
                outcome => return Ok(outcome?),
            }
        }
        Err(Failure::Race.into())
    }

    async fn read(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, StoreError> {
        let mut transaction = self.pool.begin(Lane::ReadTags).await?;
        let rows = self.look_up(&mut transaction, tags).await?;
        transaction.release().await?;
        rows.into_iter().map(Option::transpose).collect()
    }

    async fn names(&self, from: &Position, limit: usize) -> Result<Vec<Tag>, StoreError> {
        Ok(self.list_names(from, limit).await?)
    }

    async fn scan(
        &self,
        from: &Position,
        limit: usize,
    ) -> Result<Vec<(Tag, RowOrDamage)>, StoreError> {
        Ok(self.list_rows(from, limit).await?)
    }

    async fn changed(&self, after: Revision, limit: usize) -> Result<Vec<ChangedTag>, StoreError> {
        Ok(self.list_changes(after, limit).await?)
    }

    async fn raise_damaged(&self, tag: &Tag, max_id: u64) -> Result<(), StoreError> {
        let table = &self.counters;
        let (name, column) = (&table.name, table.tag_column());
        let stored = Int(table.stored_max_id(tag, max_id)?);
        let mut durable = self.begin_durable(Lane::WriteTags).await?;
        let transaction = &mut durable.transaction;
        let tags = std::slice::from_ref(tag);
        if !Loaded::counters(transaction, table, tags, Access::Write)
            .await?
            .stored[0]
            .has_counter
        {
            durable.release().await?;
            let why = format!("the table {name} has no row for the tag {:?}", tag.as_str());
            return Err(StoreError::Rejected(why));
        }
        let sql = format!(
            "UPDATE {name} SET max_id = ? WHERE {column} = ? AND max_id >= 0 AND max_id < ?"
        );
        transaction
            .execute(&sql, &[stored, Text(tag.as_str()), stored])
            .await?;
        Ok(durable.commit("", None).await?)
    }

    async fn keys(
        &self,
        tag: &Tag,
        period: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(Key, KeyRow)>, StoreError> {
        Ok(self.list_keys(tag, period, after, limit).await?)
    }

    async fn count(&self) -> Result<u64, StoreError> {
        Ok(self.count_tags().await?)
    }
}

impl SqlStore {
    async fn attempt(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, Failure> {
        let mut durable = self.begin_durable(Lane::WriteTags).await?;
        let transaction = &mut durable.transaction;
        let mut loaded =
            Loaded::counters(transaction, &self.counters, scope.tags, Access::Write).await?;
        // SQLite's writers hold the whole file already.
        if scope.lock_meta && self.dialect() != Dialect::Sqlite {
            transaction
                .fetch("SELECT id FROM idgen_meta FOR UPDATE", &[])
                .await?;
            if loaded.has_gained_a_counter(transaction).await? {
                return Err(Failure::Race);
            }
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
        tx.keys = keys::load(transaction, scope.keys).await?;
        let stored_keys = tx.keys.clone();
        tx.origin = durable.origin();
        let (meta, commit_number, peers) = (tx.meta.clone(), tx.commit_number, tx.peers.clone());

        edit(&mut tx);

        let mut changes = Changes::of_tags(&self.counters, &loaded, &tx.rows)?;
        changes.add_keys(scope.keys, &stored_keys, &tx.keys);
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
}
