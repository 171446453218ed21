//! Reading a snowflake or a UUID back into its parts.

use std::time::Duration;

use bstr::ByteSlice;
use smallvec::{SmallVec, smallvec};
use uuid::Uuid;

use super::{Catalog, Invalid, Layout, require};
use crate::clock::UnixMs;

/// An ID from a node whose clock is a little ahead is not from the future.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// Counters and timestamps read as snowflakes of a layout's first days.
const FIRST_DAYS: Duration = Duration::from_secs(14 * 24 * 3600);

/// The parts of a snowflake or a UUID.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoded<'a> {
    pub layout: &'a str,
    /// `None` for a UUID that holds no time.
    pub time: Option<UnixMs>,
    /// The other fields, high to low.
    pub fields: SmallVec<[(&'a str, u64); 4]>,
    /// Why this reading may well be wrong. Any number can be split into fields.
    pub warning: Option<String>,
}

impl Catalog {
    /// Reads `id` in the layout named, or else in the one that it seems to have.
    pub fn decode(
        &self,
        id: &[u8],
        layout: Option<&[u8]>,
        now: UnixMs,
    ) -> Result<Decoded<'_>, Invalid> {
        let number = str::from_utf8(id).ok().and_then(|text| text.parse().ok());
        let refusal = |what: &str| Invalid(format!("'{:.64}' is not {what}", id.to_str_lossy()));
        match (number, layout) {
            (Some(number), Some(name)) => self.read(self.find(name)?, number, now),
            (Some(number), None) => self.read_guessing(number, now),
            (None, Some(_)) => Err(refusal("a whole number of 64 bits")),
            (None, None) => Uuid::try_parse_ascii(id)
                .map(read_uuid)
                .map_err(|_| refusal("a UUID or a whole number of 64 bits")),
        }
    }

    fn read_guessing(&self, id: u64, now: UnixMs) -> Result<Decoded<'_>, Invalid> {
        let mut layout = self.default_layout();
        if id >> Layout::JS_BITS == 0 && layout.bits() > Layout::JS_BITS {
            layout = self.find(b"js")?;
        }
        let decoded = self.read(layout, id, now)?;
        if let Some(time) = decoded.time {
            require!(
                !is_future(layout, time, now),
                "in layout '{}', {id} is from the future ({time}); name its layout",
                layout.name()
            );
        }
        Ok(decoded)
    }

    #[inline(always)]
    fn read<'a>(&self, layout: &'a Layout, id: u64, now: UnixMs) -> Result<Decoded<'a>, Invalid> {
        let time = layout.time_of(id)?;
        let mut fields = SmallVec::new();
        for field in &layout.fields()[1..] {
            fields.push((field.name.as_str(), field.read(id)));
        }
        Ok(Decoded {
            layout: layout.name(),
            time: Some(time),
            fields,
            warning: unlikely(layout, time, now).or_else(|| self.other_sonyflake(layout, id, now)),
        })
    }

    /// Sonyflake's versions differ only in their epoch, so a small ID can be of either.
    fn other_sonyflake(&self, layout: &Layout, id: u64, now: UnixMs) -> Option<String> {
        if layout.name() != "sonyflake" {
            return None;
        }
        let version_2 = self.find(b"sonyflake2").ok()?;
        let time = version_2.time_of(id).ok()?;
        if is_future(version_2, time, now) {
            return None;
        }
        Some(format!(
            "if this is from Sonyflake v2, its layout is sonyflake2 and its time is {time}"
        ))
    }
}

fn is_future(layout: &Layout, time: UnixMs, now: UnixMs) -> bool {
    time > now.plus(layout.borrow() + CLOCK_SLACK)
}

