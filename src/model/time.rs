//! Times and time zones, in the forms that people type.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use uuid::{Builder, Uuid};

use super::{Invalid, require};
use crate::clock::UnixMs;

/// The zones that keep an offset of part of an hour all year, by that offset in minutes.
const PART_HOUR_ZONES: [(i32, &str); 8] = [
    (-570, "Pacific/Marquesas"),
    (210, "Asia/Tehran"),
    (270, "Asia/Kabul"),
    (330, "Asia/Kolkata"),
    (345, "Asia/Kathmandu"),
    (390, "Asia/Yangon"),
    (525, "Australia/Eucla"),
    (570, "Australia/Darwin"),
];

/// The milliseconds that a typed time stands for: one for an instant, or a whole day of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeSpan {
    pub first: UnixMs,
    pub last: UnixMs,
}

impl TimeSpan {
    /// Reads Unix milliseconds, an RFC 3339 time or a date.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let instant = |time| Self {
            first: time,
            last: time,
        };
        if let Ok(unix_ms) = text.parse() {
            return Ok(instant(UnixMs(unix_ms)));
        }
        if let Ok(time) = text.parse::<Timestamp>() {
            return Ok(instant(time.into()));
        }
        let day =
            Date::strptime("%F", text).and_then(|date| TimeZone::UTC.to_timestamp(date.into()));
        let Ok(day) = day else {
            return Err(Invalid(format!(
                "'{text:.64}' is neither Unix milliseconds nor a time such as \
                 2027-01-02T03:04:05Z, nor a date such as 2027-01-02"
            )));
        };
        let first = UnixMs::from(day);
        let last = first.plus(Duration::from_millis(24 * 3600 * 1000 - 1));
        Ok(Self { first, last })
    }

    /// The lowest and the highest version 7 UUID whose time is in the span.
    pub fn uuid_bounds(self) -> Result<[Uuid; 2], Invalid> {
        const LAST_IN_48_BITS: UnixMs = UnixMs((1 << 48) - 1);
        let Self { first, last } = self;
        require!(
            first <= last,
            "the span ends ({last}) before it begins ({first})"
        );
        let (first, last) = (first.max(UnixMs(0)), last.min(LAST_IN_48_BITS));
        require!(first <= last, "UUIDs only have times from 1970 until 10889");
        let uuid = |time: UnixMs, other_bits: u8| {
            Builder::from_unix_timestamp_millis(time.0 as u64, &[other_bits; 10]).into_uuid()
        };
        Ok([uuid(first, u8::MIN), uuid(last, u8::MAX)])
    }
}

/// Reads a layout's epoch: the start of a [`TimeSpan`], given as a number or as text.
pub(super) fn deserialize_epoch<'de, D>(input: D) -> Result<Option<UnixMs>, D::Error>
where
    D: Deserializer<'de>,
{
    /// As milliseconds these are in the first years of the 1970s, and as seconds they are since.
    const LIKELY_SECONDS: std::ops::Range<i64> = 100_000_000..100_000_000_000;

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "epoch is a time, a date or Unix milliseconds")]
    enum Typed {
        Number(i64),
        Text(String),
    }

    let text = match Typed::deserialize(input)? {
        Typed::Number(number) => number.to_string(),
        Typed::Text(text) => text,
    };
    if text
        .parse()
        .is_ok_and(|number| LIKELY_SECONDS.contains(&number))
    {
        return Err(D::Error::custom(format!(
            "epoch is in milliseconds, and {text} looks like seconds; write {text}000"
        )));
    }
    let epoch = TimeSpan::parse(&text).map_err(D::Error::custom)?.first;
    if epoch != epoch.timestamp().into() {
        return Err(D::Error::custom(format!(
            "epoch is in milliseconds, and {text} is beyond the year 9999"
        )));
    }
    Ok(Some(epoch))
}

/// Finds a zone by its IANA name, or by an offset such as `+07:00` or `UTC+7`.
///
/// The zone always has a name in the bundled database, so every node can read it from the store.
pub(super) fn find_zone(text: &str) -> Result<TimeZone, Invalid> {
    let name = offset_minutes(text).and_then(zone_with_offset);
    match TimeZoneDatabase::bundled().get(name.as_deref().unwrap_or(text)) {
        Ok(zone) if zone.iana_name().is_some() => Ok(zone),
        _ => Err(Invalid(format!(
            "unknown time zone '{text:.64}'; TZ is an IANA name such as Europe/Berlin, or an \
             offset that is in use all year, such as +07:00"
        ))),
    }
}

/// Minutes east of Greenwich, if `text` is an offset.
fn offset_minutes(text: &str) -> Option<i32> {
    let (prefix, digits) = text.split_once(['+', '-'])?;
    if !["", "UTC", "GMT"]
        .iter()
        .any(|known| known.eq_ignore_ascii_case(prefix))
    {
        return None;
    }
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let sign = if text[prefix.len()..].starts_with('-') {
        -1
    } else {
        1
    };
    // `GMT+0` and `GMT-0` are names of their own, which stores may hold.
    let is_name = prefix.eq_ignore_ascii_case("GMT") && digits == "0";
    (minutes < 60 && !is_name).then(|| sign * (i32::from(hours) * 60 + i32::from(minutes)))
}

fn zone_with_offset(minutes: i32) -> Option<String> {
    if minutes == 0 {
        return Some("UTC".into());
    }
    if minutes % 60 == 0 {
        // The signs in these names are the opposite of the usual ones.
        return Some(format!("Etc/GMT{:+}", -minutes / 60));
    }
    let (_, name) = PART_HOUR_ZONES
        .iter()
        .find(|(offset, _)| *offset == minutes)?;
    Some(name.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_a_whole_day_and_a_time_needs_its_offset() {
        let span = |text| TimeSpan::parse(text).map(|span| (span.first.0, span.last.0));
        assert_eq!(span("1970-01-02"), Ok((86_400_000, 172_799_999)));
        assert_eq!(span("1970-01-01T01:00:01+01:00"), Ok((1000, 1000)));
        assert_eq!(span("1000"), Ok((1000, 1000)));
        for bad in ["1970-01-02T03:04:05", "1970-02-30", "today", ""] {
            assert!(span(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_offset_is_a_named_zone_that_keeps_it_all_year() {
        let typed = [
            ("+07:00", 420),
            ("+0700", 420),
            ("utc+7", 420),
            ("GMT-3", -180),
            ("-00:00", 0),
            ("+14", 840),
        ];
        let part_hours = PART_HOUR_ZONES.map(|(minutes, _)| {
            let text = format!("{:+03}:{:02}", minutes / 60, minutes.abs() % 60);
            (text, minutes)
        });
        let typed = typed.map(|(text, minutes)| (text.to_string(), minutes));
        for (text, minutes) in typed.into_iter().chain(part_hours) {
            let zone = find_zone(&text).unwrap();
            for time in ["2027-01-15T00:00:00Z", "2027-07-15T00:00:00Z"] {
                let offset = zone.to_offset(time.parse().unwrap());
                assert_eq!(offset.seconds(), minutes * 60, "{text}");
            }
        }
        assert_eq!(
            find_zone("Etc/GMT+7").unwrap().iana_name(),
            Some("Etc/GMT+7")
        );
        for bad in ["+15:00", "+01:17", "+06:60", "+", "CET+1"] {
            assert!(find_zone(bad).is_err(), "{bad}");
        }
    }
}
