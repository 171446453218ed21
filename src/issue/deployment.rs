//! Describing the deployment: its nodes and its layouts.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Serialize;

use super::Issuer;
use crate::clock::{UnixMs, millis};
use crate::model::{Field, Layout, Revision, Token, WorkerId};
use crate::node::report::Peer;

/// A live node, as it last reported itself.
#[derive(Serialize)]
pub struct NodeInfo {
    pub id: Token,
    pub host: String,
    pub address: String,
    pub workers: BTreeMap<String, WorkerId>,
    /// How far its clock is ahead of this node's, unless the age of its report is unknown.
    pub clock_offset_ms: Option<i64>,
    /// How long ago it wrote its report, if that is known.
    pub report_age_seconds: Option<u64>,
    /// Whether it trusts its own clock to make snowflakes.
    #[serde(rename = "serving")]
    pub clock_ok: bool,
    /// Whether its `auto_create` or `[[tags]]` rules differ from this node's.
    pub has_other_rules: bool,
    /// The last change to a tag that it follows.
    #[serde(skip)]
    pub revision: Revision,
}

/// A layout of snowflakes, and what this node holds of it.
#[derive(Serialize)]
pub struct LayoutInfo {
    pub name: String,
    pub default: bool,
    /// A layout that does not issue IDs is only decoded.
    pub issues: bool,
    pub fields: Vec<Field>,
    pub tick_ms: i64,
    pub ids_per_tick: u64,
    /// The largest power of two for which `id % n` is even.
    pub even_shards: u64,
    pub epoch: UnixMs,
    pub runs_out: UnixMs,
    pub remaining_seconds: f64,
    /// The worker IDs that nodes may claim.
    #[serde(skip)]
    pub workers: Option<RangeInclusive<u64>>,
    pub worker: Option<WorkerId>,
    pub free_workers: Option<u64>,
    /// How long this node can issue it without the coordinator.
    pub runway_seconds: Option<f64>,
}

impl Issuer {
    /// This node, and then its peers as of the last heartbeat.
    pub fn nodes(&self) -> Vec<NodeInfo> {
        describe_nodes(self.node().nodes())
    }

    /// This node, and then its peers as the coordinator has them now, if it answers.
    pub async fn fresh_nodes(&self) -> Vec<NodeInfo> {
        describe_nodes(self.node().fresh_nodes().await)
    }

    pub fn layouts(&self) -> Vec<LayoutInfo> {
        let layouts = self.node().snowflakes.catalog().layouts().iter();
        layouts.map(|layout| self.describe_layout(layout)).collect()
    }

    fn describe_layout(&self, layout: &Layout) -> LayoutInfo {
        let node = self.node();
        let generator = node.snowflakes.generator(layout).ok();
        LayoutInfo {
            name: layout.name().into(),
            default: node.snowflakes.catalog().is_default(layout),
            issues: generator.is_some(),
            fields: layout.fields().into(),
            tick_ms: millis(layout.tick()),
            ids_per_tick: layout.ids_per_tick(),
            even_shards: layout.even_shards(),
            epoch: layout.epoch(),
            runs_out: layout.runs_out(),
            remaining_seconds: layout.runs_out().since(node.clock.wall()).as_secs_f64(),
            workers: layout.workers(),
            worker: generator.and_then(|generator| generator.worker()),
            free_workers: generator.and_then(|generator| generator.free_workers()),
            runway_seconds: generator.and_then(|generator| generator.runway_seconds()),
        }
    }
}

/// The first of `nodes` is this one.
fn describe_nodes(nodes: Vec<Peer>) -> Vec<NodeInfo> {
    let own_clock = nodes[0].clock;
    let own_rules = nodes[0].report.tag_rules.clone().unwrap_or_default();
    let describe = |Peer { report, clock }| NodeInfo {
        report_age_seconds: clock
            .map(|listed| (listed.wall.since(report.clock) + listed.monotonic.elapsed()).as_secs()),
        has_other_rules: report.has_other_rules_than(&own_rules),
        id: report.node,
        host: report.host,
        address: report.address,
        workers: report.workers,
        clock_offset_ms: clock.zip(own_clock).map(|(clock, own)| clock.ahead_of(own)),
        clock_ok: report.clock_ok,
        revision: report.progress.revision,
    };
    nodes.into_iter().map(describe).collect()
}
