//! Writes a store's counters as Redis commands that only ever raise a key.
//!
//! A final export also hands the plain tags over. The store records that before any is read, and
//! its nodes lease no more of them until an import from Redis has brought them back.

use std::io::Write;

use anyhow::{Context, bail, ensure};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tracing::warn;

use super::Mode;
use super::job::Job;
use super::pages::Pages;
use super::redis::encode;
use super::summary::log_refusal;
use crate::model::{Glob, Options, Site, Tag};
use crate::node::{Deployment, HASHES_USED};
use crate::store::Import;

/// Lua's numbers are doubles, exact only to 53 bits, so the digits are compared as text.
///
/// A tag may stand for a field of a hash. It is taken to wherever Redis has such a hash, and for
/// each hash that is named in the further arguments.
const RAISE: &str = "\
local key, new, is_named = KEYS[1], ARGV[1], {}
for at = 2, #ARGV do is_named[ARGV[at]] = true end
local function raise(old, ...)
  if old and not (old == '0' or type(old) == 'string' and old:find('^%-?[1-9]%d*$')) then
    return redis.error_reply('ERR the key ' .. key .. ' holds something other than a counter')
  end
  if not old or old:sub(1, 1) == '-' or #old < #new or #old == #new and old < new then
    redis.call(...)
  end
end
local failure = raise(redis.pcall('GET', key), 'SET', key, new)
for at in key:gmatch('():') do
  local hash, field = key:sub(1, at - 1), key:sub(at + 1)
  if is_named[hash] or redis.pcall('TYPE', hash).ok == 'hash' then
    failure = raise(redis.call('HGET', hash, field), 'HSET', hash, field, new) or failure
  end
end
return failure";

const CANNOT_WRITE: &str = "cannot write the commands";

/// Whether the store goes on issuing after an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// It does, within the gap.
    Later,
    /// It leases no more of the exported tags.
    Now,
}

/// What an export did.
pub struct Exported {
    pub written: u64,
    pub refused: u64,
    pub handover: Handover,
}

/// Without a gap, any further lease would repeat Redis's IDs, so such an export is always final.
/// It is refused under live nodes unless it was asked for as such.
pub async fn run(
    source: &Deployment,
    gap: u64,
    asked: Handover,
    hashes: &[Glob],
    mut out: impl Write,
) -> anyhow::Result<Exported> {
    let mut job = Job::start(source, Mode::Write).await?;
    let handover = if gap == 0 { Handover::Now } else { asked };
    if handover != asked && !job.meta().exported {
        ensure!(
            source.live_nodes().await?.is_empty(),
            "the store has live nodes, which would repeat Redis's IDs without a gap; stop them, \
             give a --gap, or pass --final to end their leases"
        );
    }
    if hashes.is_empty()
        && let Some(snapshot) = source.snapshot().await?
    {
        ensure!(
            snapshot.get::<bool>(HASHES_USED)?.is_none(),
            "clients have used hashes of counters, whose fields would start at 1 in Redis; name \
             those hashes with --hash PATTERN, or pass --hash '' if none is in use any more"
        );
    }
    let site = source.identity().await?.site;
    if site != Site::ONLY {
        warn!(
            "this is site {site}, and Redis will issue every site's IDs; stop and export the \
             others too"
        );
    }
    if handover == Handover::Now {
        job.edit_meta(|meta| meta.exported = true).await?;
        job.wait_for_commits_in_flight().await?;
    }

    let load = encode(&[b"SCRIPT", b"LOAD", RAISE.as_bytes()]);
    out.write_all(&load).context(CANNOT_WRITE)?;
    let mut exported = Exported {
        written: 0,
        refused: 0,
        handover,
    };
    let (script, mut pages) = (script_name(), Pages::of(&*source.store));
    let mut damaged = 0;
    let mut refuse_damaged = |tag: &Tag, why| {
        log_refusal(tag.as_bytes(), why);
        damaged += 1;
    };
    while let Some(mut page) = pages.next_readable(&mut refuse_damaged).await? {
        if handover == Handover::Now {
            pages.reread(&mut page).await?;
        }
        for (tag, row) in page.iter().filter(|(tag, _)| !tag.is_period()) {
            if !row.options.is_plain_counter() {
                let why = format!(
                    "it is {}, and Redis can only count",
                    row.options.kind_name()
                );
                log_refusal(tag.as_bytes(), why);
                exported.refused += 1;
                continue;
            }
            // At the last ID, Redis answers INCR with an error.
            let value = row
                .max_id
                .saturating_add(gap)
                .min(Options::MAX_ID)
                .to_string();
            let mut words = vec!["EVALSHA", &script, "1", tag.as_str(), &value];
            words.extend(hashes_of(tag, hashes));
            let command = encode(&words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>());
            out.write_all(&command).context(CANNOT_WRITE)?;
            exported.written += 1;
        }
    }
    exported.refused += damaged;
    out.flush().context(CANNOT_WRITE)?;
    job.verify()
        .await
        .context("the export is not whole; run it again")?;
    Ok(exported)
}

/// Lets the store issue its plain tags again, on the operator's word that Redis has issued none.
pub async fn abandon(source: &Deployment) -> anyhow::Result<()> {
    let mut job = Job::start(source, Mode::Write).await?;
    job.edit_meta(|meta| meta.exported = false).await
}

/// Ends a final export, once this import from Redis has taken every tag that was handed over.
pub(super) async fn come_back(job: &mut Job<'_>, import: &Import) -> anyhow::Result<()> {
    if !job.meta().exported {
        return Ok(());
    }
    let mut pages = Pages::of(&*job.deployment.store);
    while let Some(page) = pages.next().await? {
        for (tag, row) in page {
            if row.options.is_plain_counter() && !tag.is_period() && !import.takes(&tag) {
                bail!(
                    "the store's counters stay with Redis, since the import left out some that \
                     were exported, such as {:?}; import with a --match for each, or if Redis has \
                     issued none of those, run `idgen export --abandon`",
                    tag.as_str()
                );
            }
        }
    }
    job.edit_meta(|meta| meta.exported = false).await
}

/// The hashes that match a pattern, and that this tag could be a field of.
fn hashes_of<'a>(tag: &'a Tag, patterns: &[Glob]) -> impl Iterator<Item = &'a str> {
    let name = tag.as_str();
    let keys = name.match_indices(':').map(|(at, _)| &name[..at]);
    keys.filter(|key| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(key.as_bytes()))
    })
}

/// The name under which Redis keeps the script.
fn script_name() -> String {
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, RAISE.as_bytes());
    let digits = hash.as_ref().iter().map(|byte| format!("{byte:02x}"));
    digits.collect()
}
