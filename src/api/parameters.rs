//! The named values in a request's query or form.

use std::borrow::Cow;

use smallvec::SmallVec;
use url::form_urlencoded;

use super::problem::Problem;

/// Names and values, decoded.
#[derive(Default)]
pub struct Parameters<'a>(SmallVec<[(Cow<'a, str>, Cow<'a, str>); 1]>);

impl<'a> Parameters<'a> {
    /// Refuses whatever would be ignored, so that a caller's mistake does not get it wrong IDs.
    pub fn only(known: &[&str], query: &'a [u8], body: &[u8]) -> Result<Self, Problem> {
        if !body.is_empty() {
            return Err(Problem::request(
                "this route takes no body; put its parameters in the query",
            ));
        }
        let mut parameters = Self::default();
        for (name, value) in form_urlencoded::parse(query) {
            if !known.contains(&&*name) {
                return Err(Problem::request(format_args!(
                    "unknown parameter '{name:.64}'; this route takes [{}]",
                    known.join(", ")
                )));
            }
            if parameters.text(&name).is_some() {
                return Err(Problem::request(format_args!("{name} is given twice")));
            }
            parameters.0.push((name, value));
        }
        Ok(parameters)
    }

    /// Reads them as Spring does: the query comes before the form, and an empty value is none.
    pub fn any(query: &'a [u8], form: &'a [u8]) -> Self {
        let pairs = form_urlencoded::parse(query).chain(form_urlencoded::parse(form));
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(given, _)| given == name)?;
        Some(value)
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.text(name).map(str::as_bytes)
    }

    /// How many IDs the parameter asks for, which is 1 without it. The issuer checks the range.
    pub fn count(&self, name: &str) -> Result<u64, Problem> {
        self.text(name).map_or(Ok(1), |text| number(name, text))
    }
}

/// `what` names the text in an error.
pub fn number(what: &str, text: &str) -> Result<u64, Problem> {
    text.parse().map_err(|_| {
        Problem::request(format_args!(
            "{what} is a positive whole number of 64 bits, not '{text:.64}'"
        ))
    })
}
