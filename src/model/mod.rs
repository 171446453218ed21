//! Plain values that know nothing of sockets, stores or tasks.

mod catalog;
mod decode;
mod document_time;
mod format;
mod glob;
mod key;
mod layout;
mod options;
mod pasted;
mod range;
mod run;
mod scramble;
mod shape;
mod site;
mod tag;
mod time;
mod token;

pub use catalog::Catalog;
pub use decode::Decoded;
pub use document_time::DocumentTime;
pub use format::{Format, Period, YearStart};
pub use glob::Glob;
pub use key::{Key, KeyRow};
pub use layout::{Field, Layout, LayoutSpec, Tick, WorkerId};
pub use options::{Options, OptionsPatch, Revision, TagKind, TagRow};
pub use pasted::pasted_id;
pub use range::RangeUse;
pub use run::{Run, Runs};
pub use scramble::Scramble;
pub use shape::Shape;
pub use site::Site;
pub use tag::Tag;
pub use time::TimeSpan;
pub use token::Token;

/// Why a value that a user gave cannot be used, in words meant for that user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Returns [`Invalid`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::model::Invalid(format!($($message)+)).into());
        }
    };
}
pub(crate) use require;
