//! Keeps slow transactions from holding up everything else.

use std::time::Duration;

use crate::clock::Monotonic;

/// No run begins later than this into an edit, since leases wait for the commit.
const TIME_PER_EDIT: Duration = Duration::from_millis(10);
/// A script that counts takes about a microsecond.
const SLOW_RUN: Duration = Duration::from_millis(1);

/// A run that seems longer was paused with the whole process.
const MOST_PER_RUN: Duration = Duration::from_millis(50);

/// The time that the runs of one edit have taken.
pub struct Timer {
    end: Monotonic,
    latest: Monotonic,
    in_slow_runs: Duration,
}

impl Timer {
    pub fn start() -> Self {
        let now = Monotonic::now();
        Self {
            end: now + TIME_PER_EDIT,
            latest: now,
            in_slow_runs: Duration::ZERO,
        }
    }

    pub fn note_run(&mut self) {
        let now = Monotonic::now();
        let took = now - std::mem::replace(&mut self.latest, now);
        if took >= SLOW_RUN {
            self.in_slow_runs += took.min(MOST_PER_RUN);
        }
    }

    pub fn is_up(&self) -> bool {
        self.latest >= self.end
    }

    pub fn in_slow_runs(&self) -> Duration {
        self.in_slow_runs
    }
}
