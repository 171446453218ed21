//! Reads hashes of counters. Each field becomes the tag `key:field`, as `HINCRBY` has it.
//!
//! A pattern names tags, so `ids:*` takes the fields of the hash `ids`. The import's margin follows
//! the same patterns, and so covers the fields that Redis creates later.

use anyhow::Context;
use bytes::Bytes;
use redis_protocol::resp2::types::BytesFrame::{self, BulkString, Error};

use super::{FIRST_CURSOR, KEYS_PER_SCAN, RedisSource, counter, page};
use crate::migrate::import::Reading;
use crate::model::{Invalid, Tag};

/// A hash that has been read as far as the cursor.
pub(super) struct OpenHash {
    key: Bytes,
    cursor: Bytes,
}

impl RedisSource {
    pub(super) fn takes(&self, name: &[u8]) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// The first fields of each key that is not a string. It may be no hash either.
    pub(super) async fn begin_hashes(&mut self, keys: Vec<Bytes>) -> anyhow::Result<Vec<Reading>> {
        let arguments = [&FIRST_CURSOR[..], b"COUNT", b"10"];
        let replies = self.for_each(&keys, b"HSCAN", &arguments).await?;
        let mut readings = Vec::new();
        for (key, reply) in keys.into_iter().zip(replies) {
            match &reply {
                Error(why) if why.starts_with("WRONGTYPE") && !self.takes(&key) => {}
                Error(_) => readings.push(Reading {
                    name: key.to_vec(),
                    last: counter(&reply, self.selected),
                }),
                _ => readings.extend(self.fields(key, reply)?),
            }
        }
        Ok(readings)
    }

    pub(super) async fn continue_hash(&mut self, hash: OpenHash) -> anyhow::Result<Vec<Reading>> {
        let command = [
            b"HSCAN",
            &hash.key[..],
            &hash.cursor,
            b"COUNT",
            KEYS_PER_SCAN,
        ];
        let reply = self.connection.call(&command).await?;
        self.fields(hash.key, reply)
    }

    fn fields(&mut self, key: Bytes, reply: BytesFrame) -> anyhow::Result<Vec<Reading>> {
        let (cursor, words) = page(reply).context("it garbled an HSCAN")?;
        let mut readings = Vec::new();
        for [field, value] in words.as_chunks().0 {
            let name = Tag::field_name(&key, field).to_vec();
            let last = if self.takes(&name) {
                counter(&BulkString(value.clone()), self.selected)
            } else if self.takes(&key) {
                let key = key.escape_ascii();
                Err(Invalid(format!(
                    "it is a field of a hash; add --match '{key}:*'"
                )))
            } else {
                continue;
            };
            readings.push(Reading { name, last });
        }
        if cursor != FIRST_CURSOR {
            self.open_hashes.push(OpenHash { key, cursor });
        }
        Ok(readings)
    }
}
