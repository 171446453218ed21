//! Turns time into snowflakes, for one layout on one node. It reads no clock and never waits.
//!
//! 1. A tick is used only above the floor and at or below the ceiling of the current range.
//! 2. Ticks only rise, under any worker ID, and within a tick so does the sequence.
//!
//! The first makes IDs unique, and the second keeps them in order.
//!
//! Large requests can use up every tick as soon as it begins. So once a small request has had to
//! wait, they leave the end of each tick for small ones.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;

use crate::clock::{Monotonic, Now, UnixMs};
use crate::model::{Layout, Run, Tick, WorkerId};

/// How far the clock may fall behind the last tick used before requests are refused.
const TOLERATED_STEP_BACK: Duration = Duration::from_secs(10);

/// How old a tick may be and still be used by a burst. Timers are coarser than a millisecond, so
/// without this the ticks that pass during a wait would be lost.
const CATCH_UP: Duration = Duration::from_millis(8);

/// The part of a tick that large requests leave is one in this many.
const PARTS_OF_A_TICK: u64 = 16;

/// They leave it for this long after the latest small request.
const RESERVE_LASTS: Duration = Duration::from_secs(10);

/// Whether a request fits in the part of a tick that is kept for small ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestSize {
    Small,
    Large,
}

impl RequestSize {
    pub fn of(count: u64, layout: &Layout) -> Self {
        if count <= reserve(layout).max(1) {
            Self::Small
        } else {
            Self::Large
        }
    }
}

/// How many IDs of a tick are kept for small requests. It is never the whole tick.
fn reserve(layout: &Layout) -> u64 {
    (layout.ids_per_tick() - 1).div_ceil(PARTS_OF_A_TICK)
}

/// The ticks that are this node's alone under one worker ID, as the coordinator has recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TickRange {
    pub worker: WorkerId,
    pub floor: Tick,
    pub ceiling: Tick,
}

/// Why there is no ID at this instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// The tick is full.
    Until(Monotonic),
    /// There is no range, or the next tick is above it.
    Ceiling,
    ClockBehind(Duration),
    Expired,
}

/// The last tick and sequence value that a node has used in one layout.
pub struct Sequencer {
    layout: Layout,
    range: Option<TickRange>,
    /// The last tick used, or the floor if that is later.
    tick: Tick,
    /// The sequence values `first..next` of `tick` are issued.
    first: u64,
    next: u64,
    /// When `tick` began, as far as this node is concerned.
    opened: Option<Monotonic>,
    /// The tick before was used up, so this one is worth finishing even once it is over.
    in_burst: bool,
    /// Until then, large requests leave the reserve.
    reserved_until: Option<Monotonic>,
    rng: SmallRng,
}

impl Sequencer {
    pub fn new(layout: Layout, rng: SmallRng) -> Self {
        let full = layout.ids_per_tick();
        Self {
            layout,
            range: None,
            tick: Tick(-1),
            first: full,
            next: full,
            opened: None,
            in_burst: false,
            reserved_until: None,
            rng,
        }
    }

    pub fn range(&self) -> Option<TickRange> {
        self.range
    }

    /// When the last tick used began.
    pub fn reached(&self) -> UnixMs {
        self.layout.start_of(self.tick)
    }

    /// Takes up a new or an extended range.
    pub fn accept(&mut self, range: TickRange) {
        if self
            .range
            .is_none_or(|old| (old.worker, old.floor) != (range.worker, range.floor))
        {
            let full = self.layout.ids_per_tick();
            (self.tick, self.first, self.next) = (self.tick.max(range.floor), full, full);
        }
        self.range = Some(range);
    }

    /// Stops issuing, and returns when the last tick used began.
    pub fn revoke(&mut self) -> UnixMs {
        self.range = None;
        self.reached()
    }

    /// Lets the next range begin below the ticks already used, which gives up order once.
    pub fn rewind(&mut self) {
        (self.range, self.tick) = (None, Tick(-1));
    }

    /// How far the clock is behind the last tick used, if that is too far to carry on.
    pub fn behind(&self, wall: UnixMs) -> Option<Duration> {
        let gap = self.reached().since(wall);
        (gap > TOLERATED_STEP_BACK + self.layout.borrow()).then_some(gap)
    }

