//! Why a request about a tag failed.

use crate::access::Denied;
use crate::clock::Disagreement;
use crate::model::{Invalid, Options, Site, Tag};
use crate::store::StoreError;

/// Why a draw, a change or a query failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SegmentError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("unknown tag '{0}'")]
    Unknown(Tag),
    #[error("this tag is formatted, and its IDs are text")]
    IdsAreText,
    #[error("this tag has no FORMAT, so it has no periods for a time to choose from")]
    NoPeriods,
    #[error("the IDs of this tag are not consecutive")]
    NotConsecutive,
    #[error(
        "tag '{tag}' may have reached {reached}, so setting it to {number} could issue IDs twice"
    )]
    Taken { tag: Tag, reached: u64, number: u64 },
    #[error("{number} is not an ID of site {site}, so another site may issue it")]
    OfAnotherSite { number: u64, site: Site },
    #[error(
        "{number} would move tag '{tag}' by more than its max_jump of {max_jump}, so nothing was \
         changed"
    )]
    Jump {
        tag: Tag,
        number: u64,
        max_jump: u64,
    },
    #[error("the increment is above the max_jump of {max_jump} for tag '{tag}'")]
    BlockTooLarge { tag: Tag, max_jump: u64 },
    #[error("tag '{0}' is formatted, so it cannot be SET")]
    SetOnFormatted(Tag),
    #[error("this tag is gapless, so each of its numbers needs a key")]
    NeedsKey,
    #[error("tag '{0}' is not gapless, so it keeps no keys")]
    TakesNoKey(Tag),
    #[error("this tag is exhausted: too few IDs are left up to its MAX of {0}")]
    Exhausted(u64),
    #[error("increment or decrement would overflow")]
    Overflow,
    /// An unfinished import may still bring the tag. This passes, and the store is well.
    #[error("this tag cannot be created yet: {0}")]
    Importing(String),
    #[error("no key can be numbered yet: {0}")]
    ImportingKeys(String),
    #[error("the transaction was not answered in time, and may have taken effect")]
    TransactionTimedOut,
    /// More requests need the store than it can take. A change may still have been stored.
    #[error(
        "this node is overloaded: more requests need the store than it can take in time; try \
         again later, or use fewer new tags"
    )]
    Overloaded,
    /// The date that a formatted tag would use is in dispute.
    #[error(transparent)]
    Clock(#[from] Disagreement),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl SegmentError {
    pub fn exhausted(options: &Options) -> Self {
        if options.last_id() == Options::MAX_ID {
            Self::Overflow
        } else {
            Self::Exhausted(options.last_id())
        }
    }
}
