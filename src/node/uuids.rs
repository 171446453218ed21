//! UUIDs, which need neither store nor coordinator.

use parking_lot::Mutex;
use uuid::{ContextV7, Timestamp, Uuid};

use crate::clock::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UuidVersion {
    V4,
    V7,
}

pub struct Uuids {
    clock: Clock,
    /// Keeps version 7 increasing, within a millisecond and when the clock steps back.
    context: Mutex<ContextV7>,
}

impl Uuids {
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            context: ContextV7::new().into(),
        }
    }

    pub fn make(&self, version: UuidVersion, count: u64, mut emit: impl FnMut(Uuid)) {
        if version == UuidVersion::V4 {
            return (0..count).for_each(|_| emit(Uuid::new_v4()));
        }
        let (context, ms) = (self.context.lock(), self.clock.wall().0 as u64);
        for _ in 0..count {
            emit(Uuid::new_v7(Timestamp::from_unix(
                &*context,
                ms / 1000,
                (ms % 1000) as u32 * 1_000_000,
            )));
        }
    }
}
