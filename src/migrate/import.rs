//! Takes over the counters of another system, which may still be issuing.

use std::collections::BTreeMap;

use anyhow::ensure;
use async_trait::async_trait;

use super::lift::Lift;
use super::lifter::Lifter;
use super::{Plan, Summary};
use crate::model::{Invalid, Tag};
use crate::node::Deployment;
use crate::segment::Settings;
use crate::store::sql::foreign::{ForeignDatabase, Schema};

/// How many counters are sorted before they are written: at most 70 MiB of them. Redis lists its
/// keys in hash order, in which every commit would touch pages all over the store's indexes.
const SORTED_TAGS: usize = 350_000;

pub struct Reading {
    pub name: Vec<u8>,
    /// The last ID that the source has issued or reserved.
    pub last: Result<u64, Invalid>,
}

#[async_trait]
pub trait Source {
    /// Some more counters, or `None` after the last. A name may come more than once.
    async fn next(&mut self) -> anyhow::Result<Option<Vec<Reading>>>;
}

pub async fn run(
    source: &mut dyn Source,
    target: &Deployment,
    settings: &Settings,
    plan: &Plan,
) -> anyhow::Result<Summary> {
    let mut lifter = Lifter::start(target, settings, plan.mode).await?;
    let lifts = |highest: BTreeMap<Tag, u64>| {
        highest.into_iter().map(|(tag, last)| {
            (
                tag,
                Lift::Past {
                    last,
                    gap: plan.gap,
                    options: None,
                },
            )
        })
    };
    let mut highest = BTreeMap::new();
    while let Some(readings) = source.next().await? {
        for Reading { name, last } in readings {
            match last.and_then(|last| Ok((Tag::parse(&name)?, last))) {
                _ if plan.skips(&name) => lifter.summary.skipped += 1,
                Ok((tag, last)) => {
                    let known = highest.entry(tag).or_insert(last);
                    *known = last.max(*known);
                }
                Err(why) => lifter.summary.refuse(&name, why),
            }
        }
        lifter.show_progress(highest.len());
        if highest.len() >= SORTED_TAGS {
            lifter.lift(lifts(std::mem::take(&mut highest))).await?;
        }
    }
    lifter.lift(lifts(highest)).await?;
    // Success here would send callers to counters that start at 1.
    ensure!(
        lifter.summary.total() > 0,
        "found no counter in the source; check its URL, and for Redis --match"
    );
    lifter.finish().await
}

/// The table of Leaf, Tinyid or CosId.
pub struct TableSource {
    database: ForeignDatabase,
    schema: Schema,
    after: Option<String>,
}

impl TableSource {
    pub fn new(database: ForeignDatabase, schema: Schema) -> Self {
        Self {
            database,
            schema,
            after: None,
        }
    }
}

#[async_trait]
impl Source for TableSource {
    async fn next(&mut self) -> anyhow::Result<Option<Vec<Reading>>> {
        let mut readings = Vec::new();
        for row in self
            .database
            .page(self.schema, self.after.as_deref())
            .await?
        {
            let Some(name) = row.name else {
                let after = self.after.as_deref().unwrap_or_default();
                anyhow::bail!(
                    "the name of the source's row after {after:?} is not UTF-8 text; rename it"
                );
            };
            let last = row
                .last_reserved
                .ok_or_else(|| Invalid("its counter is not from 0 to 2^63 - 1".into()));
            readings.push(Reading {
                name: name.clone().into(),
                last,
            });
            self.after = Some(name);
        }
        Ok((!readings.is_empty()).then_some(readings))
    }
}
