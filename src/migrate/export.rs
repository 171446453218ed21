//! Writes a store's counters as Redis commands that only ever raise a key.

use std::io::Write;

use anyhow::Context;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tracing::warn;

use super::pages::Pages;
use super::redis::encode;
use super::summary::name_refusal;
use crate::model::{Options, Site, TagKind};
use crate::node::Deployment;

/// Lua's numbers are doubles, exact only to 53 bits, so the digits are compared as text.
const RAISE: &str = "\
local key, new = KEYS[1], ARGV[1]
local old = redis.pcall('GET', key)
if old and not (old == '0' or type(old) == 'string' and old:find('^%-?[1-9]%d*$')) then
  return redis.error_reply('ERR the key ' .. key .. ' holds something other than a counter')
end
if not old or old:sub(1, 1) == '-' or #old < #new or #old == #new and old < new then
  redis.call('SET', key, new)
end";

const CANNOT_WRITE: &str = "cannot write the commands";

#[derive(Default)]
pub struct Exported {
    pub written: u64,
    pub refused: u64,
}

pub async fn run(source: &Deployment, gap: u64, mut out: impl Write) -> anyhow::Result<Exported> {
    source.read_meta().await?;
    let site = source.identity().await?.site;
    if site != Site::ONLY {
        warn!(
            "this is site {site}, and Redis will issue every site's IDs; stop and export the others too"
        );
    }
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, RAISE.as_bytes());
    let script: String = hash
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    out.write_all(&encode(&[b"SCRIPT", b"LOAD", RAISE.as_bytes()]))
        .context(CANNOT_WRITE)?;

    let (mut pages, mut exported) = (Pages::of(&*source.store), Exported::default());
    while let Some(page) = pages.next().await? {
        for (tag, row) in page.iter().filter(|(tag, _)| !tag.is_period()) {
            if row.options.form != TagKind::Plain {
                let form = row.options.form.name();
                name_refusal(
                    tag.as_bytes(),
                    format_args!("it is {form}, and Redis can only count"),
                );
                exported.refused += 1;
                continue;
            }
            // At the last ID, Redis answers INCR with an error.
            let value = row
                .max_id
                .saturating_add(gap)
                .min(Options::MAX_ID)
                .to_string();
            let command = encode(&[
                b"EVALSHA",
                script.as_bytes(),
                b"1",
                tag.as_bytes(),
                value.as_bytes(),
            ]);
            out.write_all(&command).context(CANNOT_WRITE)?;
            exported.written += 1;
        }
    }
    out.flush().context(CANNOT_WRITE)?;
    Ok(exported)
}
