//! The Prometheus recorder. Counters move where things happen; gauges are set at each scrape.
//! No label holds a tag's name, so the number of series is fixed.

use std::collections::BTreeMap;

use metrics::{counter, describe_counter, describe_histogram, histogram};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};
use serde::Serialize;

use crate::redis::CAUSES;

const ISSUED: &str = "idgen_ids_issued_total";
const ERRORS: &str = "idgen_errors_total";
const WAITS: &str = "idgen_waits_total";
const REPAIRS: &str = "idgen_store_repairs_total";
const LEASES: &str = "idgen_lease_seconds";

const BUCKET_SECONDS: [f64; 12] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
];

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
        let handle = PrometheusBuilder::new()
            .set_buckets(&BUCKET_SECONDS)?
            .install_recorder()?;
        describe_counter!(ISSUED, "IDs handed to clients.");
        describe_counter!(ERRORS, "Error replies sent to clients.");
        describe_counter!(
            WAITS,
            "Requests for a tag's IDs that had to wait for the store."
        );
        describe_counter!(
            REPAIRS,
            "Times that the store was found to have forgotten commits."
        );
        describe_histogram!(
            LEASES,
            "How long the store took to commit a batch of leases."
        );
        // A series that first appears at 1 shows no increase.
        CAUSES
            .iter()
            .for_each(|cause| counter!(ERRORS, "cause" => *cause).absolute(0));
        [WAITS, REPAIRS]
            .into_iter()
            .for_each(|name| counter!(name).absolute(0));
        let _ = histogram!(LEASES);
        Ok(Self(handle))
    }

    /// Without this now and then, a histogram that nobody scrapes grows for ever.
    pub(super) fn upkeep(&self) {
        self.0.run_upkeep();
    }

    pub(super) fn render(&self) -> String {
        self.0.render()
    }

    /// The recorder shows its counters only as text.
    pub(super) fn totals(&self) -> Totals {
        let text = self.0.render();
        let by_label = |name: &str| {
            let series = text.lines().filter_map(|line| {
                let (label, value) = line
                    .strip_prefix(name)?
                    .split_once('"')?
                    .1
                    .split_once("\"} ")?;
                Some((label.into(), value.parse().ok()?))
            });
            series.collect()
        };
        Totals {
            issued: by_label(ISSUED),
            errors: by_label(ERRORS),
        }
    }
}
