//! What the node says about a tag or an ID, as named fields that each protocol writes its own way.

use super::TagInfo;
use crate::clock::UnixMs;
use crate::model::{Decoded, Options, TagKind};

/// The value of one field of a description.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    Absent,
    Flag(bool),
    Integer(i64),
    /// An ID or a bound on IDs, which may be too large for a JavaScript number.
    Id(u64),
    Text(&'a str),
    Time(UnixMs),
}

/// Something that callers are shown as a list of named fields.
pub trait Description {
    /// Calls `field` for each of them, in order. Building a list would cost more than decoding an
    /// ID does.
    fn describe(&self, field: impl FnMut(&str, Field<'_>));
}

impl Field<'_> {
    fn count(count: u64) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }

    fn optional<T>(value: Option<T>, field: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Absent, field)
    }
}

impl From<Field<'_>> for serde_json::Value {
    fn from(field: Field<'_>) -> Self {
        match field {
            Field::Absent => Self::Null,
            Field::Flag(flag) => flag.into(),
            Field::Integer(number) => number.into(),
            Field::Id(id) => id.to_string().into(),
            Field::Text(text) => text.into(),
            Field::Time(time) => time.to_string().into(),
        }
    }
}

impl Description for TagInfo {
    fn describe(&self, mut field: impl FnMut(&str, Field<'_>)) {
        let options = &self.options;
        let (digits, pattern, zone) = match &options.form {
            TagKind::Plain => (None, None, None),
            TagKind::Scrambled(scramble) => (Some(scramble.digits().into()), None, None),
            TagKind::Formatted(format) => (None, Some(format.pattern()), Some(format.zone())),
        };
        let year_start = match &options.form {
            TagKind::Formatted(format) => format.year_start().map(|day| day.to_string()),
            _ => None,
        };
        let max = Some(options.max).filter(|max| *max != Options::MAX_ID);
        let here = self.here.clone().unwrap_or_default();
        let runway = here.runway_seconds.map(|seconds| seconds as u64);
        field("start", Field::Id(options.start));
        field("base_step", Field::count(options.step.into()));
        field("max", Field::optional(max, Field::Id));
        field("strict", Field::Flag(options.strict));
        field("gapless", Field::Flag(options.gapless));
        field("scramble", Field::optional(digits, Field::count));
        field("format", Field::optional(pattern, Field::Text));
        field("tz", Field::optional(zone, Field::Text));
        field(
            "yearstart",
            Field::optional(year_start.as_deref(), Field::Text),
        );
        field("floor", Field::Id(self.floor));
        field("max_id", Field::optional(self.max_id, Field::Id));
        field("used_percent", Field::count(self.range.percent()));
        field("ids_left", Field::Id(self.range.left()));
        field(
            "last_id",
            Field::optional(here.last_id.as_deref(), Field::Text),
        );
        field("step", Field::count(self.next_lease()));
        field("buffered", Field::count(here.buffered));
        field("runway_seconds", Field::optional(runway, Field::count));
    }
}

impl Description for Decoded<'_> {
    #[inline]
    fn describe(&self, mut field: impl FnMut(&str, Field<'_>)) {
        field("layout", Field::Text(self.layout));
        if let Some(time) = self.time {
            field("time", Field::Time(time));
            field("unix_ms", Field::Integer(time.0));
        }
        for &(name, value) in &self.fields {
            field(name, Field::count(value));
        }
        if let Some(warning) = &self.warning {
            field("warning", Field::Text(warning));
        }
    }
}
