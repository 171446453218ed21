//! Why a request failed, and what its caller can do about it. No text here names a protocol's
//! commands or routes.

use std::fmt::{self, Display};

use crate::access::Denied;
use crate::model::Invalid;
use crate::node::ChangeError;
use crate::segment::SegmentError;
use crate::snowflake::SnowflakeError;
use crate::store::StoreError;

/// A failed request. It is boxed, so that a `Result` on the request path stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    cause: Cause,
    retry: Retry,
    remedy: Option<Remedy>,
    /// What failed, where the reason does not say so itself.
    context: Option<&'static str>,
    reason: String,
}

/// The class under which an error is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Request,
    Auth,
    /// The user is known, and may not do this.
    Permission,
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

/// Whether the same request can succeed later, or on another node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    Later,
}

/// Another request that would help. Each protocol says how to send it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    CreateTag,
    /// Ask for IDs in a way that can answer with text.
    TakeText,
    /// Ask for a list of IDs, and not for a block.
    TakeBatch,
    /// Raise the tag above this number, without asking to own the number.
    RaiseAbove(u64),
    /// Raise the tag, without asking to own the numbers that it passes.
    Raise,
    /// Raise a formatted tag's current period.
    RaisePeriod,
    /// Repeat a change that is stored, to wait for the other nodes again.
    Repeat,
    /// The same for a change that sets a number. Its repeat would find that number taken.
    RepeatAsRaise,
    /// Ask for one ID, with a key.
    GiveKey,
    LeaveOutKey,
}

impl Cause {
    pub const ALL: [Self; 12] = [
        Self::Request,
        Self::Auth,
        Self::Permission,
        Self::Protocol,
        Self::Limit,
        Self::Exhausted,
        Self::Store,
        Self::Coordinator,
        Self::Unconfirmed,
        Self::Clock,
        Self::Workers,
        Self::Overload,
    ];

    /// Its name in metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Auth => "auth",
            Self::Permission => "permission",
            Self::Protocol => "protocol",
            Self::Limit => "limit",
            Self::Exhausted => "exhausted",
            Self::Store => "store",
            Self::Coordinator => "coordinator",
            Self::Unconfirmed => "unconfirmed",
            Self::Clock => "clock",
            Self::Workers => "workers",
            Self::Overload => "overload",
        }
    }
}

impl Error {
    pub fn cause(&self) -> Cause {
        self.0.cause
    }

    pub fn retry(&self) -> Retry {
        self.0.retry
    }

    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// The message without its opening, for a caller that says what failed in its own words.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    #[cold]
    pub(super) fn new(cause: Cause, retry: Retry, reason: impl Display) -> Self {
        Self(Box::new(Details {
            cause,
            retry,
            remedy: None,
            context: None,
            reason: reason.to_string(),
        }))
    }

    pub(super) fn request(reason: impl Display) -> Self {
        Self::new(Cause::Request, Retry::Never, reason)
    }

    /// This error, as the outcome of a change that sets a number.
    pub(super) fn of_set(self) -> Self {
        match self.remedy() {
            Some(Remedy::Repeat) => self.with_remedy(Remedy::RepeatAsRaise),
            _ => self,
        }
    }

    fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    fn with_context(mut self, context: &'static str) -> Self {
        self.0.context = Some(context);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(context) = self.0.context {
            write!(f, "{context}: ")?;
        }
        f.write_str(self.reason())
    }
}

impl std::error::Error for Error {}

impl From<Invalid> for Error {
    fn from(error: Invalid) -> Self {
        Self::request(error)
    }
}

impl From<Denied> for Error {
    fn from(denied: Denied) -> Self {
        Self::new(Cause::Permission, Retry::Never, denied)
    }
}

impl From<SegmentError> for Error {
    fn from(error: SegmentError) -> Self {
        use SegmentError::*;
        match error {
            Invalid(_) | NoPeriods => Self::request(error),
            Denied(denied) => denied.into(),
            Unknown(_) => Self::request(error).with_remedy(Remedy::CreateTag),
            IdsAreText => Self::request(error).with_remedy(Remedy::TakeText),
            NotConsecutive => Self::request(error).with_remedy(Remedy::TakeBatch),
            Taken { number, .. } | OfAnotherSite { number, .. } | Jump { number, .. } => {
                Self::request(error).with_remedy(Remedy::RaiseAbove(number))
            }
            BlockTooLarge { .. } => Self::request(error).with_remedy(Remedy::Raise),
            SetOnFormatted(_) => Self::request(error).with_remedy(Remedy::RaisePeriod),
            NeedsKey => Self::request(error).with_remedy(Remedy::GiveKey),
            TakesNoKey(_) => Self::request(error).with_remedy(Remedy::LeaveOutKey),
            Exhausted(_) | Overflow => Self::new(Cause::Exhausted, Retry::Never, error),
            TransactionTimedOut | Overloaded => Self::new(Cause::Overload, Retry::Later, error),
            Clock(_) => Self::new(Cause::Clock, Retry::Later, error),
            Importing(_) | ImportingKeys(_) | Store(StoreError::Locked(_)) => {
                Self::new(Cause::Store, Retry::Later, error)
            }
            Store(StoreError::Rejected(_)) => Self::new(Cause::Store, Retry::Never, error),
            Store(StoreError::Unavailable(_)) => Self::new(Cause::Store, Retry::Later, error)
                .with_context("the store is unavailable"),
        }
    }
}

impl From<ChangeError> for Error {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Segment(error) => error.into(),
            ChangeError::Unconfirmed(error) => {
                Self::new(Cause::Unconfirmed, Retry::Later, error).with_remedy(Remedy::Repeat)
            }
        }
    }
}

impl From<SnowflakeError> for Error {
    fn from(error: SnowflakeError) -> Self {
        use SnowflakeError::*;
        let (cause, retry) = match error {
            Expired { .. } => (Cause::Exhausted, Retry::Never),
            ClockBehind(_) | BeforeEpoch(_) | ClockDisagrees(_) => (Cause::Clock, Retry::Later),
            NoFreeWorker { .. } => (Cause::Workers, Retry::Later),
            Overloaded(_) => (Cause::Overload, Retry::Later),
            Coordinator(StoreError::Rejected(_)) => (Cause::Coordinator, Retry::Never),
            Coordinator(_) => (Cause::Coordinator, Retry::Later),
        };
        Self::new(cause, retry, error)
    }
}
