//! The limits on input that has been received and not yet run.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;

use crate::redis::Settings;

/// How much input all connections hold, and how much they may.
pub struct InputBudget {
    total: AtomicUsize,
    max_of_one: usize,
    max_of_all: usize,
}

/// How much input one connection holds. Only that connection changes it.
#[derive(Default)]
pub struct HeldInput(AtomicUsize);

/// Which limit has been passed.
pub enum Excess {
    OfOne,
    OfAll,
}

impl InputBudget {
    pub fn new(settings: &Settings) -> Self {
        Self {
            total: AtomicUsize::new(0),
            max_of_one: settings.max_input_bytes,
            max_of_all: settings.max_total_input_bytes,
        }
    }

    /// Notes that a connection now holds `bytes`.
    pub fn update(&self, held: &HeldInput, bytes: usize) -> Option<Excess> {
        let before = held.bytes();
        if bytes == before {
            return None;
        }
        held.0.store(bytes, Relaxed);
        // A decrease wraps around, so one addition serves both directions.
        let change = bytes.wrapping_sub(before);
        let total = self.total.fetch_add(change, Relaxed).wrapping_add(change);
        if bytes > self.max_of_one {
            Some(Excess::OfOne)
        } else if bytes > before && total > self.max_of_all {
            Some(Excess::OfAll)
        } else {
            None
        }
    }
}

/// Shows the two limits.
impl fmt::Display for InputBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = ByteSize(self.max_of_one as u64);
        let all = ByteSize(self.max_of_all as u64);
        write!(f, "{one} for one connection, {all} for all")
    }
}

impl HeldInput {
    pub fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }
}
