//! One connection's commands, run in order on the thread that read them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};

use super::call::{Call, Handled};
use super::clients::Order;
use super::error::Error;
use super::handlers::transaction;
use super::pending::PendingReply;
use super::prefetcher::Prefetcher;
use super::state::State;
use super::table::{self, Command, Overlap};
use super::words::upper;
use super::{Service, cluster};
use crate::issue::{Cause, Written};
use crate::node::slots::Slots;
use crate::resp::{Limits, Parser, Replies};

/// Keeps a turn short when commands are many and their replies small.
const STEPS_PER_TURN: usize = 2048;

/// How many calls of one pipeline may wait for the store together.
const MOST_WAITING: usize = 2048;

/// Turns one client's bytes into replies. It touches no socket.
pub struct Session {
    service: Arc<Service>,
    parser: Parser,
    state: State,
    /// The replies that are not yet written in full, in the order of their requests.
    pending: VecDeque<PendingReply>,
    /// Which commands may begin while a reply waits: those of the kind that ran last, until one of
    /// another kind is next in the input.
    overlap: Overlap,
    /// A command has had to wait for this connection's share of the store.
    was_held_back: bool,
    /// What is left of the transaction being executed. It runs before any more input.
    executing: BytesMut,
    /// The commands that have run in this turn. The shared count moves once a turn.
    commands_run: u64,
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

/// Whether there was a complete request that could run.
#[derive(PartialEq, Eq)]
enum Ran {
    Request,
    Nothing,
}

impl Session {
    /// If the server has all the connections that it may, the error is the bytes to answer with.
    pub fn open(service: &Arc<Service>, address: String) -> Result<Self, Vec<u8>> {
        let Some(client) = service.clients.admit(address) else {
            let mut out = Replies::default();
            Error::limit("max number of clients reached").write(&mut out, service.issuer.stats());
            return Err(out.bytes);
        };
        let issuer = service.issuer.acting_as(Arc::default(), &client.address);
        let mut session = Self {
            service: service.clone(),
            parser: Parser::default(),
            state: State {
                client,
                issuer,
                login: None,
                transaction: None,
                watches: None,
                reply_budget: None,
                to_execute: None,
                closing: false,
                prefetcher: Prefetcher::default(),
                slots: None,
                input_ended: None,
            },
            pending: VecDeque::new(),
            overlap: Overlap::None,
            was_held_back: false,
            executing: BytesMut::new(),
            commands_run: 0,
        };
        session.state.set_login(service.users.anonymous());
        Ok(session)
    }

    /// Makes this a session of the cluster port.
    pub fn routed_by(mut self, slots: Arc<Slots>) -> Self {
        self.state.slots = Some(slots);
        self
    }

    /// Runs commands from the front of `input`, and moves it past them.
    pub fn run(&mut self, input: &mut &[u8], out: &mut Replies, cx: &mut Context<'_>) -> Pause {
        self.state.follow_reload(&self.service.users);
        let pause = self.run_until_pause(input, out, cx);
        if self.commands_run > 0 {
            let commands = std::mem::take(&mut self.commands_run);
            self.service.commands_run.fetch_add(commands, Relaxed);
            self.state.issuer.publish_counts();
        }
        if pause == Pause::NeedsInput {
            self.parser.shrink();
            self.state.prefetcher.reset();
            self.pending.shrink_to(4);
        }
        pause
    }

    /// Whether only more input can give it anything to do.
    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.executing.is_empty() && !self.state.closing
    }

    /// Goes on with the oldest reply while the client does not read. Otherwise that could hold a
    /// connection to the store, or a turn that other clients wait for.
    pub(super) fn keep_working(&mut self, cx: &mut Context<'_>) {
        if let Some(reply) = self.pending.front_mut() {
            reply.work(cx);
        }
    }

    /// Whether input has come faster than the store took it, since this was last asked.
    pub(super) fn take_held_back(&mut self) -> bool {
        std::mem::take(&mut self.was_held_back)
    }

    pub(super) fn on_input_ended(&mut self) {
        self.state.input_ended.get_or_insert_default().cancel();
    }

    /// How the server wants this connection to close, if it does. A new order wakes the task.
    pub(super) fn poll_order(&self, cx: &Context<'_>) -> Option<Order> {
        self.state.client.orders.poll(cx)
    }

    /// Counts `unprocessed` bytes, and those of a transaction, against the limits on input.
    pub(super) fn account(&self, unprocessed: usize) {
        let transaction = self.state.transaction.as_ref();
        let queued = transaction.map_or(0, |transaction| transaction.queued.len());
        let held = unprocessed + queued + self.executing.len();
        self.service.clients.account(&self.state.client, held);
    }

    /// Drops everything that is not yet answered, and says why.
    pub(super) fn evict(&mut self, out: &mut Replies) {
        self.state.transaction = None;
        self.executing = BytesMut::new();
        self.pending = VecDeque::new();
        self.account(0);
        tracing::warn!(
            client = self.state.client.address,
            "closing a connection that holds too much input"
        );
        let limits = &self.service.clients.input_budget;
        let error = Error::limit(format_args!(
            "too much unprocessed input (the limit is {limits}); read replies as you send"
        ));
        error.write(out, self.service.issuer.stats());
    }