    /// Up to `wanted` neighbouring IDs, or why there are none yet.
    pub fn take(&mut self, now: Now, wanted: u64, size: RequestSize) -> Result<Run, Blocked> {
        let is_reserved = self.reserved_until.is_some_and(|end| now.monotonic < end);
        let mut end = self.layout.ids_per_tick();
        if is_reserved && size == RequestSize::Large {
            end -= reserve(&self.layout);
        }
        let taken = self.take_below(end, now, wanted);
        if size == RequestSize::Small && (is_reserved || matches!(taken, Err(Blocked::Until(_)))) {
            self.reserved_until = Some(now.monotonic + RESERVE_LASTS);
        }
        taken
    }

    /// Uses only the sequence values below `end`, at which a tick counts as full.
    fn take_below(&mut self, end: u64, now: Now, wanted: u64) -> Result<Run, Blocked> {
        let tick = self.choose_tick(now, end)?;
        if tick > self.layout.last_tick() {
            return Err(Blocked::Expired);
        }
        let range = self
            .range
            .filter(|range| tick <= range.ceiling)
            .ok_or(Blocked::Ceiling)?;
        assert!(
            tick > range.floor,
            "a tick at or below the floor belongs to the previous owner"
        );
        if tick != self.tick {
            self.open(tick, now, wanted, end);
        }
        let count = wanted.min(end - self.next);
        let first = self.layout.compose(tick, range.worker, self.next);
        self.next += count;
        Ok(Run {
            first,
            count,
            stride: self.layout.stride(),
        })
    }

    fn choose_tick(&self, now: Now, end: u64) -> Result<Tick, Blocked> {
        if let Some(gap) = self.behind(now.wall) {
            return Err(Blocked::ClockBehind(gap));
        }
        let (present, following) = (self.layout.tick_at(now.wall), Tick(self.tick.0 + 1));
        let full = self.next >= end;
        if present > self.tick {
            let unfinished = !full && self.in_burst;
            let burst = if self.filled_by_burst(end) {
                Some(following)
            } else {
                unfinished.then_some(self.tick)
            };
            return Ok(burst
                .filter(|&tick| now.wall.since(self.layout.start_of(tick)) <= CATCH_UP)
                .unwrap_or(present));
        }
        if !full {
            return Ok(self.tick);
        }
        // Were the clock behind, waiting for it would stall; so a tick lasts its length at most.
        let by_wall = now.monotonic
            + self
                .layout
                .start_of(following)
                .since(now.wall.plus(self.layout.borrow()));
        let due = self.opened.map_or(now.monotonic, |opened| {
            by_wall.min(opened + self.layout.tick())
        });
        if due <= now.monotonic {
            Ok(following)
        } else {
            Err(Blocked::Until(due))
        }
    }

    /// A lone ID that happened to be a tick's last is no burst.
    fn filled_by_burst(&self, end: u64) -> bool {
        self.next >= end && self.next - self.first > 1
    }

    /// Starts at a random sequence value, so that `id % n` is even when ticks see few IDs each.
    fn open(&mut self, tick: Tick, now: Now, wanted: u64, end: u64) {
        let used = (self.next - self.first).max(1);
        self.in_burst = self.filled_by_burst(end);
        let latest_start = if self.in_burst {
            0
        } else if self.layout.starts_anywhere() {
            end.saturating_sub(used.max(wanted))
        } else {
            end.saturating_sub(used) / 2
        };
        self.first = self.rng.random_range(0..=latest_start);
        self.next = self.first;
        let present = self.layout.tick_at(now.wall);
        // Ahead of the clock, time lost to a late timer is made up, but none is ever gained.
        let on_schedule = self
            .opened
            .map(|opened| opened + self.layout.tick())
            .filter(|&due| {
                tick > present && due <= now.monotonic && now.monotonic - due <= CATCH_UP
            });
        self.opened = Some(on_schedule.unwrap_or(now.monotonic));
        self.tick = tick;
    }
}

#[cfg(test)]
mod tests;
