//! The one place where a failure becomes a Redis error reply.

use std::borrow::Cow;
use std::fmt::{self, Display};

use crate::access::Denied;
use crate::issue::{self, Cause, Remedy, Retry, Stats, Written};
use crate::model::Invalid;
use crate::resp::{ProtocolError, Replies};
use crate::script::ScriptError;

/// An error reply. It is boxed, so that a handler's `Result` is one word.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// The reply's first word, by which clients tell errors apart.
    code: Cow<'static, str>,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(cause: Cause, code: &'static str, message: impl Display) -> Self {
        Self(Box::new(Details {
            cause,
            code: code.into(),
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

    pub fn with_code(mut self, code: impl Into<Cow<'static, str>>) -> Self {
        self.0.code = code.into();
        self
    }

    /// The answer to an `EXEC` that ran nothing because of this error.
    pub fn into_exec_abort(self) -> Self {
        let message = format_args!("Transaction discarded because of: {}", self.message());
        Self::new(self.0.cause, "EXECABORT", message)
    }

    /// The text after the code.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Counts the error, and writes it once.
    pub fn write(self, out: &mut Replies, stats: &Stats) {
        stats.count_errors(self.0.cause, 1, self.message());
        out.error(&self.0.code, self.message());
    }

    /// Counts the error for each of several requests, and returns what writes those replies.
    pub fn for_each_of(
        self,
        requests: u64,
        stats: &Stats,
    ) -> impl FnMut(&mut Replies) -> Written + Send + use<> {
        stats.count_errors(self.0.cause, requests, self.message());
        let mut left = requests;
        move |out| {
            while left > 0 {
                if out.is_full() {
                    return Written::Part;
                }
                out.error(&self.0.code, self.message());
                left -= 1;
            }
            Written::All
        }
    }
}

impl From<issue::Error> for Error {
    #[cold]
    fn from(error: issue::Error) -> Self {
        let code = match (error.cause(), error.retry()) {
            (Cause::Permission, _) => "NOPERM",
            (_, Retry::Never) => "ERR",
            (_, Retry::Later) => "TRYAGAIN",
        };
        let hint = match error.remedy() {
            None => "",
            Some(Remedy::CreateTag) => "; create it with IDGEN.CREATE",
            Some(Remedy::TakeText) => "; use IDGEN.SEG",
            Some(Remedy::TakeBatch) => "; use IDGEN.SEG tag count",
            Some(Remedy::RaiseAbove(number)) => {
                &format!("; to make later IDs higher than {number}, use IDGEN.RAISE")
            }
            Some(Remedy::Raise) => "; to move it that far, use IDGEN.RAISE",
            Some(Remedy::GiveKey) => "; use IDGEN.SEG tag KEY key",
            Some(Remedy::LeaveOutKey) => "; leave out KEY, or use a tag created with GAPLESS",
            Some(Remedy::Repeat) => "; send it again",
            Some(Remedy::RepeatAsRaise) => {
                "; a second SET of that number would fail, so send IDGEN.RAISE until it answers OK"
            }
            Some(Remedy::RaisePeriod) => "; to raise its current period, use IDGEN.RAISE",
        };
        Self::new(error.cause(), code, format_args!("{error}{hint}"))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0.code, self.message())
    }
}

/// A script may raise an error with a code of its own.
impl From<ScriptError> for Error {
    fn from(error: ScriptError) -> Self {
        let line = error.to_string();
        let (code, message) = line.split_once(' ').unwrap_or(("ERR", &line));
        let error = match error {
            ScriptError::Stopped(_) | ScriptError::TooLong => Self::limit(message),
            _ => Self::request(message),
        };
        error.with_code(code.to_owned())
    }
}

impl From<Denied> for Error {
    fn from(denied: Denied) -> Self {
        issue::Error::from(denied).into()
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
