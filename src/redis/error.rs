//! The one place where a failure becomes a Redis error reply.

use std::fmt::Display;

use crate::issue::{self, Cause, Remedy, Retry, Stats, Written};
use crate::model::Invalid;
use crate::resp::{ProtocolError, Replies};

/// An error reply. It is boxed, so that a handler's `Result` is one word.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// The reply's first word, by which clients tell errors apart.
    code: &'static str,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(cause: Cause, code: &'static str, message: impl Display) -> Self {
        Self(Box::new(Details {
            cause,
            code,
            message: message.to_string(),
        }))
    }

    pub fn request(message: impl Display) -> Self {
        Self::new(Cause::Request, "ERR", message)
    }

    pub fn limit(message: impl Display) -> Self {
        Self::new(Cause::Limit, "ERR", message)
    }

    pub fn syntax() -> Self {
        Self::request("syntax error")
    }

    pub fn not_an_integer() -> Self {
        Self::request("value is not an integer or out of range")
    }

    #[cold]
    pub fn wrong_arity(command: &str) -> Self {
        Self::request(format_args!(
            "wrong number of arguments for '{command}' command"
        ))
    }

    /// The text after the code.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Counts the error, and writes it once.
    pub fn write(self, out: &mut Replies, stats: &Stats) {
        stats.count_errors(self.0.cause, 1);
        out.error(self.0.code, self.message());
    }

    /// Counts the error for each of several requests, and returns what writes those replies.
    pub fn for_each_of(
        self,
        requests: u64,
        stats: &Stats,
    ) -> impl FnMut(&mut Replies) -> Written + Send + use<> {
        stats.count_errors(self.0.cause, requests);
        let mut left = requests;
        move |out| {
            while left > 0 {
                if out.is_full() {
                    return Written::Part;
                }
                out.error(self.0.code, self.message());
                left -= 1;
            }
            Written::All
        }
    }
}

impl From<issue::Error> for Error {
    #[cold]
    fn from(error: issue::Error) -> Self {
        let code = match error.retry() {
            Retry::Never => "ERR",
            Retry::Later => "TRYAGAIN",
        };
        let hint = match error.remedy() {
            None => "",
            Some(Remedy::CreateTag) => "; create it with IDGEN.CREATE",
            Some(Remedy::TakeText) => "; use IDGEN.SEG",
            Some(Remedy::TakeBatch) => "; use IDGEN.SEG tag count",
            Some(Remedy::RaiseAbove(number)) => {
                &format!("; to make later IDs higher than {number}, use IDGEN.RAISE")
            }
            Some(Remedy::RaisePeriod) => "; to raise its current period, use IDGEN.RAISE",
        };
        Self::new(error.cause(), code, format_args!("{error}{hint}"))
    }
}

impl From<Invalid> for Error {
    fn from(error: Invalid) -> Self {
        Self::request(error)
    }
}

impl From<ProtocolError> for Error {
    fn from(error: ProtocolError) -> Self {
        Self::new(
            Cause::Protocol,
            "ERR",
            format_args!("Protocol error: {error}"),
        )
    }
}
