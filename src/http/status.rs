//! The node at one moment, from memory alone, for the page and for the gauges.
//!
//! IDs are strings here, since JavaScript rounds large numbers.

use serde::Serialize;

use super::AppState;
use super::traffic::Traffic;
use crate::clock::UnixMs;
use crate::issue::{Cause, Issuer, LayoutInfo, NodeInfo, TagInfo};
use crate::model::Tag;
use crate::segment::TagStatus;
use crate::store::StoreError;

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
    pub connections: usize,
    pub max_connections: usize,
    /// How long ago a client was last refused for want of a place.
    connection_refused_seconds_ago: Option<u64>,
    failures: Vec<FailureView>,
    /// `None` for a user who sees only some tags.
    pub tags_in_memory: Option<usize>,
    pub highest_share_used: f64,
    traffic: Traffic,
    busiest: Vec<TagView>,
    /// The tags that are nearest to their end, nearest first.
    fullest: Vec<TagView>,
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

/// The latest error of one cause, among those that are not their callers' fault.
#[derive(Serialize)]
struct FailureView {
    cause: &'static str,
    seconds_ago: u64,
    /// It may name any tag, so it is `None` for a user who sees only some.
    message: Option<String>,
}

/// One row of the page's table of tags.
#[derive(Serialize)]
pub struct TagView {
    tag: String,
    form: &'static str,
    strict: bool,
    gapless: bool,
    /// As text, which leaves out a scrambled tag's key.
    options: String,
    /// `None` unless the store was asked.
    max_id: Option<String>,
    used_percent: u64,
    ids_left: String,
    /// `None` if the tag is not in this node's memory.
    here: Option<TagStatus>,
}

impl Status {
    pub(super) async fn of(app: &AppState, issuer: &Issuer) -> Self {
        let tag_stats = app.tag_stats.recent(issuer).await;
        let config = &app.config;
        let condition = issuer.condition();
        let layouts = issuer.layouts();
        let layout_runways = layouts.iter().filter_map(|layout| layout.runway_seconds);
        // The ranking may be some seconds old, but the figures are the present ones.
        let views = |tags: Vec<Tag>| {
            let tags = tags.into_iter();
            let in_memory = tags.filter_map(|tag| issuer.tag_info_in_memory(tag));
            in_memory.map(TagView::from).collect()
        };
        let refusal = config.connections.latest_refusal();
        Self {
            version: env!("CARGO_PKG_VERSION"),
            uptime_seconds: issuer.stats().uptime().as_secs(),
            draining: config.draining.is_cancelled(),
            store: Dependency::new(&config.store, condition.store_trouble),
            coordinator: Dependency::new(&config.coordinator, condition.coordinator_trouble),
            doubt: condition.doubt.map(|doubt| doubt.to_string()),
            clock: ClockView {
                unix_ms: issuer.now(),
                ok: condition.clock_ok,
                offset_ms: condition.clock_offset_ms,
            },
            runway_seconds: Runways {
                segment: tag_stats.shortest_runway_seconds,
                snowflake: layout_runways.reduce(f64::min),
            },
            connections: config.connections.open(),
            max_connections: config.connections.max(),
            connection_refused_seconds_ago: refusal.map(|time| time.elapsed().as_secs()),
            failures: failures(issuer),
            tags_in_memory: issuer.tags_in_memory(),
            highest_share_used: tag_stats.highest_share_used,
            traffic: app.traffic.lock().clone(),
            busiest: views(tag_stats.busiest),
            fullest: views(tag_stats.fullest),
            nodes: issuer.nodes(),
            layouts,
        }
    }
}

fn failures(issuer: &Issuer) -> Vec<FailureView> {
    let view = |cause: Cause| {
        let failure = issuer.stats().latest_failure(cause)?;
        Some(FailureView {
            cause: cause.label(),
            seconds_ago: failure.time.elapsed().as_secs(),
            message: issuer.user().has_every_tag().then_some(failure.message),
        })
    };
    Cause::ALL.into_iter().filter_map(view).collect()
}

impl Dependency {
    fn new(kind: &str, trouble: Option<StoreError>) -> Self {
        Self {
            kind: kind.into(),
            trouble: trouble.map(|cause| cause.to_string()),
        }
    }
}

impl From<TagInfo> for TagView {
    fn from(info: TagInfo) -> Self {
        Self {
            tag: info.tag.to_string(),
            form: info.options.form.name(),
            strict: info.options.strict,
            gapless: info.options.gapless,
            options: info.options.to_string(),
            max_id: info.max_id.map(|max_id| max_id.to_string()),
            used_percent: info.range.percent(),
            ids_left: info.range.left().to_string(),
            here: info.here,
        }
    }
}
