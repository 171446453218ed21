//! The usual case of a command on one tag, and much the quickest: memory has the answer.

use super::call::Call;
use super::{cluster, prefetcher};

/// Answers by `from_memory` if that can, and returns whether it did. It goes on to the requests
/// that follow and differ only in their tag.
///
/// `from_memory` writes the whole reply for a tag, or else does nothing and returns `None`.
#[inline(always)]
pub fn answer(
    call: &mut Call<'_>,
    tag: &[u8],
    from_memory: impl Fn(&mut Call<'_>, &[u8]) -> Option<()>,
) -> bool {
    prefetcher::look_ahead(call);
    if !call.is_next() || from_memory(call, tag).is_none() {
        return false;
    }
    // A hash's field is a tag with a longer name than the key's.
    if tag.len() == call.word(1).len() {
        call.answer_similar(|call, tag| {
            if !cluster::serves(call, tag) {
                return None;
            }
            prefetcher::look_ahead(call);
            from_memory(call, tag)
        });
    }
    true
}
