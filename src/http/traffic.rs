//! The last few minutes' rates, so that the page has a chart from the moment that it opens.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use crate::issue::{Cause, IdKind, Stats};

pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);

/// Five minutes.
const MAX_SAMPLES: usize = 150;

/// How many IDs and errors the node has answered, lately and in all.
#[derive(Clone, Serialize)]
pub struct Traffic {
    /// As of the last sample.
    totals: Totals,
    /// Oldest first.
    samples: VecDeque<Sample>,
    max_samples: usize,
}

/// The counts since the node started, by kind and by cause.
#[derive(Clone, Default, Serialize)]
struct Totals {
    issued: BTreeMap<&'static str, f64>,
    errors: BTreeMap<&'static str, f64>,
}

/// The rates of one interval, each per second.
#[derive(Clone, Serialize)]
struct Sample {
    ids: f64,
    errors: f64,
}

impl Traffic {
    pub fn new() -> Self {
        Self {
            totals: Totals::default(),
            samples: VecDeque::new(),
            max_samples: MAX_SAMPLES,
        }
    }

    /// Adds a sample of the time that has `elapsed` since the last one.
    pub fn sample(&mut self, stats: &Stats, elapsed: Duration) {
        let totals = Totals {
            issued: IdKind::ALL
                .map(|kind| (kind.label(), stats.issued(kind) as f64))
                .into(),
            errors: Cause::ALL
                .map(|cause| (cause.label(), stats.errors(cause) as f64))
                .into(),
        };
        let rate = |now: &BTreeMap<_, f64>, before: &BTreeMap<_, f64>| {
            (now.values().sum::<f64>() - before.values().sum::<f64>()) / elapsed.as_secs_f64()
        };
        if self.samples.len() == self.max_samples {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample {
            ids: rate(&totals.issued, &self.totals.issued),
            errors: rate(&totals.errors, &self.totals.errors),
        });
        self.totals = totals;
    }
}
