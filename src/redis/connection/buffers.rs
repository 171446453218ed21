//! Large buffers, which a thread lends to the connection that it is serving. An idle one has none.

use std::cell::RefCell;

use crate::resp::Replies;

/// Room for a batch of replies and the slice that completes it.
const LARGE: usize = 2 * Replies::BATCH_BYTES;

/// More than this is not worth copying out of a large buffer.
pub const SMALL: usize = 4096;

/// A connection borrows one buffer for its input and one for its replies.
const MOST_SPARES: usize = 2;

/// A buffer that has grown past this is freed.
const LARGEST_SPARE: usize = 4 * LARGE;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Makes `bytes` a large buffer.
pub fn borrow(bytes: &mut Vec<u8>) {
    if bytes.capacity() < LARGE {
        let mut large = SPARE
            .with_borrow_mut(Vec::pop)
            .unwrap_or_else(|| Vec::with_capacity(LARGE));
        large.extend_from_slice(bytes);
        *bytes = large;
    }
}

/// Returns the buffer, unless much of it is in use. What lies before `start` is done with.
pub fn give_back(bytes: &mut Vec<u8>, start: &mut usize) {
    if bytes.capacity() < LARGE || bytes.len() - *start > SMALL {
        return;
    }
    let rest = bytes[*start..].to_vec();
    *start = 0;
    let mut large = std::mem::replace(bytes, rest);
    large.clear();
    SPARE.with_borrow_mut(|spare| {
        if spare.len() < MOST_SPARES && large.capacity() <= LARGEST_SPARE {
            spare.push(large);
        }
    });
}
