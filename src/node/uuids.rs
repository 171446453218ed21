//! UUIDs, which need neither store nor coordinator.

use std::time::Duration;

use parking_lot::Mutex;
use uuid::{ContextV7, Timestamp, Uuid};

use crate::clock::{Clock, Now, UnixMs, millis};

/// A step back of up to this much never costs order.
const SMALL_STEP: Duration = Duration::from_secs(10);

/// The longest that UUIDs wait at one time for the clock to catch up with them.
const LONGEST_HOLD: Duration = Duration::from_secs(24 * 3600);

/// The kinds of UUID that idgen makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UuidVersion {
    /// Random.
    V4,
    /// The time, and then random bits.
    V7,
}

/// Makes a node's UUIDs.
pub struct Uuids {
    clock: Clock,
    series: Mutex<Series>,
}

/// Version 7 UUIDs that increase, within a millisecond and when the clock steps back.
struct Series {
    context: ContextV7,
    began: Now,
    /// The time in the last UUID.
    latest: UnixMs,
}

impl Uuids {
    pub fn new(clock: Clock) -> Self {
        let series = Mutex::new(Series::new(clock.now()));
        Self { clock, series }
    }

    pub fn make(&self, version: UuidVersion, count: u64, mut emit: impl FnMut(Uuid)) {
        if version == UuidVersion::V4 {
            for _ in 0..count {
                emit(Uuid::new_v4());
            }
            return;
        }
        let mut series = self.series.lock();
        let now = self.clock.agreed_now();
        if series.ran_ahead_of(now) {
            *series = Series::new(now);
        }
        series.latest = series.latest.max(now.wall);
        let time = now.wall.since(UnixMs(0));
        for _ in 0..count {
            let time = Timestamp::from_unix(&series.context, time.as_secs(), time.subsec_nanos());
            emit(Uuid::new_v7(time));
        }
    }
}

impl Series {
    fn new(now: Now) -> Self {
        Self {
            context: ContextV7::new(),
            began: now,
            latest: UnixMs(0),
        }
    }

    /// Whether the last UUID came from a clock that has since been corrected. Keeping order would
    /// then give every UUID that wrong time, so order is given up once.
    fn ran_ahead_of(&self, now: Now) -> bool {
        let step_back = self.latest.since(now.wall);
        let undoes_a_jump = now.ahead_of(self.began) >= -millis(SMALL_STEP);
        step_back > LONGEST_HOLD || (step_back > SMALL_STEP && undoes_a_jump)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

    use super::*;

    const HOUR: i64 = 3600;
    const YEAR: i64 = 365 * 24 * HOUR;

    /// The times in the UUIDs that a node makes at these times, the first of which is its start.
    fn times_in_uuids<const N: usize>(seconds: [i64; N]) -> [i64; N] {
        const START: i64 = 1_800_000_000;
        let wall = Arc::new(AtomicI64::new(seconds[0]));
        let read = wall.clone();
        let uuids = Uuids::new(Clock::with_wall(move || {
            UnixMs((START + read.load(Relaxed)) * 1000)
        }));
        seconds.map(|second| {
            wall.store(second, Relaxed);
            let mut time = 0;
            uuids.make(UuidVersion::V7, 1, |uuid| {
                time = uuid.get_timestamp().unwrap().to_unix().0 as i64 - START;
            });
            time
        })
    }

    #[tokio::test(start_paused = true)]
    async fn a_corrected_clock_is_followed() {
        for seconds in [[0, YEAR, 0], [0, HOUR, 1], [YEAR, 0, 1]] {
            assert_eq!(times_in_uuids(seconds), seconds);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn any_other_step_back_keeps_order() {
        assert_eq!(times_in_uuids([0, 9, 0]), [0, 9, 9]);
        assert_eq!(times_in_uuids([0, -HOUR, 1]), [0, 0, 1]);
    }
}
