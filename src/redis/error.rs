//! The one place where a failure becomes wire text.

use crate::model::Invalid;
use crate::node::ChangeError;
use crate::resp::{ProtocolError, Replies};
use crate::segment::SegmentError;
use crate::snowflake::SnowflakeError;
use crate::store::StoreError;

/// The values of the `cause` label of `idgen_errors_total`.
pub const CAUSES: [&str; 11] = [
    "request",
    "auth",
    "protocol",
    "limit",
    "exhausted",
    "store",
    "coordinator",
    "unconfirmed",
    "clock",
    "workers",
    "overload",
];

/// Boxed, so that a handler's `Result` is one word.
#[derive(Debug)]
pub struct Error(Box<(Cause, String)>);

/// In the order of [`CAUSES`].
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Request,
    Auth,
    Protocol,
    Limit,
    Exhausted,
    Store,
    Coordinator,
    Unconfirmed,
    Clock,
    Workers,
    Overload,
}

impl Error {
    /// `text` begins with the error's code.
    pub fn coded(cause: Cause, text: impl Into<String>) -> Self {
        Self(Box::new((cause, text.into())))
    }

    /// For what will not pass by itself.
    pub fn permanent(cause: Cause, text: impl std::fmt::Display) -> Self {
        Self::coded(cause, format!("ERR {text}"))
    }

    fn passing(cause: Cause, text: impl std::fmt::Display) -> Self {
        Self::coded(cause, format!("TRYAGAIN {text}"))
    }

    pub fn request(text: impl std::fmt::Display) -> Self {
        Self::permanent(Cause::Request, text)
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

    pub fn text(&self) -> &str {
        &self.0.1
    }

    pub fn write(&self, out: &mut Replies) {
        metrics::counter!("idgen_errors_total", "cause" => CAUSES[self.0.0 as usize]).increment(1);
        out.error(self.text());
    }
}

impl From<Invalid> for Error {
    fn from(error: Invalid) -> Self {
        Self::request(error)
    }
}

impl From<ProtocolError> for Error {
    fn from(error: ProtocolError) -> Self {
        Self::permanent(Cause::Protocol, format_args!("Protocol error: {error}"))
    }
}

impl From<SegmentError> for Error {
    fn from(error: SegmentError) -> Self {
        match error {
            SegmentError::Invalid(_) | SegmentError::Unknown(_) => Self::request(error),
            SegmentError::Exhausted(_) | SegmentError::Overflow => {
                Self::permanent(Cause::Exhausted, error)
            }
            SegmentError::Importing(_) => Self::passing(Cause::Store, error),
            SegmentError::Store(StoreError::Rejected(why)) => Self::permanent(Cause::Store, why),
            SegmentError::Store(StoreError::Unavailable(why)) => Self::passing(
                Cause::Store,
                format_args!("the store is unavailable: {why}"),
            ),
        }
    }
}

impl From<ChangeError> for Error {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Segment(error) => error.into(),
            ChangeError::Unconfirmed(error) => Self::passing(Cause::Unconfirmed, error),
        }
    }
}

impl From<SnowflakeError> for Error {
    fn from(error: SnowflakeError) -> Self {
        use SnowflakeError::*;
        match error {
            Expired { .. } => Self::permanent(Cause::Exhausted, error),
            ClockBehind(_) | BeforeEpoch(_) | ClockDisagrees(_) => {
                Self::passing(Cause::Clock, error)
            }
            NoFreeWorker { .. } => Self::passing(Cause::Workers, error),
            Overloaded(_) => Self::passing(Cause::Overload, error),
            Coordinator(StoreError::Unavailable(_)) => Self::passing(Cause::Coordinator, error),
            Coordinator(StoreError::Rejected(_)) => Self::permanent(Cause::Coordinator, error),
        }
    }
}
