//! The node at one moment, from memory alone, for the page and for the gauges.
//!
//! IDs are strings here, since JavaScript rounds large numbers.

use serde::Serialize;

use super::AppState;
use super::traffic::Traffic;
use crate::clock::UnixMs;
use crate::issue::{Issuer, LayoutInfo, NodeInfo, TagInfo};
use crate::model::Tag;
use crate::segment::{TagStatus, WINDOW_SECONDS};
use crate::store::Health;

/// The answer of `/status`.
#[derive(Serialize)]
pub struct Status {
    pub version: &'static str,
    pub uptime_seconds: u64,
    pub draining: bool,
    pub store: Dependency,
    pub coordinator: Dependency,
    /// Why the store is in doubt, with the remedy, if it is.
    pub doubt: Option<String>,
    pub clock: ClockView,
    pub runway_seconds: Runways,
    /// How long a busy tag's buffer is meant to last.
    full_runway_seconds: u32,
    pub connections: usize,
    pub max_connections: usize,
    pub tags_in_memory: usize,
    traffic: Traffic,
    busiest: Vec<TagView>,
    /// This node is the first.
    pub nodes: Vec<NodeInfo>,
    pub layouts: Vec<LayoutInfo>,
}

/// The store or the coordinator, and why it is failing, if it is.
#[derive(Serialize)]
pub struct Dependency {
    kind: String,
    pub trouble: Option<String>,
}

/// This node's clock, and how it compares with its peers'.
#[derive(Serialize)]
pub struct ClockView {
    unix_ms: UnixMs,
    #[serde(rename = "sound")]
    pub ok: bool,
    pub offset_ms: i64,
}

/// The shortest runway of each kind of ID; `None` where nothing is being used up.
#[derive(Serialize)]
pub struct Runways {
    pub segment: Option<f64>,
    pub snowflake: Option<f64>,
}

/// One row of the page's table of tags.
#[derive(Serialize)]
pub struct TagView {
    tag: String,
    form: &'static str,
    strict: bool,
    /// As text, which leaves out a scrambled tag's key.
    options: String,
    /// `None` unless the store was asked.
    max_id: Option<String>,
    /// `None` if the tag is not in this node's memory.
    here: Option<TagStatus>,
}

impl Status {
    pub(super) async fn of(app: &AppState, issuer: &Issuer) -> Self {
        let tag_stats = app.tag_stats.recent().await;
        let config = &app.config;
        let node = issuer.node();
        let layouts = issuer.layouts();
        let layout_runways = layouts.iter().filter_map(|layout| layout.runway_seconds);
        // The ranking may be some seconds old, but the figures are the present ones.
        let busiest = tag_stats.busiest.iter();
        let busiest = busiest.filter_map(|busy| issuer.tag_info_in_memory(Tag::stored(&busy.tag)));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            uptime_seconds: issuer.stats().uptime().as_secs(),
            draining: config.draining.is_cancelled(),
            store: Dependency::new(&config.store, node.segments.health()),
            coordinator: Dependency::new(&config.coordinator, node.snowflakes.health()),
            doubt: node.doubt().map(|doubt| doubt.to_string()),
            clock: ClockView {
                unix_ms: node.clock.wall(),
                ok: node.snowflakes.clock_ok(),
                offset_ms: node.snowflakes.clock_offset_ms(),
            },
            runway_seconds: Runways {
                segment: tag_stats.shortest_runway_seconds,
                snowflake: layout_runways.reduce(f64::min),
            },
            full_runway_seconds: WINDOW_SECONDS,
            connections: config.connections.open(),
            max_connections: config.connections.max(),
            tags_in_memory: node.segments.tags_in_memory(),
            traffic: app.traffic.lock().clone(),
            busiest: busiest.map(TagView::from).collect(),
            nodes: issuer.nodes(),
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

impl From<TagInfo> for TagView {
    fn from(info: TagInfo) -> Self {
        Self {
            tag: info.tag.to_string(),
            form: info.options.form.name(),
            strict: info.options.strict,
            options: info.options.to_string(),
            max_id: info.max_id.map(|max_id| max_id.to_string()),
            here: info.here,
        }
    }
}
