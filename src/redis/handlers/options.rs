//! `IDGEN.CREATE`, `IDGEN.ALTER` and `IDGEN.INFO`.

use super::description;
use crate::issue::{self, Change, Written};
use crate::model::OptionsPatch;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::keywords::Keywords;
use crate::resp::{Replies, Value};

pub fn create(call: &mut Call<'_>) -> Handled {
    let with_value = [
        "START",
        "STEP",
        "MAX",
        "SCRAMBLE",
        "FORMAT",
        "TZ",
        "YEARSTART",
    ];
    let given = Keywords::parse(call, 2, &with_value, &["STRICT", "GAPLESS"])?;
    let kind = issue::tag_kind(
        given.number("SCRAMBLE")?,
        given.text("FORMAT")?,
        given.text("TZ")?,
        given.text("YEARSTART")?,
    )?;
    let options = OptionsPatch {
        start: given.number("START")?,
        step: given.number("STEP")?,
        max: given.number("MAX")?,
        strict: Some(given.has("STRICT")),
        gapless: Some(given.has("GAPLESS")),
    };
    let tag = call.word(1);
    let created = call.issuer().create(tag, kind, options)?;
    call.reply_when_ready(created, |_| Value::OK)
}

pub fn alter(call: &mut Call<'_>) -> Handled {
    let given = Keywords::parse(call, 2, &["STEP", "MAX"], &["STRICT", "BUFFERED"])?;
    let strict = match (given.has("STRICT"), given.has("BUFFERED")) {
        (true, true) => return Err(Error::request("a tag is STRICT or BUFFERED, not both")),
        (true, false) => Some(true),
        (false, true) => Some(false),
        (false, false) => None,
    };
    let alter = Change::Alter {
        step: given.number("STEP")?,
        max: given.number("MAX")?,
        strict,
    };
    let tag = call.word(1);
    let altered = call.issuer().change(tag, alter)?;
    call.reply_when_ready(altered, |_| Value::OK)
}

pub fn info(call: &mut Call<'_>) -> Handled {
    let tag = call.tag(1)?;
    let at = Keywords::parse(call, 2, &["AT"], &[])?.at()?;
    let info = match at {
        Some(time) => call.issuer().period_info(tag, time)?,
        None => call.issuer().tag_info(tag)?,
    };
    call.stream_when_ready(info, |info| {
        move |out: &mut Replies| {
            description::write(&info, out);
            Written::All
        }
    })
}
