//! The time that a caller gives for a document, in place of the clock's.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{Invalid, require};
use crate::clock::UnixMs;

/// A year outside these is a typing error, or a number in another unit.
const YEARS: RangeInclusive<i16> = 1900..=9998;

/// A smaller number is before March 1973 as milliseconds. It is more likely seconds, a year, or a
/// date without its hyphens.
const FEWEST_MILLISECONDS: i64 = 100_000_000_000;

/// A document's own date or time, which picks the period of a formatted tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DocumentTime {
    /// A day in the tag's zone.
    Date(Date),
    Instant(UnixMs),
}

impl DocumentTime {
    /// Reads a date, an RFC 3339 time or Unix milliseconds.
    pub fn parse(word: &[u8]) -> Result<Self, Invalid> {
        let text = &*String::from_utf8_lossy(word);
        let time = if let Ok(number) = text.parse::<i64>() {
            require!(
                number >= FEWEST_MILLISECONDS,
                "{number} is too small to be Unix milliseconds; give a date such as 2026-12-31"
            );
            Self::Instant(UnixMs(number))
        } else if let Ok(instant) = text.parse::<Timestamp>() {
            Self::Instant(instant.into())
        } else if has_form_of_date(text) {
            let date = text.parse();
            Self::Date(date.map_err(|_| Invalid(format!("the date {text} does not exist")))?)
        } else {
            return Err(Invalid(format!(
                "'{text:.64}' is neither a date such as 2026-12-31, nor a time that exists and \
                 has an offset, such as 2026-12-31T09:30:00+01:00, nor Unix milliseconds"
            )));
        };
        require!(
            YEARS.contains(&time.year()),
            "a document's year is from {} to {}, and that of '{text:.64}' is not",
            YEARS.start(),
            YEARS.end()
        );
        Ok(time)
    }

    fn year(self) -> i16 {
        match self {
            Self::Date(date) => date.year(),
            Self::Instant(time) => TimeZone::UTC.to_datetime(time.timestamp()).year(),
        }
    }
}

fn has_form_of_date(text: &str) -> bool {
    let form = |byte: u8| if byte.is_ascii_digit() { b'0' } else { byte };
    text.bytes().map(form).eq(*b"0000-00-00")
}
