//! The options at the end of a command, which may come in any order.

use std::collections::BTreeMap;

use super::call::Call;
use super::error::Error;
use super::words::{integer, shown, upper};
use crate::model::DocumentTime;

/// The keywords of a request, each with its value if it takes one.
pub struct Keywords<'a>(BTreeMap<String, &'a [u8]>);

impl<'a> Keywords<'a> {
    /// Reads the words from the index `first` on.
    pub fn parse(
        call: &Call<'a>,
        first: usize,
        with_value: &[&str],
        bare: &[&str],
    ) -> Result<Self, Error> {
        let syntax_error = |problem| Error::request(format_args!("syntax error: {problem}"));
        let mut found = BTreeMap::new();
        let mut words = call.request.from(first);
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

    pub fn has(&self, keyword: &str) -> bool {
        self.0.contains_key(keyword)
    }

    /// A number that does not fit becomes 0, which validation refuses with the range allowed.
    pub fn number<T: TryFrom<i64> + Default>(&self, keyword: &str) -> Result<Option<T>, Error> {
        let Some(word) = self.0.get(keyword) else {
            return Ok(None);
        };
        Ok(Some(integer(word)?.try_into().unwrap_or_default()))
    }

    /// The value of `AT`.
    pub fn at(&self) -> Result<Option<DocumentTime>, Error> {
        let Some(word) = self.0.get("AT") else {
            return Ok(None);
        };
        Ok(Some(DocumentTime::parse(word)?))
    }

    pub fn bytes(&self, keyword: &str) -> Option<&'a [u8]> {
        self.0.get(keyword).copied()
    }

    pub fn text(&self, keyword: &str) -> Result<Option<&'a str>, Error> {
        let Some(word) = self.0.get(keyword) else {
            return Ok(None);
        };
        match str::from_utf8(word) {
            Ok(text) => Ok(Some(text)),
            Err(_) => Err(Error::request(format_args!("{keyword} takes UTF-8 text"))),
        }
    }
}
