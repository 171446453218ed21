//! What became of each counter, and what the operator is told about it.

use std::fmt;

use tracing::{error, warn};

/// A Redis key can be megabytes long.
const SHOWN_BYTES: usize = 160;

/// How many counters a [`Warning`] names.
const NAMED_COUNTERS: usize = 10;

/// How many counters a job has dealt with, by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub created: u64,
    pub raised: u64,
    pub unchanged: u64,
    pub skipped: u64,
    pub refused: u64,
    /// How many of the above have run past their gap in the source, into IDs that idgen reserved.
    pub past_gap: u64,
}

impl Summary {
    pub fn total(&self) -> u64 {
        self.created + self.raised + self.unchanged + self.skipped + self.refused
    }

    pub(super) fn refuse(&mut self, name: &[u8], why: impl fmt::Display) {
        self.refused += 1;
        log_refusal(name, why);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} created, {} raised, {} unchanged, {} skipped, {} refused",
            self.created, self.raised, self.unchanged, self.skipped, self.refused
        )
    }
}

/// A warning that may hold for a million counters, and so names only the first few.
#[derive(Default)]
pub(super) struct Warning {
    given: usize,
}

impl Warning {
    pub fn give(&mut self, name: &[u8], what: impl fmt::Display) {
        if self.given < NAMED_COUNTERS {
            warn!("{} {what}", quoted(name));
        } else if self.given == NAMED_COUNTERS {
            warn!("{} {what}; any more such are not named", quoted(name));
        }
        self.given += 1;
    }

    /// Whether it is no longer worth looking for counters to warn of.
    pub fn is_spent(&self) -> bool {
        self.given > NAMED_COUNTERS
    }
}

pub(super) fn log_refusal(name: &[u8], why: impl fmt::Display) {
    error!("refused {}: {why}", quoted(name));
}

fn quoted(name: &[u8]) -> String {
    let shown = &name[..name.len().min(SHOWN_BYTES)];
    match str::from_utf8(shown) {
        Ok(text) => format!("{text:?}"),
        Err(_) => format!("\"{}\"", shown.escape_ascii()),
    }
}
