//! The Prometheus recorder. Counters move where things happen; gauges are set here, at each scrape.
//! No label holds a tag's name, so the number of series is fixed.

use std::collections::BTreeMap;

use metrics::{Label, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};
use serde::Serialize;

use super::status::Status;
use crate::command::CAUSES;

const ISSUED: &str = "idgen_ids_issued_total";
const ERRORS: &str = "idgen_errors_total";
const WAITS: &str = "idgen_waits_total";
const REPAIRS: &str = "idgen_store_repairs_total";
const LEASES: &str = "idgen_lease_seconds";

const BUCKET_SECONDS: [f64; 12] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5];

pub struct Metrics(PrometheusHandle);

/// Since the node started, by kind and by cause.
#[derive(Clone, Default, Serialize)]
pub struct Totals {
    pub issued: BTreeMap<String, f64>,
    pub errors: BTreeMap<String, f64>,
}

impl Metrics {
    /// Once in a process, and before anything takes a handle to a metric.
    pub fn install() -> Result<Self, BuildError> {
        let handle = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS)?.install_recorder()?;
        describe_counter!(ISSUED, "IDs handed to clients.");
        describe_counter!(ERRORS, "Error replies sent to clients.");
        describe_counter!(WAITS, "Requests for a tag's IDs that had to wait for the store.");
        describe_counter!(REPAIRS, "Times that the store was found to have forgotten commits.");
        describe_histogram!(LEASES, "How long the store took to commit a batch of leases.");
        // A series that first appears at 1 shows no increase.
        CAUSES.iter().for_each(|cause| counter!(ERRORS, "cause" => *cause).absolute(0));
        [WAITS, REPAIRS].into_iter().for_each(|name| counter!(name).absolute(0));
        let _ = histogram!(LEASES);
        Ok(Self(handle))
    }

    /// Without this now and then, a histogram that nobody scrapes grows for ever.
    pub(super) fn upkeep(&self) {
        self.0.run_upkeep();
    }

    pub(super) fn render(&self, status: &Status) -> String {
        set_node_gauges(status);
        set_supply_gauges(status);
        self.0.render()
    }

    /// The recorder shows its counters only as text.
    pub(super) fn totals(&self) -> Totals {
        let text = self.0.render();
        let by_label = |name: &str| {
            let series = text.lines().filter_map(|line| {
                let (label, value) = line.strip_prefix(name)?.split_once('"')?.1.split_once("\"} ")?;
                Some((label.into(), value.parse().ok()?))
            });
            series.collect()
        };
        Totals { issued: by_label(ISSUED), errors: by_label(ERRORS) }
    }
}

fn set_node_gauges(status: &Status) {
    let Status { store, coordinator, clock, .. } = status;
    set("idgen_build_info", "1, with the version as a label.", Some(("version", status.version)), 1.0);
    for (name, help, holds) in [
        ("idgen_ready", "1 until the node is told to stop.", !status.draining),
        ("idgen_store_up", "0 if the last call to the store failed.", store.trouble.is_none()),
        (
            "idgen_coordinator_up",
            "0 if the last call to the coordinator failed.",
            coordinator.trouble.is_none(),
        ),
        ("idgen_clock_ok", "0 while the clock is unfit to make snowflakes.", clock.sound),
    ] {
        set(name, help, None, holds.into());
    }
    for (name, help, value) in [
        (
            "idgen_clock_offset_seconds",
            "How far the clock is ahead of its peers'.",
            clock.offset_ms as f64 / 1e3,
        ),
        ("idgen_uptime_seconds", "Time since the node started.", status.uptime_seconds as f64),
        ("idgen_connections", "Clients connected.", status.connections as f64),
        ("idgen_max_connections", "The most clients that may connect.", status.max_connections as f64),
        ("idgen_tags_in_memory", "Tags that the node holds.", status.tags_in_memory as f64),
        ("idgen_nodes", "Live nodes, this one included.", status.nodes.len() as f64),
    ] {
        set(name, help, None, value);
    }
}

fn set_supply_gauges(Status { runway_seconds, layouts, .. }: &Status) {
    for (kind, seconds) in [("segment", runway_seconds.segment), ("snowflake", runway_seconds.snowflake)] {
        let help = "How long until the first tag or layout runs dry, if the store or coordinator stops now.";
        set("idgen_runway_seconds", help, Some(("kind", kind)), seconds.unwrap_or(f64::INFINITY));
    }
    for layout in layouts.iter().filter(|layout| layout.issues) {
        let label = Some(("layout", layout.name.as_str()));
        set(
            "idgen_layout_remaining_seconds",
            "Time until the layout runs out.",
            label,
            layout.remaining_seconds,
        );
        let free = layout.free_workers.map_or(f64::NAN, |free| free as f64);
        set("idgen_free_workers", "Worker IDs that a node could claim now.", label, free);
    }
}

fn set(name: &'static str, help: &'static str, label: Option<(&'static str, &str)>, value: f64) {
    describe_gauge!(name, help);
    gauge!(name, Vec::from_iter(label.map(|(key, text)| Label::new(key, text.to_owned())))).set(value);
}
