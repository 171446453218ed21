//! How the bits of a snowflake are divided.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::time::deserialize_epoch;
use super::{Invalid, Shape, require};
use crate::clock::{UnixMs, millis};

/// A value of the time field. Negative before the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub i64);

/// All fields but time and sequence, read together from high to low.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorkerId(pub u64);

/// A named run of bits in a snowflake.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Field {
    pub name: String,
    pub bits: u32,
    /// How many bits lie below the field.
    pub shift: u32,
}

impl Field {
    pub fn read(&self, id: u64) -> u64 {
        id >> self.shift & mask(self.bits)
    }
}

/// A layout as the configuration gives it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LayoutSpec {
    /// A known layout to take the fields, tick and epoch from.
    pub preset: Option<String>,
    pub fields: Option<Vec<String>>,
    pub tick: Option<SignedDuration>,
    #[serde(default, deserialize_with = "deserialize_epoch")]
    pub epoch: Option<UnixMs>,
    pub workers: Option<String>,
    pub borrow: Option<SignedDuration>,
}

/// A named format of snowflakes.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    name: String,
    /// High to low; the first is time.
    fields: Vec<Field>,
    shape: Shape,
    /// `None` if the layout is only decoded.
    workers: Option<RangeInclusive<u64>>,
    borrow: Duration,
}

impl Layout {
    /// The most that JavaScript holds exactly.
    pub const JS_BITS: u32 = 53;
    const MAX_TICK: Duration = Duration::from_secs(60);
    const MAX_BORROW: Duration = Duration::from_secs(3600);

    /// Reads everything in `spec` but its preset.
    pub fn new(name: &str, spec: &LayoutSpec) -> Result<Self, Invalid> {
        require!(
            is_name(name),
            "a layout's name is a letter and then up to 63 letters, digits, '_' or '-'"
        );
        let (Some(fields), Some(tick), Some(epoch)) = (&spec.fields, spec.tick, spec.epoch) else {
            return Err(Invalid(
                "a layout needs fields, tick and epoch, or else a preset".into(),
            ));
        };
        let fields = parse_fields(fields)?;
        let Some(sequence) = fields.iter().find(|field| field.name == "sequence") else {
            return Err(Invalid("a layout needs a sequence field".into()));
        };
        let tick = Duration::try_from(tick).unwrap_or_default();
        require!(
            !tick.is_zero()
                && tick <= Self::MAX_TICK
                && tick.subsec_nanos().is_multiple_of(1_000_000),
            "tick is a whole number of milliseconds, from 1ms to 1m"
        );
        let borrow = Duration::try_from(spec.borrow.unwrap_or_default()).unwrap_or(Duration::MAX);
        require!(borrow <= Self::MAX_BORROW, "borrow is from 0s to 1h");
        let shape = Shape {
            time_shift: fields[0].shift,
            sequence_bits: sequence.bits,
            sequence_shift: sequence.shift,
            tick_ms: millis(tick),
            epoch,
        };
        let mut layout = Self {
            name: name.into(),
            fields,
            shape,
            workers: None,
            borrow,
        };
        layout.workers = parse_workers(spec.workers.as_deref(), layout.worker_bits())?;
        Ok(layout)
    }

