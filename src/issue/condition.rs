//! What anybody may know of the node itself. Nothing here names a tag.

use super::Issuer;
use crate::clock::UnixMs;
use crate::model::Token;
use crate::store::StoreError;

/// How the node, and what it depends on, are doing at one moment.
pub struct Condition {
    pub node: Token,
    /// Why the last call to the store failed, if it did.
    pub store_trouble: Option<StoreError>,
    pub coordinator_trouble: Option<StoreError>,
    /// Why the store is in doubt, with the remedy, if it is.
    pub doubt: Option<StoreError>,
    /// Whether the clock is fit to make snowflakes.
    pub clock_ok: bool,
    /// How far the clock is ahead of its peers'.
    pub clock_offset_ms: i64,
}

impl Issuer {
    pub fn now(&self) -> UnixMs {
        self.node().clock.wall()
    }

    /// It comes from memory alone.
    pub fn condition(&self) -> Condition {
        let node = self.node();
        Condition {
            node: node.token(),
            store_trouble: node.segments.health().last_error(),
            coordinator_trouble: node.snowflakes.health().last_error(),
            doubt: node.doubt(),
            clock_ok: node.snowflakes.clock_ok(),
            clock_offset_ms: node.snowflakes.clock_offset_ms(),
        }
    }
}
