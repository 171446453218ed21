//! Moves counters into a store and out of it, and lifts them after a restore.
//!
//! Every write here only raises a bound, so each job is safe to interrupt and to repeat.

mod ceilings;
pub mod export;
mod heirs;
pub mod import;
mod job;
mod lift;
mod lifter;
mod pages;
pub mod raise;
pub mod redis;
mod summary;
pub mod transfer;

pub use lifter::Mode;
pub use summary::Summary;

use crate::model::Glob;

/// What every import is told.
pub struct Plan {
    /// How many IDs to skip above each of the source's counters.
    pub gap: u64,
    /// The names to leave behind.
    pub skip: Vec<Glob>,
    pub mode: Mode,
}

impl Plan {
    fn skips(&self, name: &[u8]) -> bool {
        self.skip.iter().any(|pattern| pattern.matches(name))
    }
}
