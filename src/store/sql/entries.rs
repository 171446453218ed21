//! The [`Coordinator`], as the table `idgen_entry`.

use std::time::Duration;

use async_trait::async_trait;

use super::SqlStore;
use super::connection::Param::{Int, Text};
use super::connection::Row;
use super::dialect::Dialect;
use super::failure::{Failure, retry};
use super::file::History;
use super::pool::{Lane, Transaction};
use crate::clock::UnixMs;
use crate::store::{Coordinator, Entry, Listing, StoreError, SwapGuard};

/// Expired entries that each `put` removes. It adds at most one, so they cannot pile up.
const PURGED_PER_PUT: usize = 4;

#[async_trait]
impl Coordinator for SqlStore {
    async fn list(&self, prefix: &str) -> Result<Listing, StoreError> {
        let (key, now, length) = (self.key_column(), self.dialect().now(), prefix.len());
        let sql = format!(
            "SELECT {key}, value, expires - {now}, {now} FROM idgen_entry \
             WHERE {key} >= ? AND substr({key}, 1, {length}) = ? AND {key} <> '{}' AND {} \
             ORDER BY {key}",
            History::KEY,
            self.unexpired()
        );
        let mut transaction = self.pool.begin(Lane::ReadEntries).await?;
        let rows = transaction
            .fetch(&sql, &[Text(prefix), Text(prefix)])
            .await?;
        let server = transaction.server.clone();
        transaction.release().await?;
        let entries = rows
            .iter()
            .map(entry)
            .collect::<Option<_>>()
            .ok_or_else(|| {
                StoreError::Rejected(
                    "a row of idgen_entry is not UTF-8 text; restore it from a backup".into(),
                )
            })?;
        let clock = rows
            .first()
            .filter(|_| self.dialect() != Dialect::Sqlite)
            .and_then(|row| row.unsigned(3))
            .map(|unix_ms| UnixMs(unix_ms as i64));
        Ok(Listing {
            server,
            clock,
            entries,
        })
    }

    async fn swap(
        &self,
        guard: &SwapGuard,
        key: &str,
        old: Option<&str>,
        new: &str,
    ) -> Result<bool, StoreError> {
        match retry(|| self.try_swap(guard, key, old, new)).await {
            Err(Failure::Duplicate) => Ok(false),
            outcome => Ok(outcome?),
        }
    }

    async fn put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), StoreError> {
        Ok(retry(|| self.try_put(key, value, ttl)).await?)
    }
}

impl SqlStore {
    async fn try_swap(
        &self,
        guard: &SwapGuard,
        key: &str,
        old: Option<&str>,
        new: &str,
    ) -> Result<bool, Failure> {
        let column = self.key_column();
        let mut durable = self.begin_durable(Lane::WriteEntries).await?;
        let is_same_origin = !durable.origin().differs_from(&guard.origin);
        let transaction = &mut durable.transaction;
        let written = if !is_same_origin || !self.guard_holds(transaction, guard).await? {
            0
        } else if let Some(old) = old {
            let sql = format!(
                "UPDATE idgen_entry SET value = ?, expires = NULL \
                 WHERE {column} = ? AND value = ? AND {}",
                self.unexpired()
            );
            transaction
                .execute(&sql, &[Text(new), Text(key), Text(old)])
                .await?
        } else {
            self.remove_if_expired(transaction, key).await?;
            let sql = format!("INSERT INTO idgen_entry ({column}, value) VALUES (?, ?)");
            transaction.execute(&sql, &[Text(key), Text(new)]).await?
        };
        if written == 0 {
            durable.release().await?;
            return Ok(false);
        }
        durable.commit("", None).await?;
        Ok(true)
    }

    /// The node's row is locked, so that the node cannot be retired before this commits.
    async fn guard_holds(
        &self,
        transaction: &mut Transaction<'_>,
        guard: &SwapGuard,
    ) -> Result<bool, Failure> {
        if transaction.server != guard.server {
            return Ok(false);
        }
        let Some(node) = guard.node else {
            return Ok(true);
        };
        let lock = self.dialect().for_update();
        let sql = format!("SELECT commits FROM idgen_node WHERE token = '{node}'{lock}");
        Ok(!transaction.fetch(&sql, &[]).await?.is_empty())
    }

    async fn try_put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), Failure> {
        let (column, now) = (self.key_column(), self.dialect().now());
        let mut transaction = self.pool.begin(Lane::WriteEntries).await?;
        // One DELETE of them all would, in MySQL, wait for the lock on every row that it passes.
        let sql = format!(
            "SELECT {column} FROM idgen_entry WHERE expires <= {now} \
             ORDER BY 1 LIMIT {PURGED_PER_PUT}"
        );
        for row in transaction.fetch(&sql, &[]).await? {
            self.remove_if_expired(&mut transaction, row.text(0).unwrap_or_default())
                .await?;
        }
        if ttl.is_zero() {
            transaction
                .execute(
                    &format!("DELETE FROM idgen_entry WHERE {column} = ?"),
                    &[Text(key)],
                )
                .await?;
        } else {
            let or_update = self.dialect().or_update(&column, &["value", "expires"]);
            let sql = format!(
                "INSERT INTO idgen_entry ({column}, value, expires) \
                 VALUES (?, ?, {now} + ?) {or_update}"
            );
            let millis = ttl.as_millis().min(i64::MAX as u128 / 2) as i64;
            transaction
                .execute(&sql, &[Text(key), Text(value), Int(millis)])
                .await?;
        }
        transaction.commit("").await
    }

    async fn remove_if_expired(
        &self,
        transaction: &mut Transaction<'_>,
        key: &str,
    ) -> Result<(), Failure> {
        let (column, now) = (self.key_column(), self.dialect().now());
        let sql = format!("DELETE FROM idgen_entry WHERE {column} = ? AND expires <= {now}");
        transaction.execute(&sql, &[Text(key)]).await.map(drop)
    }

    fn key_column(&self) -> String {
        self.dialect().quote("key")
    }

    fn unexpired(&self) -> String {
        format!("(expires IS NULL OR expires > {})", self.dialect().now())
    }
}

fn entry(row: &Row) -> Option<Entry> {
    let expires_in = row.unsigned(2).map(Duration::from_millis);
    Some(Entry {
        key: row.text(0)?.into(),
        value: row.text(1)?.into(),
        expires_in,
    })
}
