//! `IDGEN.CREATE`, `IDGEN.ALTER` and `IDGEN.INFO`.

use std::collections::BTreeMap;

use super::description;
use crate::issue::{self, Change, Written};
use crate::model::OptionsPatch;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::{integer, shown, upper};
use crate::resp::{Replies, Value};

pub fn create(call: &mut Call<'_>) -> Handled {
    let with_value = ["START", "STEP", "MAX", "SCRAMBLE", "FORMAT", "TZ"];
    let given = Keywords::parse(call, &with_value, &["STRICT"])?;
    let kind = issue::tag_kind(
        given.number("SCRAMBLE")?,
        given.text("FORMAT")?,
        given.text("TZ")?,
    )?;
    let options = OptionsPatch {
        start: given.number("START")?,
        step: given.number("STEP")?,
        max: given.number("MAX")?,
        strict: Some(given.has("STRICT")),
    };
    let tag = call.word(1);
    let created = call.issuer().create(tag, kind, options)?;
    call.reply_when_ready(created, |_| Value::OK)
}

pub fn alter(call: &mut Call<'_>) -> Handled {
    let given = Keywords::parse(call, &["STEP", "MAX"], &["STRICT", "BUFFERED"])?;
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
    let issuer = call.issuer().clone();
    call.stream_later(async move {
        let info = issuer.tag_info(tag).await?;
        Ok(move |out: &mut Replies| {
            description::write(&info, out);
            Written::All
        })
    })
}

/// The keywords after a tag, each with its value if it takes one.
struct Keywords<'a>(BTreeMap<String, &'a [u8]>);

impl<'a> Keywords<'a> {
    fn parse(call: &Call<'a>, with_value: &[&str], bare: &[&str]) -> Result<Self, Error> {
        let syntax_error = |problem| Error::request(format_args!("syntax error: {problem}"));
        let mut found = BTreeMap::new();
        let mut words = call.request.from(2);
        while let Some(word) = words.next() {
            let keyword = upper(word);
            let value = if with_value.contains(&keyword.as_str()) {
                words
                    .next()
                    .ok_or_else(|| syntax_error(format!("{keyword} needs a value")))?
            } else if bare.contains(&keyword.as_str()) {
                word
            } else {
                let known = [with_value, bare].concat().join(", ");
                return Err(syntax_error(format!(
                    "'{}' is none of {known}",
                    shown(word)
                )));
            };
            if found.contains_key(&keyword) {
                return Err(syntax_error(format!("{keyword} is given twice")));
            }
            found.insert(keyword, value);
        }
        Ok(Self(found))
    }

    fn has(&self, keyword: &str) -> bool {
        self.0.contains_key(keyword)
    }

    /// A number that does not fit becomes 0, which validation refuses with the range allowed.
    fn number<T: TryFrom<i64> + Default>(&self, keyword: &str) -> Result<Option<T>, Error> {
        let Some(word) = self.0.get(keyword) else {
            return Ok(None);
        };
        Ok(Some(integer(word)?.try_into().unwrap_or_default()))
    }

    fn text(&self, keyword: &str) -> Result<Option<&'a str>, Error> {
        let Some(word) = self.0.get(keyword) else {
            return Ok(None);
        };
        match str::from_utf8(word) {
            Ok(text) => Ok(Some(text)),
            Err(_) => Err(Error::request(format_args!("{keyword} takes UTF-8 text"))),
        }
    }
}
