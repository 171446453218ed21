//! Looks ahead in a pipeline, so that tags are in the processor's cache when their commands run.
//!
//! With many tags, a command otherwise spends most of its time waiting for memory.

use smallvec::SmallVec;

use super::call::Call;
use crate::resp::{Limits, Parser};

const REQUESTS_AHEAD: usize = 32;

/// How far one connection has looked ahead.
#[derive(Default)]
pub struct Prefetcher {
    parser: Parser,
    /// How many of the coming requests have had their tags prefetched.
    prefetched: usize,
}

/// Prefetches the tags of the requests that follow this call, unless that is done already.
#[inline]
pub fn look_ahead(call: &mut Call<'_>) {
    if call.service.issuer.gains_by_prefetching() {
        prefetch(call);
    }
}

/// Kept apart, so that a handler stays small.
#[inline(never)]
fn prefetch(call: &mut Call<'_>) {
    let issuer = &call.service.issuer;
    let (_, mut ahead) = call.split_input();
    let Prefetcher { parser, prefetched } = &mut call.state.prefetcher;
    *prefetched = prefetched.saturating_sub(1);
    if *prefetched > 0 {
        return;
    }
    let mut hashes = SmallVec::<[_; REQUESTS_AHEAD]>::new();
    while hashes.len() < REQUESTS_AHEAD
        && let Ok(Some(request)) = parser.parse(ahead, Limits::Authenticated)
    {
        hashes.push(issuer.hash(request.get(1).unwrap_or_default()));
        ahead = &ahead[request.size()..];
    }
    issuer.prefetch(&hashes);
    *prefetched = hashes.len();
}

impl Prefetcher {
    /// Starts afresh, once the input has run out.
    pub fn reset(&mut self) {
        self.prefetched = 0;
        self.parser.shrink();
    }
}
