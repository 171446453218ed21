//! Reads the counters of a live Redis, in all of its databases. Nothing here writes.

mod connection;
mod hashes;
mod url;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use redis_protocol::resp2::types::BytesFrame::{self, Array, BulkString, Error, Integer};
use tracing::warn;

use self::connection::Connection;
pub(super) use self::connection::encode;
use self::hashes::OpenHash;
pub use self::url::RedisUrl;
use super::import::{Reading, Source};
use super::summary::Warning;
use crate::model::{Glob, Invalid};

const KEYS_PER_SCAN: &[u8] = b"1000";
const FIRST_CURSOR: Bytes = Bytes::from_static(b"0");

/// The offset of the last byte read of a value: one past the longest integer. A value may be huge.
const LAST_BYTE: &[u8] = b"20";

/// Whether one primary of a Redis Cluster, which has only some of the keys, will do as a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shards {
    Refuse,
    Accept,
}

/// A Redis, as the source of an import.
pub struct RedisSource {
    url: RedisUrl,
    connection: Connection,
    /// The databases by number, each with how many of its keys expire.
    databases: BTreeMap<u32, u64>,
    /// Each database with each pattern; the last is being scanned.
    scans: Vec<(u32, String)>,
    /// The patterns of the tags to take.
    patterns: Vec<Glob>,
    /// They are in the selected database, and are read to their ends before the scan goes on.
    open_hashes: Vec<OpenHash>,
    selected: u32,
    cursor: Bytes,
    expiring: Warning,
    in_two_databases: Warning,
}

impl RedisSource {
    pub async fn open(url: RedisUrl, shards: Shards) -> anyhow::Result<Self> {
        let survey = async {
            let mut connection = Connection::open(&url).await?;
            let BulkString(info) = connection.call(&[b"INFO"]).await? else {
                bail!("its INFO is not text")
            };
            let info = String::from_utf8_lossy(&info);
            check_server(&info, shards)?;
            Ok((connection, databases(&info)))
        };
        let (connection, databases) = survey
            .await
            .with_context(|| format!("cannot import from {url}"))?;
        Ok(Self {
            url,
            connection,
            databases,
            scans: Vec::new(),
            patterns: Vec::new(),
            open_hashes: Vec::new(),
            selected: 0,
            cursor: FIRST_CURSOR,
            expiring: Warning::default(),
            in_two_databases: Warning::default(),
        })
    }

    async fn scan(&mut self) -> anyhow::Result<Option<Vec<Reading>>> {
        if let Some(hash) = self.open_hashes.pop() {
            return Ok(Some(self.continue_hash(hash).await?));
        }
        let Some((database, pattern)) = self.scans.last().cloned() else {
            return Ok(None);
        };
        self.select(database).await?;
        let command = [
            b"SCAN",
            &self.cursor[..],
            b"MATCH",
            pattern.as_bytes(),
            b"COUNT",
            KEYS_PER_SCAN,
        ];
        let reply = self.connection.call(&command).await?;
        let (cursor, keys) = page(reply).context("it garbled a SCAN")?;
        self.cursor = cursor;
        if self.cursor == FIRST_CURSOR {
            self.scans.pop();
        }

        let values = self
            .for_each(&keys, b"GETRANGE", &[b"0", LAST_BYTE])
            .await?;
        let (mut readings, mut counters) = (Vec::new(), Vec::new());
        let mut not_strings = Vec::new();
        for (key, value) in keys.into_iter().zip(values) {
            if matches!(&value, Error(why) if why.starts_with("WRONGTYPE")) {
                not_strings.push(key);
                continue;
            }
            if !self.takes(&key) {
                continue;
            }
            let has_expired = value == BulkString(Bytes::new())
                && self.connection.call(&[b"EXISTS", &key]).await? == Integer(0);
            if has_expired {
                continue;
            }
            let (name, last) = (key.to_vec(), counter(&value, database));
            if last.is_ok() {
                counters.push(key);
            }
            readings.push(Reading { name, last });
        }
        readings.extend(self.begin_hashes(not_strings).await?);
        self.warn_of_expiry(&counters, database).await?;
        self.warn_of_other_databases(&counters, database).await?;
        Ok(Some(readings))
    }

