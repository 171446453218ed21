//! What the node has done since it started.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::Cause;
use crate::clock::Monotonic;

/// The IDs that the node has issued and the errors that it has answered, over all protocols.
pub struct Stats {
    started: Monotonic,
    issued: [AtomicU64; IdKind::ALL.len()],
    errors: [AtomicU64; Cause::ALL.len()],
    latest_failures: [Mutex<Option<Failure>>; Cause::ALL.len()],
}

/// An error that was not its caller's fault.
#[derive(Clone)]
pub struct Failure {
    pub time: Monotonic,
    /// It may name a tag.
    pub message: String,
}

/// Where an ID comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdKind {
    Segment,
    Snowflake,
    Uuid,
}

impl IdKind {
    pub const ALL: [Self; 3] = [Self::Segment, Self::Snowflake, Self::Uuid];

    /// Its name in metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::Segment => "segment",
            Self::Snowflake => "snowflake",
            Self::Uuid => "uuid",
        }
    }
}

impl Stats {
    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn issued(&self, kind: IdKind) -> u64 {
        self.issued[kind as usize].load(Relaxed)
    }

    pub fn errors(&self, cause: Cause) -> u64 {
        self.errors[cause as usize].load(Relaxed)
    }

    pub fn latest_failure(&self, cause: Cause) -> Option<Failure> {
        self.latest_failures[cause as usize].lock().clone()
    }

    /// A protocol counts its own error replies, since many never reach an issuer.
    pub fn count_errors(&self, cause: Cause, count: u64, message: &str) {
        self.errors[cause as usize].fetch_add(count, Relaxed);
        if is_failure(cause) {
            let failure = Failure {
                time: Monotonic::now(),
                message: message.into(),
            };
            *self.latest_failures[cause as usize].lock() = Some(failure);
        }
    }

    pub(super) fn count_issued(&self, kind: IdKind, count: u64) {
        self.issued[kind as usize].fetch_add(count, Relaxed);
    }
}

/// Whether a caller can meet such an error through no fault of its own.
fn is_failure(cause: Cause) -> bool {
    use Cause::*;
    matches!(
        cause,
        Exhausted | Store | Coordinator | Unconfirmed | Clock | Workers | Overload
    )
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            started: Monotonic::now(),
            issued: Default::default(),
            errors: Default::default(),
            latest_failures: Default::default(),
        }
    }
}
