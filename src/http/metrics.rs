//! The Prometheus recorder. The store's metrics move where things happen; the others are set at
//! each scrape. No label holds a tag's name, so the number of series is fixed.

use metrics::{counter, describe_counter, describe_histogram, histogram};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

use crate::issue::{Cause, IdKind, Stats};

const ISSUED: &str = "idgen_ids_issued_total";
const ERRORS: &str = "idgen_errors_total";
const WAITS: &str = "idgen_waits_total";
const REPAIRS: &str = "idgen_store_repairs_total";
const DROPPED_LOGS: &str = "idgen_log_lines_dropped_total";
const LEASES: &str = "idgen_lease_seconds";

const BUCKET_SECONDS: [f64; 12] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
];

/// The process's recorder of metrics.
pub struct Metrics(PrometheusHandle);

impl Metrics {
    /// Once in a process. What happens before this is not recorded.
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
        describe_counter!(
            DROPPED_LOGS,
            "Log lines that were dropped, because standard error was not read."
        );
        describe_histogram!(
            LEASES,
            "How long the store took to commit a batch of leases."
        );
        // A series that first appears at 1 shows no increase, so each starts at 0.
        for name in [WAITS, REPAIRS, DROPPED_LOGS] {
            counter!(name).absolute(0);
        }
        let _ = histogram!(LEASES);
        Ok(Self(handle))
    }

    /// Without this now and then, a histogram that nobody scrapes grows for ever.
    pub(super) fn upkeep(&self) {
        self.0.run_upkeep();
    }

    pub(super) fn render(&self, stats: &Stats) -> String {
        for kind in IdKind::ALL {
            counter!(ISSUED, "kind" => kind.label()).absolute(stats.issued(kind));
        }
        for cause in Cause::ALL {
            counter!(ERRORS, "cause" => cause.label()).absolute(stats.errors(cause));
        }
        self.0.render()
    }
}
