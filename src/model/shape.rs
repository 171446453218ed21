//! The part of a layout that decides which numbers its IDs are.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, Tick};
use crate::clock::UnixMs;

/// A layout's bit positions, tick and epoch. Layouts of one shape share their worker IDs.
///
/// Coordinators file records under its text, so that text can never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shape {
    pub(super) time_shift: u32,
    pub(super) sequence_bits: u32,
    pub(super) sequence_shift: u32,
    pub(super) tick_ms: i64,
    pub(super) epoch: UnixMs,
}

impl Shape {
    pub fn tick_at(self, time: UnixMs) -> Tick {
        Tick(time.0.saturating_sub(self.epoch.0).div_euclid(self.tick_ms))
    }

    pub fn start_of(self, tick: Tick) -> UnixMs {
        let since_epoch = tick.0.saturating_mul(self.tick_ms);
        UnixMs(since_epoch.saturating_add(self.epoch.0))
    }

    /// The lowest ID of the tick that holds `time`.
    pub fn first_id_at(self, time: UnixMs) -> u64 {
        self.first_id_of(self.tick_at(time))
    }

    /// The lowest ID of the tick after the one that holds `time`.
    pub fn first_id_after(self, time: UnixMs) -> u64 {
        self.first_id_of(Tick(self.tick_at(time).0.saturating_add(1)))
    }

    /// When the tick of `id` begins.
    pub fn time_of(self, id: u64) -> UnixMs {
        self.start_of(Tick((id >> self.time_shift) as i64))
    }

    fn first_id_of(self, tick: Tick) -> u64 {
        (tick.0.max(0) as u64).saturating_mul(1 << self.time_shift)
    }

    fn parse(text: &str) -> Option<Self> {
        let (time_shift, rest) = text.strip_prefix("time@")?.split_once(",sequence:")?;
        let (sequence_bits, rest) = rest.split_once('@')?;
        let (sequence_shift, rest) = rest.split_once(",tick:")?;
        let (tick_ms, epoch) = rest.split_once(",epoch:")?;
        Some(Self {
            time_shift: time_shift
                .parse()
                .ok()
                .filter(|shift| (1..64).contains(shift))?,
            sequence_bits: sequence_bits.parse().ok()?,
            sequence_shift: sequence_shift.parse().ok()?,
            tick_ms: tick_ms.parse().ok().filter(|tick_ms| *tick_ms > 0)?,
            epoch: UnixMs(epoch.parse().ok()?),
        })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "time@{},sequence:{}@{},tick:{},epoch:{}",
            self.time_shift, self.sequence_bits, self.sequence_shift, self.tick_ms, self.epoch.0
        )
    }
}

impl FromStr for Shape {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).ok_or_else(|| Invalid(format!("{text:?} is not the shape of a layout")))
    }
}

impl TryFrom<String> for Shape {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Shape> for String {
    fn from(shape: Shape) -> Self {
        shape.to_string()
    }
}
