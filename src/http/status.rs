//! The node at one moment, from memory alone, for the page and for the gauges.
//!
//! IDs are strings here, since JavaScript rounds large numbers.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Monitor;
use super::traffic::History;
use crate::clock::{UnixMs, millis};
use crate::model::{Field, Layout, Options, Tag, Token, WorkerId};
use crate::node::Node;
use crate::node::report::Peer;
use crate::segment::{Segments, TagStatus};
use crate::store::Health;

#[derive(Serialize)]
pub struct Status {
    pub version: &'static str,
    pub uptime_seconds: u64,
    pub draining: bool,
    pub store: Dependency,
    pub coordinator: Dependency,
    pub clock: ClockView,
    pub runway_seconds: Runways,
    pub connections: usize,
    pub max_connections: usize,
    pub tags_in_memory: usize,
    pub traffic: History,
    pub busiest: Vec<TagView>,
    /// This node is the first.
    pub nodes: Vec<NodeView>,
    pub layouts: Vec<LayoutView>,
}

#[derive(Serialize)]
pub struct Dependency {
    kind: String,
    pub trouble: Option<String>,
}

#[derive(Serialize)]
pub struct ClockView {
    unix_ms: UnixMs,
    pub sound: bool,
    pub offset_ms: i64,
}

/// The shortest of each kind; `None` where nothing is being used up.
#[derive(Serialize)]
pub struct Runways {
    pub segment: Option<f64>,
    pub snowflake: Option<f64>,
}

#[derive(Serialize)]
pub struct TagView {
    tag: String,
    form: &'static str,
    strict: bool,
    options: String,
    /// Set where the store was asked.
    pub max_id: Option<String>,
    /// `None` if the tag is not in this node's memory.
    here: Option<TagStatus>,
}

#[derive(Serialize)]
pub struct NodeView {
    id: Token,
    host: String,
    address: String,
    workers: BTreeMap<String, WorkerId>,
    /// From this node's clock.
    clock_offset_ms: i64,
    serving: bool,
}

#[derive(Serialize)]
pub struct LayoutView {
    pub name: String,
    default: bool,
    /// Otherwise it is only decoded.
    pub issues: bool,
    fields: Vec<Field>,
    tick_ms: i64,
    ids_per_tick: u64,
    epoch: UnixMs,
    runs_out: UnixMs,
    pub remaining_seconds: f64,
    worker: Option<WorkerId>,
    pub free_workers: Option<u64>,
    runway_seconds: Option<f64>,
}

impl Status {
    pub(super) async fn of(monitor: &Monitor) -> Self {
        let survey = monitor.surveyor.recent().await;
        let Monitor { parts, traffic, .. } = monitor;
        let (service, node) = (&parts.service, &*parts.service.node);
        let Node {
            segments,
            snowflakes,
            ..
        } = node;
        let layouts: Vec<_> = snowflakes
            .catalog()
            .layouts()
            .iter()
            .map(|layout| LayoutView::new(node, layout))
            .collect();
        // The ranking may be some seconds old, but the figures are the present ones.
        let busiest = survey.busiest.iter().filter_map(|busy| {
            let tag = Tag::stored(&busy.tag);
            Some(TagView::new(
                segments,
                &tag,
                &segments.row_in_memory(&tag)?.options,
            ))
        });
        Self {
            version: env!("CARGO_PKG_VERSION"),
            uptime_seconds: service.started.elapsed().as_secs(),
            draining: parts.draining.is_cancelled(),
            store: Dependency::new(&parts.store, segments.health()),
            coordinator: Dependency::new(&parts.coordinator, snowflakes.health()),
            clock: ClockView {
                unix_ms: node.clock.wall(),
                sound: snowflakes.clock_ok(),
                offset_ms: snowflakes.clock_offset_ms(),
            },
            runway_seconds: Runways {
                segment: survey.shortest_runway_seconds,
                snowflake: layouts
                    .iter()
                    .filter_map(|layout| layout.runway_seconds)
                    .reduce(f64::min),
            },
            connections: service.clients.count(),
            max_connections: parts.max_connections,
            tags_in_memory: segments.tags_in_memory(),
            traffic: traffic.history(),
            busiest: busiest.collect(),
            nodes: NodeView::all(node),
            layouts,
        }
    }
}

impl Dependency {
    fn new(kind: &str, health: &Health) -> Self {
        Self {
            kind: kind.into(),
            trouble: health.last_error().map(|cause| cause.to_string()),
        }
    }
}

impl TagView {
    /// The options go as text, which leaves out a scrambled tag's key.
    pub fn new(segments: &Segments, tag: &Tag, options: &Options) -> Self {
        Self {
            tag: tag.to_string(),
            form: options.form.name(),
            strict: options.strict,
            options: options.to_string(),
            max_id: None,
            here: segments.status(tag),
        }
    }
}

impl NodeView {
    fn all(node: &Node) -> Vec<Self> {
        let nodes = node.nodes();
        let own_clock = nodes[0].clock;
        let view = |Peer { report, clock }| Self {
            id: report.node,
            host: report.host,
            address: report.address,
            workers: report.workers,
            clock_offset_ms: clock.ahead_of(own_clock),
            serving: report.clock_ok,
        };
        nodes.into_iter().map(view).collect()
    }
}

impl LayoutView {
    fn new(node: &Node, layout: &Layout) -> Self {
        let generator = node.snowflakes.generator(layout).ok();
        Self {
            name: layout.name().into(),
            default: layout.name() == node.snowflakes.catalog().default_layout().name(),
            issues: generator.is_some(),
            fields: layout.fields().into(),
            tick_ms: millis(layout.tick()),
            ids_per_tick: layout.ids_per_tick(),
            epoch: layout.epoch(),
            runs_out: layout.runs_out(),
            remaining_seconds: layout.runs_out().since(node.clock.wall()).as_secs_f64(),
            worker: generator.and_then(|generator| generator.worker()),
            free_workers: generator.and_then(|generator| generator.free_workers()),
            runway_seconds: generator.and_then(|generator| generator.runway_seconds()),
        }
    }
}