    /// An application may count on a key's expiry to restart its numbering.
    async fn warn_of_expiry(&mut self, keys: &[Bytes], database: u32) -> anyhow::Result<()> {
        if self.databases[&database] == 0 || self.expiring.is_spent() {
            return Ok(());
        }
        for (key, reply) in keys.iter().zip(self.for_each(keys, b"PTTL", &[]).await?) {
            match reply {
                Integer(0..) => self
                    .expiring
                    .give(key, "expires in Redis, but a tag never restarts"),
                Error(_) => {
                    warn!("some keys expire, but a tag never restarts; allow PTTL to see which");
                    self.databases
                        .values_mut()
                        .for_each(|expiring| *expiring = 0);
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Two applications may have used one name, and would now share a counter.
    async fn warn_of_other_databases(
        &mut self,
        keys: &[Bytes],
        database: u32,
    ) -> anyhow::Result<()> {
        let earlier: Vec<_> = self
            .databases
            .range(..database)
            .map(|(number, _)| *number)
            .collect();
        for other in earlier {
            if keys.is_empty() || self.in_two_databases.is_spent() {
                break;
            }
            self.select(other).await?;
            for (key, reply) in keys.iter().zip(self.for_each(keys, b"EXISTS", &[]).await?) {
                if reply == Integer(1) {
                    let what = format_args!(
                        "is in databases {other} and {database}, and becomes one tag, above both"
                    );
                    self.in_two_databases.give(key, what);
                }
            }
        }
        Ok(())
    }

    async fn select(&mut self, database: u32) -> anyhow::Result<()> {
        if database != self.selected {
            let number = database.to_string();
            self.connection
                .call(&[b"SELECT", number.as_bytes()])
                .await?;
            self.selected = database;
        }
        Ok(())
    }

    /// Runs one command on each key, in a pipeline.
    async fn for_each(
        &mut self,
        keys: &[Bytes],
        command: &[u8],
        arguments: &[&[u8]],
    ) -> anyhow::Result<Vec<BytesFrame>> {
        let request = |key: &Bytes| encode(&[&[command, key], arguments].concat());
        let requests: Vec<_> = keys.iter().map(request).collect();
        self.connection.pipeline(&requests).await
    }
}

#[async_trait]
impl Source for RedisSource {
    fn name(&self) -> String {
        self.url.to_string()
    }

    fn begin(&mut self, patterns: &[String]) {
        self.cursor = FIRST_CURSOR;
        self.scans.clear();
        self.open_hashes.clear();
        self.patterns = patterns.iter().cloned().map(Glob::from).collect();
        let mut key_patterns = BTreeSet::new();
        for pattern in patterns {
            // The key of a hash is what comes before a colon in the names of its fields' tags.
            key_patterns.extend(Glob::names_and_stems(pattern));
        }
        for &database in self.databases.keys().rev() {
            let scans = key_patterns
                .iter()
                .map(|pattern| (database, pattern.to_string()));
            self.scans.extend(scans);
        }
    }

    async fn next(&mut self) -> anyhow::Result<Option<Vec<Reading>>> {
        self.scan()
            .await
            .with_context(|| format!("the import from {} stopped short; run it again", self.url))
    }

    fn is_redis(&self) -> bool {
        true
    }
}

/// Refuses a server whose keys are not all there is, or not the latest.
fn check_server(info: &str, shards: Shards) -> anyhow::Result<()> {
    let field = |name: &str| {
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    };
    ensure!(
        field("idgen_version").is_none(),
        "it is an idgen node, which shows only its own share of each counter; name its store \
         instead"
    );
    ensure!(
        field("role") == Some("master"),
        "it is a replica or a sentinel, whose counters may be behind; name the primary"
    );
    ensure!(
        shards == Shards::Accept || field("cluster_enabled") != Some("1"),
        "it is part of a Redis Cluster, and has only some of the keys; import from each primary \
         in turn, with --shard"
    );
    Ok(())
}

/// The databases that have keys, and the first in any case, each with how many of its keys expire.
fn databases(info: &str) -> BTreeMap<u32, u64> {
    let database = |line: &str| {
        let (number, counts) = line.strip_prefix("db")?.split_once(":keys=")?;
        let expiring = counts
            .split(',')
            .find_map(|count| count.strip_prefix("expires=")?.parse().ok());
        Some((number.parse().ok()?, expiring.unwrap_or(0)))
    };
    let listed = info.lines().filter_map(database);
    [(0, 0)].into_iter().chain(listed).collect()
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
        _ => "it is neither a string nor a hash".into(),
    };
    Err(Invalid(format!("in database {database} {why}")))
}
