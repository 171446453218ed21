//! Reads the counters of a live Redis, in all of its databases. Nothing here writes.

mod connection;
mod url;

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use redis_protocol::resp2::types::BytesFrame::{self, Array, BulkString, Error, Integer};

use self::connection::Connection;
pub(super) use self::connection::encode;
pub use self::url::RedisUrl;
use super::import::{Reading, Source};
use crate::model::Invalid;

const KEYS_PER_SCAN: &[u8] = b"1000";
const FIRST_CURSOR: Bytes = Bytes::from_static(b"0");

/// The offset of the last byte read of a value: one past the longest integer. A value may be huge.
const LAST_BYTE: &[u8] = b"20";

pub struct RedisSource {
    url: RedisUrl,
    connection: Connection,
    /// Each database with each pattern; the last is being scanned.
    scans: Vec<(u32, String)>,
    selected: u32,
    cursor: Bytes,
}

impl RedisSource {
    /// `shard` accepts one primary of a Redis Cluster, which has only some of the keys.
    pub async fn open(url: RedisUrl, patterns: &[String], shard: bool) -> anyhow::Result<Self> {
        let survey = async {
            let mut connection = Connection::open(&url).await?;
            let BulkString(info) = connection.call(&[b"INFO"]).await? else {
                bail!("its INFO is not text")
            };
            let info = String::from_utf8_lossy(&info);
            check_server(&info, shard)?;
            Ok((connection, databases(&info)))
        };
        let (connection, databases) = survey
            .await
            .with_context(|| format!("cannot import from {url}"))?;
        let with_patterns = |database| {
            patterns
                .iter()
                .map(move |pattern| (database, pattern.clone()))
        };
        let scans = databases
            .into_iter()
            .rev()
            .flat_map(with_patterns)
            .collect();
        Ok(Self {
            url,
            connection,
            scans,
            selected: 0,
            cursor: FIRST_CURSOR,
        })
    }

    async fn scan(&mut self) -> anyhow::Result<Option<Vec<Reading>>> {
        let Some((database, pattern)) = self.scans.last() else {
            return Ok(None);
        };
        if *database != self.selected {
            self.connection
                .call(&[b"SELECT", database.to_string().as_bytes()])
                .await?;
            self.selected = *database;
        }
        let command = [
            b"SCAN",
            &self.cursor[..],
            b"MATCH",
            pattern.as_bytes(),
            b"COUNT",
            KEYS_PER_SCAN,
        ];
        let keys;
        (self.cursor, keys) =
            page(self.connection.call(&command).await?).context("it garbled a SCAN")?;
        if self.cursor == FIRST_CURSOR {
            self.scans.pop();
        }

        let commands: Vec<_> = keys
            .iter()
            .map(|key| encode(&[b"GETRANGE", key, b"0", LAST_BYTE]))
            .collect();
        let mut readings = Vec::new();
        for (key, value) in keys.iter().zip(self.connection.pipeline(&commands).await?) {
            let expired = value == BulkString(Bytes::new())
                && self.connection.call(&[b"EXISTS", key]).await? == Integer(0);
            if !expired {
                readings.push(Reading {
                    name: key.to_vec(),
                    last: counter(&value, self.selected),
                });
            }
        }
        Ok(Some(readings))
    }
}

#[async_trait]
impl Source for RedisSource {
    async fn next(&mut self) -> anyhow::Result<Option<Vec<Reading>>> {
        self.scan()
            .await
            .with_context(|| format!("the import from {} stopped short; run it again", self.url))
    }
}

/// Refuses a server whose keys are not all there is, or not the latest.
fn check_server(info: &str, shard: bool) -> anyhow::Result<()> {
    let field = |name: &str| {
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    };
    ensure!(
        field("idgen_version").is_none(),
        "it is an idgen node, which shows only its own share of each counter; name its store instead"
    );
    ensure!(
        field("role") == Some("master"),
        "it is a replica or a sentinel, whose counters may be behind; name the primary"
    );
    ensure!(
        shard || field("cluster_enabled") != Some("1"),
        "it is part of a Redis Cluster, and has only some of the keys; import from each primary in turn, with --shard"
    );
    Ok(())
}

/// Those that have keys, and the first in any case.
fn databases(info: &str) -> BTreeSet<u32> {
    let number = |line: &str| {
        line.strip_prefix("db")?
            .split_once(":keys=")?
            .0
            .parse()
            .ok()
    };
    info.lines().filter_map(number).chain([0]).collect()
}

/// The cursor and the keys in a reply to `SCAN`.
fn page(reply: BytesFrame) -> Option<(Bytes, Vec<Bytes>)> {
    let Array(parts) = reply else { return None };
    let [BulkString(cursor), Array(keys)] = <[_; 2]>::try_from(parts).ok()? else {
        return None;
    };
    let key = |frame| {
        if let BulkString(key) = frame {
            Some(key)
        } else {
            None
        }
    };
    Some((cursor, keys.into_iter().map(key).collect::<Option<_>>()?))
}

/// A value that is not a counter is not shown: it may be anybody's secret.
fn counter(reply: &BytesFrame, database: u32) -> Result<u64, Invalid> {
    let why = match reply {
        BulkString(value) => {
            match str::from_utf8(value)
                .ok()
                .filter(|text| text.len() <= 20)
                .map(str::parse::<i64>)
            {
                Some(Ok(number)) if number >= 0 => return Ok(number as u64),
                Some(Ok(_)) => "it is negative".into(),
                _ => "it is not an integer".into(),
            }
        }
        Error(why) if !why.starts_with("WRONGTYPE") => format!("Redis answers {:?}", &**why),
        _ => "it is not a string".into(),
    };
    Err(Invalid(format!("in database {database} {why}")))
}
