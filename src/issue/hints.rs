//! What a protocol tells the node about its requests. None of it reads or moves a tag.

use super::Issuer;
use crate::segment::TagHash;

/// Fewer tags than this stay in the processor's cache by themselves.
const MANY_TAGS: usize = 8192;

impl Issuer {
    /// Notes that a caller treats some tag as the field of a hash, which an export must know.
    #[inline]
    pub fn note_hash_field(&self) {
        self.node().segments.note_hash_field();
    }

    /// Whether [`Self::prefetch`] is worth its cost.
    #[inline]
    pub fn gains_by_prefetching(&self) -> bool {
        self.node().segments.tags_in_memory() >= MANY_TAGS
    }

    /// Says that the tags are about to be drawn on.
    #[inline]
    pub fn prefetch(&self, tags: &[TagHash]) {
        self.node().segments.prefetch(tags);
    }

    #[inline]
    pub fn hash(&self, tag: &[u8]) -> TagHash {
        self.node().segments.hash(tag)
    }
}
