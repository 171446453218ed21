//! How much work of each kind goes into one commit.
//!
//! A strict tag waits for the commit in flight, so on a slow store a commit takes less.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::batch::MAX_TAGS;

/// How long a commit should take.
const TARGET: Duration = Duration::from_millis(200);

/// How many rows one commit takes from each queue.
pub struct Pace(AtomicUsize);

impl Pace {
    /// These fit in one SQL statement, so fewer would save no round trip.
    const FEWEST_ROWS: usize = 900;

    pub fn rows(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub fn note_commit(&self, rows: usize, took: Duration) {
        let in_target = rows as f64 * TARGET.div_duration_f64(took);
        let rows = (in_target as usize).clamp(Self::FEWEST_ROWS, MAX_TAGS);
        self.0.store(rows, Ordering::Relaxed);
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self(Self::FEWEST_ROWS.into())
    }
}