    /// Each step writes part of the oldest pending reply, or else runs one command.
    #[inline]
    fn run_until_pause(
        &mut self,
        input: &mut &[u8],
        out: &mut Replies,
        cx: &mut Context<'_>,
    ) -> Pause {
        for _ in 0..STEPS_PER_TURN {
            if out.is_full() {
                break;
            }
            if let Some(reply) = self.pending.front_mut() {
                match reply.poll_write(out, cx) {
                    Poll::Ready(Written::All) => drop(self.pending.pop_front()),
                    Poll::Ready(Written::Part) => break,
                    Poll::Pending => {
                        self.run_ahead(input, out);
                        return Pause::Waiting;
                    }
                }
            } else if self.state.closing {
                return Pause::Closing;
            } else if self.run_next(input, out) == Ran::Nothing {
                return Pause::NeedsInput;
            }
        }
        Pause::TurnOver
    }

    /// Starts the commands of its kind that follow a waiting one, so that they share a round trip.
    fn run_ahead(&mut self, input: &mut &[u8], out: &mut Replies) {
        while self.overlap != Overlap::None && self.pending.len() < MOST_WAITING {
            if !self.state.issuer.has_room() {
                self.was_held_back = true;
                break;
            }
            if self.run_next(input, out) == Ran::Nothing {
                break;
            }
        }
    }

    #[inline]
    fn run_next(&mut self, input: &mut &[u8], out: &mut Replies) -> Ran {
        let source = if self.executing.is_empty() {
            *input
        } else {
            &self.executing[..]
        };
        let limits = if self.state.is_authenticated() {
            Limits::Authenticated
        } else {
            Limits::Unauthenticated
        };
        let request = match self.parser.parse(source, limits) {
            Ok(Some(request)) => request,
            Err(error) if self.pending.is_empty() => {
                Error::from(error).write(out, self.service.issuer.stats());
                self.state.closing = true;
                return Ran::Request;
            }
            // A protocol error is met again once the earlier replies have been written.
            Ok(None) | Err(_) => return Ran::Nothing,
        };
        let mut used = request.size();
        if !request.is_empty() {
            let command = table::find(request);
            let overlap = command
                .as_ref()
                .map_or(Overlap::None, |command| self.state.overlap_of(command));
            if !self.pending.is_empty() && overlap != self.overlap && overlap != Overlap::Any {
                self.overlap = Overlap::None;
                return Ran::Nothing;
            }
            if overlap != Overlap::Any {
                self.overlap = overlap;
            }
            let (state, pending) = (&mut self.state, &mut self.pending);
            let mut call = Call::new(request, source, &self.service, state, out, pending);
            // A transaction's commands were routed together, by its `EXEC`.
            let handled = if call.state.slots.is_some()
                && self.executing.is_empty()
                && let Ok(command) = command
                && let Some(diverted) = cluster::divert(command, &mut call)
            {
                diverted
            } else {
                dispatch(command, &mut call)
            };
            if let Err(error) = handled {
                call.fail(error);
            }
            if call.holds_later_commands() {
                self.overlap = Overlap::None;
            }
            self.commands_run += call.requests();
            used = call.size();
        }
        self.consume(input, used);
        Ran::Request
    }

    /// Moves past requests that have run, in the transaction being executed or else in the input.
    #[inline]
    fn consume(&mut self, input: &mut &[u8], bytes: usize) {
        if self.executing.is_empty() {
            input.advance(bytes);
            if let Some(queued) = self.state.to_execute.take() {
                self.executing = queued;
            }
        } else if bytes == self.executing.len() {
            // A new buffer, so that the old one's memory is freed.
            self.executing = BytesMut::new();
        } else {
            self.executing.advance(bytes);
        }
    }
}

#[inline]
fn dispatch(command: Result<&Command, Error>, call: &mut Call<'_>) -> Handled {
    let command = match command {
        Ok(command) => command,
        Err(error) => return Err(reject(call, error)),
    };
    if !call.state.is_authenticated() && !command.before_auth {
        return Err(Error::new(
            Cause::Auth,
            "NOAUTH",
            "Authentication required.",
        ));
    }
    if call.state.transaction.is_some() && !command.never_queued {
        return transaction::queue(call);
    }
    (command.handler)(call)
}

/// The error for a request that names no command, or has the wrong number of words.
#[cold]
fn reject(call: &mut Call<'_>, error: Error) -> Error {
    if table::named(call.word(0)).is_none() {
        let name = upper(call.word(0));
        call.service.unknown_commands.log(&name, &call.state.client);
    }
    transaction::abort(call, error)
}

impl Drop for Session {
    fn drop(&mut self) {
        self.service.clients.remove(&self.state.client);
    }
}
