//! `IDGEN.CREATE`, `IDGEN.ALTER` and `IDGEN.INFO`.

use std::collections::BTreeMap;

use crate::model::{Format, Options, Scramble, TagKind};
use crate::redis::call::{Call, Handled, integer, shown, upper};
use crate::redis::error::Error;
use crate::resp::Value;
use crate::segment::{Change, SegmentError};

/// The keywords after a tag, each with its value if it takes one.
struct Keywords<'a>(BTreeMap<String, &'a [u8]>);

impl<'a> Keywords<'a> {
    fn parse(call: &Call<'a>, with_value: &[&str], bare: &[&str]) -> Result<Self, Error> {
        let (mut found, mut words) = (BTreeMap::new(), call.request.from(2));
        while let Some(word) = words.next() {
            let keyword = upper(word);
            let value = if with_value.contains(&&*keyword) {
                words.next().ok_or_else(|| {
                    Error::request(format_args!("syntax error: {keyword} needs a value"))
                })?
            } else if bare.contains(&&*keyword) {
                word
            } else {
                let known = [with_value, bare].concat().join(", ");
                return Err(Error::request(format_args!(
                    "syntax error: '{}' is none of {known}",
                    shown(word)
                )));
            };
            if found.insert(keyword, value).is_some() {
                return Err(Error::request(format_args!(
                    "syntax error: {} is given twice",
                    upper(word)
                )));
            }
        }
        Ok(Self(found))
    }

    fn has(&self, keyword: &str) -> bool {
        self.0.contains_key(keyword)
    }

    /// A number that does not fit becomes 0, which validation refuses with the range allowed.
    fn number<T: TryFrom<i64> + Default>(&self, keyword: &str) -> Result<Option<T>, Error> {
        self.0
            .get(keyword)
            .map(|word| Ok(integer(word)?.try_into().unwrap_or_default()))
            .transpose()
    }

    fn text(&self, keyword: &str) -> Result<Option<&'a str>, Error> {
        let text = self
            .0
            .get(keyword)
            .map(|word| str::from_utf8(word))
            .transpose();
        text.map_err(|_| Error::request(format_args!("{keyword} takes UTF-8 text")))
    }
}

pub fn create(call: &mut Call<'_>) -> Handled {
    let given = Keywords::parse(
        call,
        &["START", "STEP", "MAX", "SCRAMBLE", "FORMAT", "TZ"],
        &["STRICT"],
    )?;
    let form = match (
        given.number("SCRAMBLE")?,
        given.text("FORMAT")?,
        given.text("TZ")?,
    ) {
        (None, None, None) => TagKind::Plain,
        (Some(digits), None, None) => {
            TagKind::Scrambled(Scramble::new(digits, rand::random())?.into())
        }
        (None, Some(pattern), zone) => {
            TagKind::Formatted(Format::new(pattern, zone.unwrap_or("UTC"))?.into())
        }
        (Some(_), Some(_), _) => {
            return Err(Error::request("a tag takes SCRAMBLE or FORMAT, not both"));
        }
        (_, None, Some(_)) => return Err(Error::request("TZ needs FORMAT")),
    };
    let default = Options::default();
    let options = Options {
        start: given.number("START")?.unwrap_or(default.start),
        step: given.number("STEP")?.unwrap_or(default.step),
        max: given.number("MAX")?.unwrap_or(default.max),
        strict: given.has("STRICT"),
        form,
        ..default
    };
    options.validate()?;
    change(call, Change::Create(options))
}

pub fn alter(call: &mut Call<'_>) -> Handled {
    let given = Keywords::parse(call, &["STEP", "MAX"], &["STRICT", "BUFFERED"])?;
    let strict = match (given.has("STRICT"), given.has("BUFFERED")) {
        (true, true) => return Err(Error::request("a tag is STRICT or BUFFERED, not both")),
        (strict, buffered) => (strict || buffered).then_some(strict),
    };
    change(
        call,
        Change::Alter {
            step: given.number("STEP")?,
            max: given.number("MAX")?,
            strict,
        },
    )
}

fn change(call: &mut Call<'_>, change: Change) -> Handled {
    let tag = call.tag(1)?;
    call.later(
        |service| async move { Ok(service.node.change(tag, change).await.map(|_| Value::OK)?) },
    )
}

pub fn info(call: &mut Call<'_>) -> Handled {
    let tag = call.tag(1)?;
    call.later(|service| async move {
        let segments = &service.node.segments;
        // What the node holds matters most while the store is down.
        let (row, stored) = match (segments.read_row(&tag).await, segments.row_in_memory(&tag)) {
            (Ok(row), _) => (row.ok_or_else(|| SegmentError::Unknown(tag.clone()))?, true),
            (Err(error), remembered) => (remembered.ok_or(error)?, false),
        };
        let Options {
            start,
            step,
            max,
            strict,
            form,
            ..
        } = row.options;
        let status = segments.status(&tag);
        let (digits, format) = match &form {
            TagKind::Plain => (None, None),
            TagKind::Scrambled(scramble) => (Some(u64::from(scramble.digits())), None),
            TagKind::Formatted(format) => (None, Some(format)),
        };
        let next_lease = status
            .as_ref()
            .map_or(if strict { 0 } else { step.into() }, |status| status.step);
        let status = status.unwrap_or_default();
        Ok(Value::map([
            ("start", start.into()),
            ("base_step", u64::from(step).into()),
            ("max", (max != Options::MAX_ID).then_some(max).into()),
            ("strict", strict.into()),
            ("scramble", digits.into()),
            ("format", format.map(|format| format.pattern()).into()),
            ("tz", format.map(|format| format.zone()).into()),
            ("floor", row.floor.into()),
            ("max_id", stored.then_some(row.max_id).into()),
            ("last_id", status.last_id.into()),
            ("step", next_lease.into()),
            ("buffered", status.buffered.into()),
            (
                "runway_seconds",
                status.runway_seconds.map(|seconds| seconds as u64).into(),
            ),
        ]))
    })
}
