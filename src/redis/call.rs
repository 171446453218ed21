//! What a handler is given: its request, and the ways to answer it.
//!
//! Replies must leave in the order of their requests. Most commands run only once every earlier
//! reply has been written, and may write at once. A command that runs ahead must answer by
//! [`Call::stream`] or its relatives, which queue the reply; [`Call::out`] asserts that.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Service;
use super::error::Error;
use super::pending::{PendingReply, WriteReply};
use super::state::State;
use super::words::{positive, shown};
use crate::issue::{Issuer, MaybeReady, Queueing, Written};
use crate::model::Tag;
use crate::resp::{self, Replies, Request, Value};

/// The most identical requests that are answered as one.
const MOST_REPEATS: usize = 4096;

/// The most similar requests that one call answers. Identical ones may follow, and are quicker.
const MOST_SIMILAR: usize = 128;

/// What a handler returns. An error is the reply to every request that the call stands for.
pub type Handled = Result<(), Error>;

/// One request on its way to an answer, or several in a row.
pub struct Call<'a> {
    pub request: Request<'a>,
    pub service: &'a Arc<Service>,
    pub state: &'a mut State,
    out: &'a mut Replies,
    pending: &'a mut VecDeque<PendingReply>,
    /// The input from this request on.
    input: &'a [u8],
    /// How many requests the call stands for, and how many bytes they take up.
    requests: u64,
    size: usize,
    holds_later_commands: bool,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(
        request: Request<'a>,
        input: &'a [u8],
        service: &'a Arc<Service>,
        state: &'a mut State,
        out: &'a mut Replies,
        pending: &'a mut VecDeque<PendingReply>,
    ) -> Self {
        Self {
            request,
            service,
            state,
            out,
            pending,
            input,
            requests: 1,
            size: request.size(),
            holds_later_commands: false,
        }
    }

    /// This connection's own handle.
    #[inline]
    pub fn issuer(&mut self) -> &mut Issuer {
        &mut self.state.issuer
    }

    /// An argument that the command's arity guarantees.
    #[inline]
    pub fn word(&self, index: usize) -> &'a [u8] {
        self.request.get(index).unwrap_or_default()
    }

    pub fn tag(&self, index: usize) -> Result<Tag, Error> {
        Ok(Tag::parse(self.word(index))?)
    }

    /// The count at `index`, if there is one. It must be the last word of the request.
    #[inline]
    pub fn optional_count(&self, index: usize) -> Result<Option<u64>, Error> {
        if self.request.len() > index + 1 {
            return Err(Error::wrong_arity(&self.command_name()));
        }
        self.request.get(index).map(positive).transpose()
    }

    /// In lower case, as Redis's errors have it.
    pub fn command_name(&self) -> String {
        shown(self.word(0)).to_lowercase()
    }

    /// Takes on the identical requests that follow this one, and returns how many there are in all.
    #[inline]
    pub fn take_repeats(&mut self) -> u64 {
        self.stand_for(resp::repeats(self.input, self.request.size(), MOST_REPEATS) as u64);
        self.requests
    }

    /// Stands for only the first `count` repeats. The rest stay in the input, and come round again.
    #[inline]
    pub fn answer_only(&mut self, count: u64) {
        assert!(
            (1..=self.requests).contains(&count),
            "replies must match requests"
        );
        self.stand_for(count);
    }

    #[inline]
    fn stand_for(&mut self, repeats: u64) {
        self.requests = repeats;
        self.size = repeats as usize * self.request.size();
    }

    /// Goes on from a reply that is written to the requests that follow, while they differ from
    /// this one only in their first argument. `answer` is given that argument. It writes the whole
    /// reply, or else does nothing and returns `None`, which leaves the request in the input.
    #[inline(always)]
    pub fn answer_similar(&mut self, mut answer: impl FnMut(&mut Self, &[u8]) -> Option<()>) {
        let Some(similar) = self.request.similar().filter(|_| self.requests == 1) else {
            return;
        };
        for (argument, size) in similar.take(MOST_SIMILAR) {
            if answer(self, argument).is_none() {
                break;
            }
            self.requests += 1;
            self.size += size;
        }
    }

    /// How many requests the call stands for.
    #[inline]
    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// How many bytes of the input they take up.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Those bytes, and the input after them.
    #[inline]
    pub fn split_input(&self) -> (&'a [u8], &'a [u8]) {
        self.input.split_at(self.size)
    }

    /// Keeps later commands from running ahead until this one has been answered.
    pub fn hold_later_commands(&mut self) {
        self.holds_later_commands = true;
    }

    #[inline]
    pub fn holds_later_commands(&self) -> bool {
        self.holds_later_commands
    }

    /// Whether every earlier reply has been written.
    #[inline]
    pub fn is_next(&self) -> bool {
        self.pending.is_empty()
    }

    /// A draw that runs ahead must not pass this connection's earlier ones, or its IDs would fall.
    #[inline]
    pub fn queueing(&self) -> Queueing {
        if self.is_next() {
            Queueing::Any
        } else {
            Queueing::AfterWaiters
        }
    }

    /// Where to write the reply at once.
    #[inline]
    pub fn out(&mut self) -> &mut Replies {
        assert!(self.is_next(), "a reply must not pass earlier ones");
        self.out
    }

    pub fn reply(&mut self, value: impl Into<Value>) -> Handled {
        self.stream(write_whole(value.into()))
    }

    /// Answers with what `work` comes to. It begins when every earlier reply has been written.
    pub fn reply_later<F, T>(&mut self, work: impl FnOnce(Issuer) -> F) -> Handled
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
        T: Into<Value>,
    {
        let work = work(self.state.issuer.clone());
        self.stream_later(async move { Ok(write_whole(work.await?.into())) })
    }

    /// Answers with `show` of the result, now or when it comes.
    #[inline]
    pub fn reply_when_ready<T: Send + 'static>(
        &mut self,
        result: MaybeReady<T>,
        show: fn(T) -> Value,
    ) -> Handled {
        self.stream_when_ready(result, move |value| write_whole(show(value)))
    }

    /// Answers a part at a time.
    #[inline]
    pub fn stream(&mut self, write: impl WriteReply) -> Handled {
        self.write_or_queue(write);
        Ok(())
    }

    pub fn stream_later<W: WriteReply>(
        &mut self,
        work: impl Future<Output = Result<W, Error>> + Send + 'static,
    ) -> Handled {
        let stats = self.state.issuer.stats().clone();
        self.pending
            .push_back(PendingReply::after(work, self.requests, stats));
        Ok(())
    }

    /// Answers by the writer that is made of the result, now or when it comes.
    #[inline]
    pub fn stream_when_ready<T: Send + 'static, W: WriteReply>(
        &mut self,
        result: MaybeReady<T>,
        writer: impl FnOnce(T) -> W + Send + 'static,
    ) -> Handled {
        match result {
            MaybeReady::Ready(value) => self.stream(writer(value)),
            MaybeReady::Pending(work) => self.stream_later(async move { Ok(writer(work.await?)) }),
        }
    }

    /// Answers nothing, and leaves the request in the input until `wait` has ended.
    #[cold]
    pub fn run_again_after(&mut self, wait: impl Future<Output = ()> + Send + 'static) -> Handled {
        self.stand_for(0);
        self.hold_later_commands();
        self.stream_later(async move {
            wait.await;
            Ok(|_: &mut Replies| Written::All)
        })
    }

    /// Answers every request that the call stands for with the error.
    #[cold]
    pub fn fail(&mut self, error: Error) {
        let write = error.for_each_of(self.requests, self.state.issuer.stats());
        self.write_or_queue(write);
    }

    /// Allocates only if the reply cannot be finished here and now.
    #[inline]
    fn write_or_queue(&mut self, mut write: impl WriteReply) {
        if !self.is_next() || write(self.out) == Written::Part {
            self.pending.push_back(PendingReply::ready(write));
        }
    }
}

#[inline]
fn write_whole(value: Value) -> impl WriteReply {
    move |out: &mut Replies| {
        value.write(out);
        Written::All
    }
}
