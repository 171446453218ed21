//! Bounds the memory of script replies that wait for their commit, or for the client to read.
//!
//! A short request can have a long reply, so the limits on input do not do that.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::redis::error::Error;
use crate::script::Reply;

const MAX_HELD_BYTES: usize = 16 << 20;
/// A reply this short is not counted, since it is no longer than a request.
const FREE_BYTES: usize = 64;

/// How many bytes of replies one connection's scripts hold.
#[derive(Clone, Default)]
pub struct ReplyBudget(Arc<AtomicUsize>);

/// A reply or an error, which counts against a [`ReplyBudget`] until it is dropped.
pub struct Held<T> {
    pub value: T,
    _share: Option<Share>,
}

struct Share {
    budget: ReplyBudget,
    bytes: usize,
}

impl ReplyBudget {
    /// Counts a script's result, or replaces it with an error if there is no room.
    pub fn hold(&self, result: Result<Reply, Error>) -> Result<Held<Reply>, Held<Error>> {
        let bytes = match &result {
            Ok(reply) => bytes_in(reply),
            Err(error) => error.message().len(),
        };
        let mut share = None;
        if bytes > FREE_BYTES {
            if self.0.load(Relaxed) + bytes > MAX_HELD_BYTES {
                let error = Error::limit(format_args!(
                    "the replies of this connection's scripts are above {MAX_HELD_BYTES} bytes; \
                     send fewer at a time"
                ));
                return Err(Held::new(error, None));
            }
            self.0.fetch_add(bytes, Relaxed);
            let budget = self.clone();
            share = Some(Share { budget, bytes });
        }
        match result {
            Ok(reply) => Ok(Held::new(reply, share)),
            Err(error) => Err(Held::new(error, share)),
        }
    }
}

impl<T> Held<T> {
    fn new(value: T, share: Option<Share>) -> Self {
        Self {
            value,
            _share: share,
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Relaxed);
    }
}

fn bytes_in(reply: &Reply) -> usize {
    match reply {
        Reply::Nil | Reply::Integer(_) => 0,
        Reply::Bulk(bytes) => bytes.len(),
        Reply::Status(line) | Reply::Error(line) => line.len(),
        Reply::Array(items) => size_of_val(&items[..]) + items.iter().map(bytes_in).sum::<usize>(),
    }
}
