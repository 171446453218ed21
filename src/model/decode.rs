//! Reading a snowflake or a UUID back into its parts.

use std::time::Duration;

use smallvec::{SmallVec, smallvec};
use uuid::Uuid;

use super::{Catalog, Invalid, Layout, require};
use crate::clock::UnixMs;

/// An ID from a node whose clock is a little ahead is not from the future.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub struct Decoded<'a> {
    pub layout: &'a str,
    /// `None` for a UUID that holds no time.
    pub time: Option<UnixMs>,
    /// The other fields, high to low.
    pub fields: SmallVec<[(&'a str, u64); 4]>,
}

impl Catalog {
    /// Reads `id` in the layout named, or else in the one that it seems to have.
    pub fn decode(
        &self,
        id: &[u8],
        layout: Option<&[u8]>,
        now: UnixMs,
    ) -> Result<Decoded<'_>, Invalid> {
        let Some(number) = str::from_utf8(id)
            .ok()
            .and_then(|digits| digits.parse::<u64>().ok())
        else {
            let uuid = Uuid::try_parse_ascii(id).ok().filter(|_| layout.is_none());
            let expected = if layout.is_none() {
                "a UUID or a whole number"
            } else {
                "a whole number"
            };
            let shown = || String::from_utf8_lossy(id);
            return uuid
                .map(read_uuid)
                .ok_or_else(|| Invalid(format!("'{:.64}' is not {expected} of 64 bits", shown())));
        };
        if let Some(name) = layout {
            return read(self.find(name)?, number);
        }
        let narrow =
            number >> Layout::JS_BITS == 0 && self.default_layout().bits() > Layout::JS_BITS;
        let guess = if narrow {
            self.find(b"js")?
        } else {
            self.default_layout()
        };
        let decoded = read(guess, number)?;
        let time = decoded.time.unwrap_or(now);
        require!(
            time <= now.plus(guess.borrow() + CLOCK_SLACK),
            "in layout '{}', {number} is from the future ({time}); name its layout",
            guess.name()
        );
        Ok(decoded)
    }
}

fn read(layout: &Layout, id: u64) -> Result<Decoded<'_>, Invalid> {
    let fields = layout.fields()[1..]
        .iter()
        .map(|field| (field.name.as_str(), field.read(id)))
        .collect();
    Ok(Decoded {
        layout: layout.name(),
        time: Some(layout.time_of(id)?),
        fields,
    })
}

fn read_uuid<'a>(uuid: Uuid) -> Decoded<'a> {
    let time = uuid.get_timestamp().map(|time| time.to_unix());
    let time = time.map(|(seconds, nanos)| UnixMs(0).plus(Duration::new(seconds, nanos)));
    let time = time.filter(|time| *time == time.timestamp().into());
    Decoded {
        layout: "uuid",
        time,
        fields: smallvec![("version", uuid.get_version_num() as u64)],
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
