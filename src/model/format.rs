//! IDs such as `INV-20270102-000042`.
//!
//! A pattern has one field of variable width, so a date's digits and a counter determine the ID
//! and the other way round. Each rendering of the date has its own counter, so no clock can make
//! two IDs equal.

use std::fmt::Write;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::time::find_zone;
use super::{Invalid, require};
use crate::clock::UnixMs;

/// A pattern for the IDs of a tag, and the zone of its dates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredFormat", into = "StoredFormat")]
pub struct Format {
    pattern: String,
    zone: TimeZone,
    pieces: Vec<Piece>,
}

#[derive(Serialize, Deserialize)]
struct StoredFormat {
    pattern: String,
    zone: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Date(DateField),
    Number { width: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum DateField {
    Year,
    ShortYear,
    Month,
    Day,
    Hour,
}

/// A pattern with its date filled in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Period {
    digits: String,
    before: String,
    width: usize,
    after: String,
}

impl Format {
    const MAX_BYTES: usize = 128;
    const MAX_WIDTH: usize = 19;

    pub fn new(pattern: &str, zone: &str) -> Result<Self, Invalid> {
        require!(
            pattern.len() <= Self::MAX_BYTES,
            "a FORMAT is at most {} bytes long",
            Self::MAX_BYTES
        );
        require!(
            !pattern.contains(char::is_control),
            "a FORMAT has no control characters"
        );
        let pieces = parse(pattern)?;
        let numbers = pieces
            .iter()
            .filter(|piece| matches!(piece, Piece::Number { .. }))
            .count();
        require!(
            numbers == 1,
            "a FORMAT needs exactly one {{n}} or {{n:6}}, and this one has {numbers}"
        );
        Ok(Self {
            pattern: pattern.into(),
            zone: find_zone(zone)?,
            pieces,
        })
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    pub fn zone(&self) -> &str {
        self.zone.iana_name().expect("checked when made")
    }

    /// Whether a period comes round again, as the 5th does each month under `{dd}` alone.
    pub fn recurs(&self) -> bool {
        let has = |field| self.pieces.contains(&Piece::Date(field));
        let has_year = has(DateField::Year) || has(DateField::ShortYear);
        (has(DateField::Hour) && !has(DateField::Day))
            || (has(DateField::Day) && !has(DateField::Month))
            || (has(DateField::Month) && !has_year)
    }

    pub fn period(&self, time: UnixMs) -> Period {
        let date = self.zone.to_datetime(time.timestamp());
        let mut period = Period::default();
        // A field that occurs twice says nothing new, and leaving it out keeps the name short.
        let mut seen = Vec::new();
        for piece in &self.pieces {
            let text = if period.width == 0 {
                &mut period.before
            } else {
                &mut period.after
            };
            match piece {
                Piece::Text(literal) => text.push_str(literal),
                Piece::Number { width } => period.width = *width,
                Piece::Date(field) => {
                    field.write(date, text);
                    if !seen.contains(field) {
                        seen.push(*field);
                        field.write(date, &mut period.digits);
                    }
                }
            }
        }
        period
    }
}

fn parse(pattern: &str) -> Result<Vec<Piece>, Invalid> {
    let mut pieces = Vec::new();
    let mut rest = pattern;
    while let Some(brace) = rest.find(['{', '}']) {
        let field = rest[brace..]
            .strip_prefix('{')
            .and_then(|inner| inner.split_once('}'));
        let (name, tail) =
            field.ok_or_else(|| Invalid("a FORMAT has a brace without its partner".into()))?;
        pieces.extend([Piece::Text(rest[..brace].into()), parse_field(name)?]);
        rest = tail;
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

fn parse_field(name: &str) -> Result<Piece, Invalid> {
    Ok(match name {
        "yyyy" => Piece::Date(DateField::Year),
        "yy" => Piece::Date(DateField::ShortYear),
        "MM" => Piece::Date(DateField::Month),
        "dd" => Piece::Date(DateField::Day),
        "HH" => Piece::Date(DateField::Hour),
        "n" => Piece::Number { width: 1 },
        _ => match name.strip_prefix("n:").map(str::parse) {
            Some(Ok(width @ 1..=Format::MAX_WIDTH)) => Piece::Number { width },
            _ => {
                return Err(Invalid(format!(
                    "unknown FORMAT field {{{name}}}; the fields are {{yyyy}} {{yy}} {{MM}} \
                     {{dd}} {{HH}}, and {{n}} or {{n:1}} to {{n:{}}}",
                    Format::MAX_WIDTH
                )));
            }
        },
    })
}

impl DateField {
    fn write(self, date: DateTime, text: &mut String) {
        let (value, width) = match self {
            Self::Year => (date.year().rem_euclid(10_000), 4),
            Self::ShortYear => (date.year().rem_euclid(100), 2),
            Self::Month => (date.month().into(), 2),
            Self::Day => (date.day().into(), 2),
            Self::Hour => (date.hour().into(), 2),
        };
        write!(text, "{value:0width$}").expect("a string takes any text");
    }
}

impl Period {
    /// The date's digits, which tell this period from every other of its tag.
    pub fn digits(&self) -> &str {
        &self.digits
    }

    /// What follows the counter.
    pub fn suffix(&self) -> &str {
        &self.after
    }

    /// The pieces of the ID for a counter with these decimal digits, in order.
    pub fn pieces<'a>(&'a self, counter: &'a str) -> [&'a str; 4] {
        const ZEROS: &str = "0000000000000000000";
        [
            &self.before,
            &ZEROS[..self.width.saturating_sub(counter.len())],
            counter,
            &self.after,
        ]
    }

    pub fn id(&self, counter: u64) -> String {
        self.pieces(itoa::Buffer::new().format(counter)).concat()
    }
}

impl TryFrom<StoredFormat> for Format {
    type Error = Invalid;

    fn try_from(stored: StoredFormat) -> Result<Self, Invalid> {
        Self::new(&stored.pattern, &stored.zone)
    }
}

impl From<Format> for StoredFormat {
    fn from(format: Format) -> Self {
        Self {
            zone: format.zone().into(),
            pattern: format.pattern,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Tag;

    fn period(pattern: &str, zone: &str, time: &str) -> Period {
        Format::new(pattern, zone)
            .unwrap()
            .period(time.parse::<jiff::Timestamp>().unwrap().into())
    }

    #[test]
    fn a_number_is_padded_and_never_cut() {
        let period = period(
            "INV-{yyyy}{MM}{dd}-{n:6}/{yy}",
            "UTC",
            "2027-01-02T03:04:05Z",
        );
        assert_eq!(period.id(42), "INV-20270102-000042/27");
        assert_eq!(period.id(12345678), "INV-20270102-12345678/27");
    }

    #[test]
    fn the_period_changes_at_midnight_in_the_zone() {
        let at = |time| period("{MM}{dd}-{n}", "asia/tokyo", time).id(1);
        assert_eq!(at("2027-01-01T14:59:59.999Z"), "0101-1");
        assert_eq!(at("2027-01-01T15:00:00Z"), "0102-1");
    }

    #[test]
    fn an_hour_that_daylight_saving_repeats_is_one_period() {
        let at = |time| period("{dd}{HH}-{n}", "Europe/Berlin", time);
        assert_eq!(at("2027-10-31T00:30:00Z"), at("2027-10-31T01:30:00Z"));
        assert_ne!(at("2027-10-31T01:30:00Z"), at("2027-10-31T02:30:00Z"));
    }

    /// Stores hold counters under these names, so they can never change.
    #[test]
    fn a_periods_counter_has_a_fixed_short_name() {
        let pattern = format!("{}{{MM}}{{n}}", "{yyyy}".repeat(20));
        let name = Tag::stored("invoice").period(&period(&pattern, "UTC", "2027-01-02T00:00:00Z"));
        assert_eq!(name.as_str(), "\x1f5c559b97554b55cc840a83f274908399:202701");
    }

    #[test]
    fn a_pattern_that_cannot_work_is_refused() {
        for bad in [
            "", "{yyyy}", "{n}{n}", "{n:0}", "{n:20}", "{mm}{n}", "{n", "}{n}", "{n}\n", "{{n}}",
        ] {
            assert!(Format::new(bad, "UTC").is_err(), "{bad:?}");
        }
        for bad in ["Mars/Olympus", "", "Etc/Unknown", "../../etc/passwd"] {
            assert!(Format::new("{n}", bad).is_err(), "{bad:?}");
        }
    }
}
