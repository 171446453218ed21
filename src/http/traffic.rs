//! The last few minutes' rates, so that the page has a chart from the moment that it opens.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::sleep;

use super::metrics::{Metrics, Totals};
use crate::clock::Monotonic;

const INTERVAL: Duration = Duration::from_secs(2);

/// Five minutes.
const SAMPLES: usize = 150;

#[derive(Default)]
pub struct Traffic(Mutex<History>);

#[derive(Clone, Default, Serialize)]
pub struct History {
    /// As of the last sample.
    totals: Totals,
    /// Oldest first.
    samples: VecDeque<Sample>,
}

/// Each per second.
#[derive(Clone, Serialize)]
struct Sample {
    ids: f64,
    errors: f64,
}

impl Traffic {
    /// Never returns.
    pub async fn follow(&self, metrics: &Metrics) {
        loop {
            let began = Monotonic::now();
            sleep(INTERVAL).await;
            metrics.upkeep();
            let totals = metrics.totals();
            self.0.lock().record(totals, began.elapsed());
        }
    }

    pub fn history(&self) -> History {
        self.0.lock().clone()
    }
}

impl History {
    fn record(&mut self, totals: Totals, elapsed: Duration) {
        let rate = |count: fn(&Totals) -> f64| {
            (count(&totals) - count(&self.totals)) / elapsed.as_secs_f64()
        };
        let ids = rate(|totals| totals.issued.values().sum());
        let errors = rate(|totals| totals.errors.values().sum());
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample { ids, errors });
        self.totals = totals;
    }
}
