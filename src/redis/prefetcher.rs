//! Looks ahead in a pipeline, so that tags are in the processor's cache when their commands run.
//!
//! With many tags, a command otherwise spends most of its time waiting for memory.

use crate::resp::{Limits, Parser};
use crate::segment::Segments;

/// Fewer tags than this stay in the cache by themselves.
const MANY_TAGS: usize = 8192;
const REQUESTS_AHEAD: usize = 32;

#[derive(Default)]
pub struct Prefetcher {
    parser: Parser,
    /// How many more draws it has already looked past.
    lead: usize,
}

impl Prefetcher {
    /// `ahead` is the input after the request that is running.
    #[inline]
    pub fn look(&mut self, mut ahead: &[u8], segments: &Segments) {
        if segments.tags_in_memory() < MANY_TAGS {
            return;
        }
        self.lead = self.lead.saturating_sub(1);
        if self.lead > 0 {
            return;
        }
        while self.lead < REQUESTS_AHEAD
            && let Ok(Some((request, length))) = self.parser.parse(ahead, Limits::Authenticated)
        {
            segments.prefetch(request.get(1).unwrap_or_default());
            (ahead, self.lead) = (&ahead[length..], self.lead + 1);
        }
    }

    pub fn rest(&mut self) {
        self.lead = 0;
        self.parser.shrink();
    }
}
