//! Replies that wait for the store, or are too long to write at once.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::maybe_done;

use super::error::Error;
use crate::issue::{Stats, Written};
use crate::resp::Replies;

/// Writes the next part of a reply each time that it is called.
pub trait WriteReply: FnMut(&mut Replies) -> Written + Send + 'static {}

impl<W: FnMut(&mut Replies) -> Written + Send + 'static> WriteReply for W {}

/// A reply that has not been written in full.
pub struct PendingReply(Box<PollWrite>);

/// Without a place to write to, it only does the work.
type PollWrite = dyn FnMut(Option<&mut Replies>, &mut Context<'_>) -> Poll<Written> + Send;

impl PendingReply {
    pub fn ready(mut write: impl WriteReply) -> Self {
        Self(Box::new(move |out, _| match out {
            Some(out) => Poll::Ready(write(out)),
            None => Poll::Pending,
        }))
    }

    /// The reply that `work` comes to. If it fails, each of the `requests` gets the error.
    pub fn after<W: WriteReply>(
        work: impl Future<Output = Result<W, Error>> + Send + 'static,
        requests: u64,
        stats: Arc<Stats>,
    ) -> Self {
        let work = async move {
            work.await
                .map_err(|error| error.for_each_of(requests, &stats))
        };
        let mut work = Box::pin(maybe_done(work));
        Self(Box::new(move |out, cx| {
            ready!(work.as_mut().poll(cx));
            let Some(out) = out else {
                return Poll::Pending;
            };
            Poll::Ready(
                match work.as_mut().output_mut().expect("the work is done") {
                    Ok(write) => write(out),
                    Err(write_errors) => write_errors(out),
                },
            )
        }))
    }

    /// Writes the next part. Work begins at the first call, so only after every earlier reply.
    pub fn poll_write(&mut self, out: &mut Replies, cx: &mut Context<'_>) -> Poll<Written> {
        (self.0)(Some(out), cx)
    }

    /// Goes on with the work, and writes nothing.
    pub fn work(&mut self, cx: &mut Context<'_>) {
        let _ = (self.0)(None, cx);
    }
}
