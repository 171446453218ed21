//! When one connection reads, runs commands, writes, yields and closes. It touches no socket:
//! `driver` does what [`Connection::next_action`] says, and reports what came of it.
//!
//! 1. Replies are written once for each batch of input, and before any more commands run.
//! 2. While the client is not reading, no command runs, but input is still read: many clients
//!    write a whole pipeline before they read anything. The limits on input bound that.
//! 3. While a reply waits for the store, more is read only if hardly any input is left. That lets
//!    the rest of a pipeline join it, and shows when the client has gone.
//! 4. A connection yields after a few reads, so that others have a turn.
//! 5. Draining answers what has arrived, and then closes. Eviction and killing close at once.

mod buffers;
pub(super) mod driver;

use std::task::Context;

use bytes::BufMut;

use super::clients::Order;
use super::{Pause, Session};
use crate::resp::Replies;

const READ_BYTES: usize = 64 * 1024;

/// About one request that has not arrived in full.
const HARDLY_ANY_BYTES: usize = 512;

/// How many reads a connection gets before others have a turn.
const READS_PER_TURN: usize = 4;

/// At shutdown, enough reads to empty the kernel's buffer.
const READS_TO_DRAIN: usize = 256;

/// A session, with the bytes on their way to it and from it.
pub struct Connection {
    session: Session,
    input: Vec<u8>,
    /// How much of `input` has been run.
    consumed: usize,
    /// No more will be read.
    input_ended: bool,
    out: Replies,
    /// How much of `out` has been sent.
    sent: usize,
    /// What has been sent may still be in a buffer, such as that of TLS.
    needs_flush: bool,
    turn: Option<Turn>,
}

/// What the driver must do next. The last three end the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read into [`Connection::read_buffer`], and call `on_read` or `on_read_blocked`.
    Read,
    /// Write some of [`Connection::unsent`], and call `on_written` or `on_write_blocked`.
    Write,
    /// Flush, and call `on_flushed` or `on_write_blocked`.
    Flush,
    /// Sleep until the task is woken.
    Wait,
    /// Let other tasks run, and then go on.
    Yield,
    /// Send [`Connection::into_unsent`], and close.
    Close,
}

/// What has happened since the task was last polled.
struct Turn {
    draining: bool,
    reads_left: usize,
    read_blocked: bool,
    write_blocked: bool,
    /// Why the session last stopped; `None` if it has something new to look at.
    pause: Option<Pause>,
}

impl Connection {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            input: Vec::new(),
            consumed: 0,
            input_ended: false,
            out: Replies::default(),
            sent: 0,
            needs_flush: false,
            turn: None,
        }
    }

    /// Runs commands as far as it can, and says what is needed to go on.
    pub fn next_action(&mut self, cx: &mut Context<'_>) -> Action {
        let mut turn = match self.turn.take() {
            Some(turn) => turn,
            None => match self.session.poll_order(cx) {
                Some(Order::Evict) => return self.evict(),
                Some(Order::Kill) => return Action::Close,
                order => self.begin_turn(order),
            },
        };
        let action = self.decide(&mut turn, cx);
        match action {
            Action::Read | Action::Write | Action::Flush => self.turn = Some(turn),
            Action::Wait | Action::Yield | Action::Close => self.end_turn(),
        }
        action
    }

    /// Room for one read.
    pub fn read_buffer(&mut self) -> impl BufMut {
        // Moving the rest forward costs no more than what has been consumed since the last time.
        if self.consumed >= self.input.len() - self.consumed {
            self.input.drain(..self.consumed);
            self.consumed = 0;
        }
        self.input.reserve(READ_BYTES);
        // A flood waits in the kernel, so that its connections need no large buffers.
        let most = if self.session.take_held_back() {
            buffers::SMALL - HARDLY_ANY_BYTES
        } else {
            READ_BYTES
        };
        (&mut self.input).limit(most)
    }

    /// A read of no bytes is the end of the input.
    pub fn on_read(&mut self, bytes: usize) {
        self.input_ended = bytes == 0;
        if self.input_ended {
            self.session.on_input_ended();
        }
        self.turn().pause = None;
    }

    pub fn on_read_blocked(&mut self) {
        self.turn().read_blocked = true;
    }

    pub fn unsent(&self) -> &[u8] {
        &self.out.bytes[self.sent..]
    }

    pub fn on_written(&mut self, bytes: usize) {
        self.sent += bytes;
        self.needs_flush = true;
        if self.unsent().is_empty() {
            self.out.bytes.clear();
            self.sent = 0;
        }
    }

    pub fn on_flushed(&mut self) {
        self.needs_flush = false;
    }

    pub fn on_write_blocked(&mut self) {
        self.turn().write_blocked = true;
    }

    /// Ends the session, and returns the last bytes that the client is owed.
    pub fn into_unsent(mut self) -> Vec<u8> {
        self.out.bytes.split_off(self.sent)
    }

    fn begin_turn(&mut self, order: Option<Order>) -> Turn {
        buffers::borrow(&mut self.input);
        buffers::borrow(&mut self.out.bytes);
        let draining = order == Some(Order::Drain);
        // With nothing left over, the first thing to do is to read.
        let is_idle = self.input.is_empty() && self.session.is_idle();
        Turn {
            draining,
            reads_left: if draining {
                READS_TO_DRAIN
            } else {
                READS_PER_TURN
            },
            read_blocked: false,
            write_blocked: false,
            pause: is_idle.then_some(Pause::NeedsInput),
        }
    }

    fn decide(&mut self, turn: &mut Turn, cx: &mut Context<'_>) -> Action {
        if turn.draining {
            if self.try_read(turn) == Action::Read {
                return Action::Read;
            }
            self.input_ended = true;
        }
        loop {
            if turn.write_blocked {
                self.session.keep_working(cx);
                return self.try_read(turn);
            }
            if !self.unsent().is_empty() {
                return Action::Write;
            }
            if self.needs_flush {
                return Action::Flush;
            }
            match turn.pause {
                None => turn.pause = Some(self.run(cx)),
                Some(Pause::Waiting) if self.input.len() - self.consumed < HARDLY_ANY_BYTES => {
                    return self.try_read(turn);
                }
                Some(Pause::Waiting) => return Action::Wait,
                Some(Pause::TurnOver) => return Action::Yield,
                Some(Pause::NeedsInput) if !self.input_ended => return self.try_read(turn),
                Some(Pause::NeedsInput | Pause::Closing) => return Action::Close,
            }
        }
    }

    fn try_read(&self, turn: &mut Turn) -> Action {
        if self.input_ended || turn.read_blocked {
            return Action::Wait;
        }
        if turn.reads_left == 0 {
            return Action::Yield;
        }
        turn.reads_left -= 1;
        Action::Read
    }

    fn run(&mut self, cx: &mut Context<'_>) -> Pause {
        let mut rest = &self.input[self.consumed..];
        let pause = self.session.run(&mut rest, &mut self.out, cx);
        self.consumed = self.input.len() - rest.len();
        pause
    }

    fn end_turn(&mut self) {
        self.session.account(self.input.len() - self.consumed);
        buffers::give_back(&mut self.out.bytes, &mut self.sent);
        buffers::give_back(&mut self.input, &mut self.consumed);
    }

    fn evict(&mut self) -> Action {
        self.input = Vec::new();
        self.consumed = 0;
        self.session.evict(&mut self.out);
        Action::Close
    }

    fn turn(&mut self) -> &mut Turn {
        self.turn
            .as_mut()
            .expect("the driver reports only what it was told to do")
    }
}
