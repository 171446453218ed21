//! Copies the keys of gapless tags from one store to another.
//!
//! A counter's keys come before its row. So an import that is abandoned leaves no counter whose
//! keys would seem new.

use anyhow::{Context, ensure};

use crate::clock::Monotonic;
use crate::migrate::Mode;
use crate::migrate::raiser::BatchRaiser;
use crate::model::{Invalid, Key, KeyRow, Tag};
use crate::store::{Store, StoreError, TxState};

/// Keys in one read and one commit.
const BATCH_KEYS: usize = 4096;

/// The keys of one counter: a plain tag, or one period of a formatted one.
pub struct Series<'a> {
    pub tag: &'a Tag,
    pub period: &'a str,
}

impl Series<'_> {
    /// Copies the keys, if the job writes. Returns the reason if the target cannot take them.
    pub async fn copy(
        &self,
        source: &dyn Store,
        raiser: &mut BatchRaiser<'_>,
    ) -> anyhow::Result<Option<Invalid>> {
        let theirs = source.keys(self.tag, self.period, 0, 1).await?;
        let target = &raiser.job.deployment.store;
        let ours = match target.keys(self.tag, self.period, 0, 1).await {
            Err(StoreError::Rejected(why)) => return Ok(Some(Invalid(why))),
            ours => ours?,
        };
        if !theirs.is_empty() && !ours.is_empty() && ours != theirs {
            return Ok(Some(Invalid(self.clash())));
        }
        if raiser.job.mode == Mode::Write {
            let mut after = 0;
            loop {
                let page = source
                    .keys(self.tag, self.period, after, BATCH_KEYS)
                    .await?;
                let Some((_, last)) = page.last() else { break };
                after = last.number;
                self.write(page, raiser).await?;
            }
        }
        Ok(None)
    }

    async fn write(
        &self,
        mut page: Vec<(Key, KeyRow)>,
        raiser: &mut BatchRaiser<'_>,
    ) -> anyhow::Result<()> {
        page.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let with_tag = |(key, row)| ((self.tag.clone(), key), Some(row));
        let (keys, rows): (Vec<_>, Vec<_>) = page.into_iter().map(with_tag).unzip();
        let insert = |tx: &mut TxState| {
            for (slot, row) in tx.keys.iter_mut().zip(&rows) {
                if slot.is_none() {
                    slot.clone_from(row);
                }
            }
        };
        let began = Monotonic::now();
        let committed = raiser.job.commit_keys(&keys, insert).await;
        let tx = committed.context("the store failed midway; run this again")?;
        ensure!(tx.keys == rows, self.clash());
        raiser.yield_to_nodes(began).await;
        Ok(())
    }

    fn clash(&self) -> String {
        format!(
            "the gapless tag {:?} has numbered other keys here; import into a store without it, \
             or leave it behind with --skip",
            self.tag.as_str()
        )
    }
}
