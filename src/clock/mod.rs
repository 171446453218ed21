//! Wall time and monotonic time as two types. The only reader of the system clock.

mod check;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use check::ClockCheck;
pub use check::{Disagreement, Vote};
use jiff::Timestamp;
use jiff::fmt::StdFmtWrite;
use jiff::fmt::temporal::DateTimePrinter;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Time that never steps. It is tokio's, so that a test can pause and advance it.
pub type Monotonic = tokio::time::Instant;

/// Wall time in milliseconds since 1970. It can step either way, and can be plain wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnixMs(pub i64);

impl UnixMs {
    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }

    pub fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }

    /// How far this is after `earlier`, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// Clamped to the years that a calendar can show.
    pub fn timestamp(self) -> Timestamp {
        let nearest = if self.0 < 0 {
            Timestamp::MIN
        } else {
            Timestamp::MAX
        };
        Timestamp::from_millisecond(self.0).unwrap_or(nearest)
    }
}

impl From<Timestamp> for UnixMs {
    fn from(time: Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

/// RFC 3339, in UTC, with milliseconds.
impl fmt::Display for UnixMs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        let printed = PRINTER.print_timestamp(&self.timestamp(), StdFmtWrite(f));
        printed.map_err(|_| fmt::Error)
    }
}

/// Whole milliseconds, or the most that fit.
pub fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: UnixMs,
    pub monotonic: Monotonic,
}

impl Now {
    /// How many milliseconds this wall time is ahead of where the clock that was read at `other`
    /// would be by now, had it not stepped.
    pub fn ahead_of(self, other: Now) -> i64 {
        let elapsed = millis(self.monotonic.saturating_duration_since(other.monotonic))
            - millis(other.monotonic.saturating_duration_since(self.monotonic));
        self.wall
            .0
            .saturating_sub(other.wall.0)
            .saturating_sub(elapsed)
    }
}

/// A node's wall clock, with the verdict on it. Clones share both.
#[derive(Clone)]
pub struct Clock {
    wall: Arc<dyn Fn() -> UnixMs + Send + Sync>,
    check: Arc<Mutex<ClockCheck>>,
}

impl Clock {
    pub fn system() -> Self {
        Self::with_wall(|| UnixMs(SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)))
    }

    /// A clock whose wall time a test controls.
    pub fn with_wall(wall: impl Fn() -> UnixMs + Send + Sync + 'static) -> Self {
        Self {
            wall: Arc::new(wall),
            check: Arc::default(),
        }
    }

    pub fn wall(&self) -> UnixMs {
        (self.wall)()
    }

    pub fn now(&self) -> Now {
        Now {
            wall: self.wall(),
            monotonic: Monotonic::now(),
        }
    }

    /// Judges this clock by the other nodes' clocks and the database's.
    pub fn compare(&self, votes: Vec<Vote>) {
        self.check.lock().compare(self.now(), votes);
    }

    /// Fails if the other clocks outvote this reading.
    pub fn check(&self, now: Now) -> Result<(), Disagreement> {
        self.check.lock().check(now)
    }

    /// How many milliseconds this clock is ahead of the others; 0 without any.
    pub fn offset_ms(&self) -> i64 {
        self.check.lock().offset_ms(self.now())
    }

    /// This clock's time, or the other clocks' if they outvote it.
    pub fn agreed_now(&self) -> Now {
        let now = self.now();
        match self.check(now) {
            Ok(()) => now,
            Err(disagreement) => Now {
                wall: disagreement.correct(now.wall),
                ..now
            },
        }
    }

    /// The wall time, for a use such as a date that keeps only part of it. A wrong clock will do
    /// as long as `part` makes the same of it as of the other clocks.
    pub fn wall_for<T: PartialEq>(
        &self,
        part: impl Fn(UnixMs) -> T,
    ) -> Result<UnixMs, Disagreement> {
        let now = self.now();
        match self.check(now) {
            Err(wrong) if part(now.wall) != part(wrong.correct(now.wall)) => Err(wrong),
            _ => Ok(now.wall),
        }
    }
}