fn unlikely(layout: &Layout, time: UnixMs, now: UnixMs) -> Option<String> {
    // A young layout has only early IDs, so for it the suspect span is a small part of its age.
    let first_days = FIRST_DAYS.min(now.since(layout.epoch()) / 50);
    let why = if is_future(layout, time, now) {
        "its time is in the future"
    } else if time.since(layout.epoch()) < first_days {
        "it is so small that its time is just after the epoch"
    } else {
        return None;
    };
    Some(format!("unlikely to be a snowflake of this layout: {why}"))
}

fn read_uuid<'a>(uuid: Uuid) -> Decoded<'a> {
    let time = uuid.get_timestamp().map(|time| time.to_unix());
    let time = time.map(|(seconds, nanos)| UnixMs(0).plus(Duration::new(seconds, nanos)));
    let time = time.filter(|time| *time == time.timestamp().into());
    Decoded {
        layout: "uuid",
        time,
        fields: smallvec![("version", uuid.get_version_num() as u64)],
        warning: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: UnixMs = UnixMs(1_800_000_000_000);

    fn decode(id: &str, layout: Option<&str>) -> Result<String, Invalid> {
        let catalog = Catalog::default();
        let Decoded {
            layout,
            time,
            fields,
            ..
        } = catalog.decode(id.as_bytes(), layout.map(str::as_bytes), NOW)?;
        Ok(format!(
            "{layout} {} {fields:?}",
            time.map_or("-".into(), |time| time.to_string())
        ))
    }

    #[test]
    fn the_size_of_an_id_suggests_its_layout() {
        let standard = (3_u64 << 52 | 5 << 12 | 9).to_string();
        assert_eq!(
            decode(&standard, None).unwrap(),
            r#"standard 2025-02-07T06:47:05.472Z [("worker", 5), ("sequence", 9)]"#
        );
        assert_eq!(
            decode("2162689", None).unwrap(),
            r#"js 2025-01-01T00:00:01.000Z [("worker", 1), ("sequence", 1)]"#
        );
    }

    #[test]
    fn an_id_from_the_future_needs_its_layout_named() {
        assert!(
            decode("1785223470585921538", None)
                .unwrap_err()
                .0
                .contains("name its layout")
        );
        assert!(
            decode("1785223470585921538", Some("twitter"))
                .unwrap()
                .contains("2024-04-30T08:23:37.892Z")
        );
        assert!(
            decode("1785223470585921538", Some("js"))
                .unwrap_err()
                .0
                .contains("does not fit")
        );
    }

    #[test]
    fn a_reading_that_may_well_be_wrong_says_so() {
        let catalog = Catalog::default();
        let warning = |id: &str, layout: Option<&str>| {
            let decoded = catalog.decode(id.as_bytes(), layout.map(str::as_bytes), NOW);
            decoded.unwrap().warning.unwrap_or_default()
        };
        for (id, layout, words) in [
            ("1042", None, "so small"),
            ("1800000000000", None, "so small"),
            ("1042", Some("twitter"), "so small"),
            ("9000000000000000000", Some("standard"), "future"),
            (
                "52908628377600011",
                Some("sonyflake"),
                "2026-01-01T00:00:00",
            ),
        ] {
            assert!(warning(id, layout).contains(words), "{id}");
        }
        for (id, layout) in [
            ("265060653109084796", None),
            ("52908628377600011", Some("sonyflake2")),
            ("533591991580950539", Some("sonyflake")),
        ] {
            assert_eq!(warning(id, layout), "", "{id}");
        }
    }

    /// The first is the example of RFC 9562.
    #[test]
    fn a_uuid_is_recognised() {
        let (v7, v4) = (
            "017F22E2-79B0-7CC3-98C4-DC0C0C07398F",
            "919108f7-52d1-4320-9bac-f847db4148a8",
        );
        assert_eq!(
            decode(v7, None).unwrap(),
            r#"uuid 2022-02-22T19:22:22.000Z [("version", 7)]"#
        );
        assert_eq!(decode(v4, None).unwrap(), r#"uuid - [("version", 4)]"#);
        assert!(decode(v4, Some("js")).is_err() && decode("-1", None).is_err());
    }
}
