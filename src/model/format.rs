//! IDs such as `INV-20270102-000042`.
//!
//! A pattern has one field of variable width, so a date's digits and a counter determine the ID
//! and the other way round. Each rendering of the date has its own counter, so no clock and no
//! document's time can make two IDs equal.

#[cfg(test)]
mod calendar_tests;
mod date_field;
mod recurrence;
mod year_start;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use self::date_field::DateField;
pub use self::year_start::YearStart;
use super::time::find_zone;
use super::{DocumentTime, Invalid, require};
use crate::clock::UnixMs;

/// A pattern for the IDs of a tag, and the zone of its dates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredFormat", into = "StoredFormat")]
pub struct Format {
    pattern: String,
    zone: TimeZone,
    year_start: Option<YearStart>,
    pieces: Vec<Piece>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFormat {
    pattern: String,
    zone: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    year_start: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Date(DateField),
    Number { width: usize },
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
        Self::with_year_start(pattern, zone, None)
    }

    pub fn with_year_start(
        pattern: &str,
        zone: &str,
        year_start: Option<&str>,
    ) -> Result<Self, Invalid> {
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
        let format = Self {
            pattern: pattern.into(),
            zone: find_zone(zone)?,
            year_start: year_start.map(YearStart::parse).transpose()?,
            pieces,
        };
        let has_fiscal_year = format.date_fields().any(DateField::is_fiscal_year);
        require!(
            year_start.is_some() || !has_fiscal_year,
            "a FORMAT with a fiscal year needs YEARSTART, such as YEARSTART 04-01"
        );
        require!(
            year_start.is_none() || has_fiscal_year || format.has(DateField::Quarter),
            "YEARSTART needs a FORMAT with {{fyyyy}}, {{fyy}}, {{fyyyy+1}}, {{fyy+1}} or {{Q}}; \
             {{yyyy}} and {{yy}} are always the calendar year"
        );
        Ok(format)
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    pub fn zone(&self) -> &str {
        self.zone.iana_name().expect("checked when made")
    }

    pub fn year_start(&self) -> Option<YearStart> {
        self.year_start
    }

    pub(super) fn needs_format_2(&self) -> bool {
        !self.date_fields().all(DateField::is_in_format_1)
    }

    /// The highest counter that fits the padding, if there is any padding.
    pub(super) fn last_padded(&self) -> Option<u64> {
        self.pieces.iter().find_map(|piece| match piece {
            Piece::Number { width: width @ 2.. } => Some(10u64.pow(*width as u32) - 1),
            _ => None,
        })
    }

    /// An instant in the period of a document.
    pub fn instant_of(&self, time: DocumentTime) -> Result<UnixMs, Invalid> {
        let date = match time {
            DocumentTime::Instant(instant) => return Ok(instant),
            DocumentTime::Date(date) => date,
        };
        require!(
            !self.has(DateField::Hour),
            "this tag's FORMAT has {{HH}}, so a date is not enough; give a time such as \
             {date}T09:30:00Z"
        );
        // A zone that crosses the date line skips a day.
        match self.zone.to_timestamp(date.into()) {
            Ok(start) if self.zone.to_datetime(start).date() == date => Ok(start.into()),
            _ => Err(Invalid(format!(
                "the date {date} does not exist in {}",
                self.zone()
            ))),
        }
    }

    pub fn period(&self, time: UnixMs) -> Period {
        let date = self.zone.to_datetime(time.timestamp());
        let year_start = self.year_start.unwrap_or(YearStart::JANUARY_FIRST);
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
                    field.write(date, year_start, text);
                    if !seen.contains(field) {
                        seen.push(*field);
                        field.write(date, year_start, &mut period.digits);
                    }
                }
            }
        }
        period
    }

    fn has(&self, field: DateField) -> bool {
        self.pieces.contains(&Piece::Date(field))
    }

    fn date_fields(&self) -> impl Iterator<Item = DateField> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Date(field) => Some(*field),
            _ => None,
        })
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
    if let Some((_, field)) = DateField::ALL.iter().find(|(known, _)| *known == name) {
        return Ok(Piece::Date(*field));
    }
    if name == "n" {
        return Ok(Piece::Number { width: 1 });
    }
    if let Some(Ok(width @ 1..=Format::MAX_WIDTH)) = name.strip_prefix("n:").map(str::parse) {
        return Ok(Piece::Number { width });
    }
    let known = DateField::ALL.map(|(name, _)| format!("{{{name}}}"));
    Err(Invalid(format!(
        "unknown FORMAT field {{{name}}}; the fields are {}, and {{n}} or {{n:1}} to {{n:{}}}",
        known.join(" "),
        Format::MAX_WIDTH
    )))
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
        Self::with_year_start(&stored.pattern, &stored.zone, stored.year_start.as_deref())
    }
}

impl From<Format> for StoredFormat {
    fn from(format: Format) -> Self {
        Self {
            zone: format.zone().into(),
            year_start: format.year_start.map(|start| start.to_string()),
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
