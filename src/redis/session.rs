//! One connection's commands, run in order on the thread that read them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};

use super::call::{self, Call, Handled, Owed, Written};
use super::error::{Cause, Error};
use super::handlers::transaction;
use super::state::State;
use super::table::{self, Mode};
use super::{Client, Service};
use crate::resp::{Limits, Parser, Replies};

/// Keeps a turn short when commands are many and their replies small.
const CALLS_PER_TURN: usize = 2048;

/// How many requests of one pipeline may wait for leases together.
const MOST_WAITING: usize = 2048;

pub struct Session {
    service: Arc<Service>,
    parser: Parser,
    state: State,
    owed: VecDeque<Owed>,
    /// Everything owed is a draw on a tag, so more draws may join in.
    only_draws_owed: bool,
    /// What is left of the transaction being executed. It runs before any more input.
    executing: BytesMut,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    NeedsInput,
    /// The task will be woken when the next reply is ready.
    Waiting,
    /// There is more to do once the replies are sent and others have had a turn.
    TurnOver,
    Closing,
}

impl Session {
    /// `None` if the server has all the connections that it may; [`Self::refusal`] is the reply.
    pub fn open(service: &Arc<Service>, address: String) -> Option<Self> {
        let state = State::new(
            service.clients.admit(address)?,
            !service.passwords.required(),
        );
        let (parser, owed, only_draws_owed, executing) = Default::default();
        Some(Self {
            service: service.clone(),
            parser,
            state,
            owed,
            only_draws_owed,
            executing,
        })
    }

    pub fn refusal() -> Vec<u8> {
        let mut out = Replies::default();
        Error::permanent(Cause::Limit, "max number of clients reached").write(&mut out);
        out.bytes
    }

    pub fn client(&self) -> &Client {
        &self.state.client
    }

    /// Whether only more input can give it anything to do.
    pub fn is_idle(&self) -> bool {
        self.owed.is_empty() && self.executing.is_empty() && !self.state.closing
    }

    /// Runs commands from the front of `input`, and moves it past them.
    pub fn run(&mut self, input: &mut &[u8], out: &mut Replies, cx: &mut Context<'_>) -> Pause {
        let pause = (0..CALLS_PER_TURN)
            .find_map(|_| self.step(input, out, cx))
            .unwrap_or(Pause::TurnOver);
        if self.state.commands > 0 {
            self.service
                .commands
                .fetch_add(std::mem::take(&mut self.state.commands), Ordering::Relaxed);
            let tallies = self
                .service
                .issued
                .iter()
                .zip(std::mem::take(&mut self.state.issued));
            tallies
                .filter(|(_, count)| *count > 0)
                .for_each(|(counter, count)| counter.increment(count));
        }
        if pause == Pause::NeedsInput {
            self.parser.shrink();
            self.state.prefetcher.rest();
            self.owed.shrink_to(4);
        }
        pause
    }

    /// Counts `unprocessed` bytes, and those of a transaction, against the limits on input.
    pub fn account(&self, unprocessed: usize) {
        let queued = self
            .state
            .transaction
            .as_ref()
            .map_or(0, |transaction| transaction.queued.len());
        self.service.clients.account(
            &self.state.client,
            unprocessed + queued + self.executing.len(),
        );
    }

    /// Drops everything that is not yet answered, and says why.
    pub fn evict(&mut self, out: &mut Replies) {
        (self.state.transaction, self.executing, self.owed) = Default::default();
        self.account(0);
        let limits = self.service.clients.limits_text();
        tracing::warn!(
            client = self.state.client.address,
            "closing a connection that holds too much input"
        );
        let text = format_args!(
            "too much unprocessed input (the limit is {limits}); read replies as you send"
        );
        Error::permanent(Cause::Limit, text).write(out);
    }

    /// Writes part of a reply that is owed, or else runs one command.
    #[inline]
    fn step(
        &mut self,
        input: &mut &[u8],
        out: &mut Replies,
        cx: &mut Context<'_>,
    ) -> Option<Pause> {
        if out.is_full() {
            return Some(Pause::TurnOver);
        }
        match self.owed.front_mut() {
            None if self.state.closing => Some(Pause::Closing),
            None => (!self.run_next(input, out)).then_some(Pause::NeedsInput),
            Some(Owed::Ready(body)) => match body(out) {
                Written::Part => Some(Pause::TurnOver),
                Written::All => self.owed.pop_front().and(None),
            },
            Some(Owed::Waiting(reply)) => {
                let Poll::Ready(body) = reply.as_mut().poll(cx) else {
                    // Draws that wait together share a commit.
                    while self.only_draws_owed
                        && self.owed.len() < MOST_WAITING
                        && self.run_next(input, out)
                    {}
                    return Some(Pause::Waiting);
                };
                self.owed[0] = Owed::Ready(body);
                None
            }
        }
    }

    /// Returns false if no complete command can run now.
    #[inline]
    fn run_next(&mut self, input: &mut &[u8], out: &mut Replies) -> bool {
        let Self {
            service,
            parser,
            state,
            owed,
            only_draws_owed,
            executing,
        } = self;
        let source = if executing.is_empty() {
            *input
        } else {
            &executing[..]
        };
        let limits = if state.authenticated {
            Limits::Authenticated
        } else {
            Limits::Unauthenticated
        };
        let (request, length) = match parser.parse(source, limits) {
            Ok(Some(parsed)) => parsed,
            Err(error) if owed.is_empty() => {
                Error::from(error).write(out);
                state.closing = true;
                return true;
            }
            _ => return false,
        };
        let mut used = length;
        if !request.is_empty() {
            let command = table::find(request);
            *only_draws_owed = command
                .as_ref()
                .is_ok_and(|command| command.mode == Mode::Draw);
            if !owed.is_empty() && !*only_draws_owed {
                return false;
            }
            let mut call = Call {
                request,
                service,
                state,
                out,
                owed,
                input: source,
                length,
                copies: 1,
            };
            if let Err(error) = dispatch(command, &mut call) {
                let _ = call.stream(call::errors(error, call.copies));
            }
            call.state.commands += call.copies;
            used *= call.copies as usize;
        }
        if executing.is_empty() {
            input.advance(used);
            if let Some(queued) = state.to_execute.take() {
                *executing = queued;
            }
        } else if used == executing.len() {
            *executing = BytesMut::new();
        } else {
            executing.advance(used);
        }
        true
    }
}

#[inline]
fn dispatch(command: Result<&table::Command, Error>, call: &mut Call<'_>) -> Handled {
    let command = command.map_err(|error| reject(call, error))?;
    if !call.state.authenticated && !command.before_auth {
        return Err(Error::coded(Cause::Auth, "NOAUTH Authentication required."));
    }
    if call.state.transaction.is_some() && command.mode != Mode::Immediate {
        return transaction::queue(call);
    }
    (command.handler)(call)
}

#[cold]
fn reject(call: &mut Call<'_>, error: Error) -> Error {
    if table::lacks(call.word(0)) {
        let name = call::upper(call.word(0));
        call.service.unknown_commands.log(&name, &call.state.client);
    }
    transaction::spoil(call, error)
}

impl Drop for Session {
    fn drop(&mut self) {
        self.service.clients.remove(&self.state.client);
    }
}