    pub(super) fn decode_only(self) -> Self {
        Self {
            workers: None,
            ..self
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn bits(&self) -> u32 {
        self.fields[0].shift + self.fields[0].bits
    }

    pub fn tick(&self) -> Duration {
        Duration::from_millis(self.shape.tick_ms as u64)
    }

    pub fn epoch(&self) -> UnixMs {
        self.shape.epoch
    }

    /// How far a burst may run ahead of the clock.
    pub fn borrow(&self) -> Duration {
        self.borrow
    }

    /// The worker IDs that nodes may claim; `None` if the layout is only decoded.
    pub fn workers(&self) -> Option<RangeInclusive<u64>> {
        self.workers.clone()
    }

    /// Whether the configuration leaves some of the worker field's values to others.
    pub fn has_narrowed_workers(&self) -> bool {
        self.workers != Some(0..=mask(self.worker_bits()))
    }

    pub fn ids_per_tick(&self) -> u64 {
        1 << self.shape.sequence_bits
    }

    /// The distance between neighbouring IDs of one worker in one tick.
    pub fn stride(&self) -> u64 {
        1 << self.shape.sequence_shift
    }

    /// The largest power of two for which `id % n` is even on one node at any traffic. The lowest
    /// bits must be the sequence for that, and a tick must be able to start at any value of them.
    pub fn even_shards(&self) -> u64 {
        if self.stride() > 1 {
            1
        } else if self.starts_anywhere() {
            self.ids_per_tick()
        } else {
            self.ids_per_tick() / 2
        }
    }

    /// Whether a tick's sequence may start in its upper half. That leaves little room for a burst,
    /// so it is done only where the values are few and the next tick is near.
    pub fn starts_anywhere(&self) -> bool {
        self.stride() == 1 && self.ids_per_tick() <= 256 && self.shape.tick_ms <= 10
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn tick_at(&self, time: UnixMs) -> Tick {
        self.shape.tick_at(time)
    }

    pub fn start_of(&self, tick: Tick) -> UnixMs {
        self.shape.start_of(tick)
    }

    /// An ID is a signed 64-bit integer to most databases, so the sign bit is never used.
    pub fn last_tick(&self) -> Tick {
        Tick(mask(self.bits().min(63) - self.fields[0].shift) as i64)
    }

    pub fn runs_out(&self) -> UnixMs {
        self.start_of(self.last_tick()).plus(self.tick())
    }

    pub fn compose(&self, tick: Tick, worker: WorkerId, sequence: u64) -> u64 {
        assert!(
            (Tick(0)..=self.last_tick()).contains(&tick)
                && worker.0 <= mask(self.worker_bits())
                && sequence < self.ids_per_tick(),
            "a field that overflows would repeat an ID"
        );
        let (bits, shift) = (self.shape.sequence_bits, self.shape.sequence_shift);
        let (above, below) = (worker.0 >> shift, worker.0 & mask(shift));
        (tick.0 as u64) << self.fields[0].shift
            | above << (shift + bits)
            | sequence << shift
            | below
    }

    /// When `id` was made.
    pub fn time_of(&self, id: u64) -> Result<UnixMs, Invalid> {
        require!(
            id <= mask(self.bits()),
            "{id} does not fit the {} bits of layout '{}'",
            self.bits(),
            self.name
        );
        let time = self.shape.time_of(id);
        require!(
            time == time.timestamp().into(),
            "in layout '{}', {id} is past the year 9999",
            self.name
        );
        Ok(time)
    }

    /// The lowest and highest ID of a span of time, both ends included.
    pub fn range(&self, from: UnixMs, to: UnixMs) -> Result<[u64; 2], Invalid> {
        require!(from <= to, "the span ends ({to}) before it begins ({from})");
        let (first, last) = (
            self.tick_at(from).max(Tick(0)),
            self.tick_at(to).min(self.last_tick()),
        );
        require!(
            first <= last,
            "layout '{}' only has IDs from {} until {}",
            self.name,
            self.epoch(),
            self.runs_out()
        );
        let shift = self.fields[0].shift;
        Ok([
            (first.0 as u64) << shift,
            (last.0 as u64) << shift | mask(shift),
        ])
    }

    fn worker_bits(&self) -> u32 {
        self.fields[0].shift - self.shape.sequence_bits
    }
}

fn mask(bits: u32) -> u64 {
    ((1_u128 << bits) - 1) as u64
}

fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

fn parse_fields(specs: &[String]) -> Result<Vec<Field>, Invalid> {
    let mut fields: Vec<Field> = Vec::new();
    let mut shift = 0;
    for spec in specs.iter().rev() {
        let parts = spec
            .split_once(':')
            .map(|(name, bits)| (name.trim().to_lowercase(), bits.trim().parse()));
        let Some((name, Ok(bits @ 1..=62))) = parts.filter(|(name, _)| is_name(name)) else {
            return Err(Invalid(format!(
                "a field is a name and 1 to 62 bits, such as \"worker:10\", not {spec:?}"
            )));
        };
        require!(
            !["layout", "unix_ms"].contains(&&*name),
            "'{name}' is taken by IDGEN.DECODE; rename the field"
        );
        require!(
            fields.iter().all(|field| field.name != name),
            "the field '{name}' occurs twice"
        );
        require!(shift + bits <= 64, "the fields add up to more than 64 bits");
        fields.insert(0, Field { name, bits, shift });
        shift += bits;
    }
    require!(
        fields.first().is_some_and(|field| field.name == "time"),
        "the first field must be time"
    );
    Ok(fields)
}

fn parse_workers(spec: Option<&str>, bits: u32) -> Result<Option<RangeInclusive<u64>>, Invalid> {
    let Some(spec) = spec else {
        return Ok((bits > 0).then(|| 0..=mask(bits)));
    };
    require!(
        bits > 0,
        "a layout without a worker field can only be decoded, so it takes no workers"
    );
    let (first, last) = spec.split_once('-').unwrap_or((spec, spec));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last && last <= mask(bits) => Ok(Some(first..=last)),
        _ => Err(Invalid(format!(
            "workers is a range within \"0-{}\", not {spec:?}",
            mask(bits)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(fields: &str, more: &str) -> Result<Layout, Invalid> {
        let fields: Vec<_> = fields.split(' ').collect();
        let text = format!("fields = {fields:?}\ntick = '10ms'\nepoch = 1000\n{more}");
        Layout::new("test", &toml::from_str(&text).unwrap())
    }

    #[test]
    fn a_worker_id_spans_the_fields_on_both_sides_of_the_sequence() {
        let layout = layout("time:8 zone:2 sequence:3 host:2", "").unwrap();
        assert_eq!(layout.workers(), Some(0..=15));
        let id = layout.compose(Tick(5), WorkerId(0b10_01), 6);
        assert_eq!(
            layout
                .fields()
                .iter()
                .map(|field| field.read(id))
                .collect::<Vec<_>>(),
            [5, 2, 6, 1]
        );
        assert_eq!(
            layout.compose(Tick(5), WorkerId(0b10_01), 7),
            id + layout.stride()
        );
        assert_eq!(layout.time_of(id), Ok(UnixMs(1050)));
        assert!(layout.time_of(1 << 15).is_err());
    }

    #[test]
    fn a_range_covers_whole_ticks_within_the_layouts_life() {
        let layout = layout("time:8 worker:2 sequence:2", "").unwrap();
        assert_eq!(layout.range(UnixMs(1019), UnixMs(1020)), Ok([16, 47]));
        assert_eq!(layout.range(UnixMs(0), UnixMs(i64::MAX)), Ok([0, 4095]));
        assert_eq!(layout.runs_out(), UnixMs(3560));
        for (from, to) in [(0, 999), (3560, 4000), (1021, 1020)] {
            assert!(layout.range(UnixMs(from), UnixMs(to)).is_err());
        }
    }

    #[test]
    fn the_sign_bit_is_never_issued() {
        let layout = layout("time:42 worker:10 sequence:12", "").unwrap();
        assert_eq!(
            layout.compose(layout.last_tick(), WorkerId(1023), 4095),
            i64::MAX as u64
        );
    }

    /// Coordinators file ceilings under the shape, so its text can never change.
    #[test]
    fn the_shape_ignores_how_the_worker_id_is_named_and_split() {
        for fields in [
            "time:41 worker:10 sequence:12",
            "time:40 rack:5 host:5 sequence:12",
        ] {
            assert_eq!(
                layout(fields, "").unwrap().shape().to_string(),
                "time@22,sequence:12@0,tick:10,epoch:1000"
            );
        }
    }

    #[test]
    fn a_layout_that_cannot_work_is_refused_with_the_reason() {
        let cases = [
            ("worker:10 time:41 sequence:12", "", "first field"),
            ("time:41 worker:10", "", "sequence"),
            ("time:43 worker:10 sequence:12", "", "64 bits"),
            ("time:41 worker:0 sequence:12", "", "1 to 62 bits"),
            ("time:41 worker:5 worker:5 sequence:12", "", "twice"),
            (
                "time:41 worker:10 sequence:12",
                "workers = '512-1024'",
                "0-1023",
            ),
            ("time:41 sequence:12", "workers = '0'", "only be decoded"),
            ("time:41 worker:10 sequence:12", "borrow = '-1s'", "borrow"),
        ];
        for (fields, more, reason) in cases {
            assert!(
                layout(fields, more).unwrap_err().0.contains(reason),
                "{fields} {more}"
            );
        }
    }
}
