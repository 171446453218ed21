//! One connection's loop: read, run every complete command, write once.
//!
//! While the client is not reading, no command runs, but input is still read: many clients write
//! a whole pipeline before they read anything.

mod buffers;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::io::poll_read_buf;

use crate::redis::{Order, Pause, Session};
use crate::resp::Replies;

const READ_BYTES: usize = 64 * 1024;

/// How many reads a connection gets before others have a turn.
const READS_PER_TURN: usize = 4;

/// At shutdown, enough reads to empty the kernel's buffer.
const READS_TO_DRAIN: usize = 256;

/// A connection that is closing ends after this much silence, or else at the limit.
const QUIET: Duration = Duration::from_millis(100);
const CLOSING_LIMIT: Duration = Duration::from_secs(2);

struct Connection<S> {
    stream: S,
    session: Session,
    input: Vec<u8>,
    /// How much of `input` has been run.
    consumed: usize,
    /// No more will be read.
    ended: bool,
    out: Replies,
    /// How much of `out` has been sent.
    sent: usize,
}

enum Next {
    Turn,
    Close,
}

/// Without a session, the server is full.
pub async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    session: Option<Session>,
) -> io::Result<()> {
    let Some(session) = session else {
        return Box::pin(close(stream, Session::refusal())).await;
    };
    let (input, consumed, ended, out, sent) = Default::default();
    let mut connection = Connection {
        stream,
        session,
        input,
        consumed,
        ended,
        out,
        sent,
    };
    while let Next::Turn = poll_fn(|cx| connection.poll_turn(cx)).await? {
        tokio::task::yield_now().await;
    }
    let Connection {
        stream,
        session,
        input,
        mut out,
        sent,
        ..
    } = connection;
    drop((session, input));
    // Boxed, so that an open connection does not carry the room for it.
    Box::pin(close(stream, out.bytes.split_off(sent))).await
}

/// Input is read and thrown away throughout: the client may be stuck in a write, and closing a
/// socket that has unread input resets it, which can destroy replies on their way.
async fn close(stream: impl AsyncRead + AsyncWrite, last_words: Vec<u8>) -> io::Result<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let sent = AtomicBool::new(false);
    let send = async {
        writer.write_all(&last_words).await?;
        sent.store(true, Relaxed);
        writer.shutdown().await
    };
    let discard = async {
        let mut unwanted = vec![0; 16 * 1024];
        loop {
            match timeout(QUIET, reader.read(&mut unwanted)).await {
                Ok(Ok(1..)) => {}
                Err(_) if !sent.load(Relaxed) => {}
                _ => return Ok(()),
            }
        }
    };
    timeout(CLOSING_LIMIT, async { tokio::try_join!(send, discard) })
        .await?
        .map(drop)
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Next>> {
        buffers::borrow(&mut self.input);
        buffers::borrow(&mut self.out.bytes);
        let next = self.poll_work(cx);
        self.session.account(self.input.len() - self.consumed);
        buffers::give_back(&mut self.out.bytes, &mut self.sent);
        buffers::give_back(&mut self.input, &mut self.consumed);
        next
    }

    fn poll_work(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Next>> {
        match self.session.client().poll_order(cx) {
            Order::Serve => {}
            Order::Drain => {
                let _ = self.poll_read_ahead(cx, READS_TO_DRAIN)?;
                self.ended = true;
            }
            Order::Evict => {
                self.consumed = self.input.len();
                self.session.evict(&mut self.out);
                return Poll::Ready(Ok(Next::Close));
            }
        }
        // With nothing left over, the first thing to do is to read.
        let mut pause =
            (self.input.is_empty() && self.session.is_idle()).then_some(Pause::NeedsInput);
        let mut reads = 0..READS_PER_TURN;
        loop {
            if self.poll_send(cx)?.is_pending() {
                return self
                    .poll_read_ahead(cx, READS_PER_TURN)
                    .map_ok(|()| Next::Turn);
            }
            match pause {
                None => {}
                Some(Pause::Waiting) => return Poll::Pending,
                Some(Pause::TurnOver) => return Poll::Ready(Ok(Next::Turn)),
                Some(Pause::NeedsInput) if !self.ended => match reads.next() {
                    Some(_) => ready!(self.poll_read(cx))?,
                    None => return Poll::Ready(Ok(Next::Turn)),
                },
                Some(Pause::NeedsInput | Pause::Closing) => return Poll::Ready(Ok(Next::Close)),
            }
            let mut rest = &self.input[self.consumed..];
            pause = Some(self.session.run(&mut rest, &mut self.out, cx));
            self.consumed = self.input.len() - rest.len();
        }
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.out.bytes.len() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.out.bytes[self.sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.sent += written,
            }
        }
        self.out.bytes.clear();
        self.sent = 0;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// Ready if there may be still more to read.
    fn poll_read_ahead(&mut self, cx: &mut Context<'_>, reads: usize) -> Poll<io::Result<()>> {
        for _ in 0..reads {
            if self.ended {
                return Poll::Pending;
            }
            ready!(self.poll_read(cx))?;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Moving the rest forward costs no more than what has been consumed since the last time.
        if self.consumed >= self.input.len() - self.consumed {
            self.input.drain(..std::mem::take(&mut self.consumed));
        }
        self.input.reserve(READ_BYTES);
        let read = poll_read_buf(
            Pin::new(&mut self.stream),
            cx,
            &mut (&mut self.input).limit(READ_BYTES),
        );
        self.ended = match ready!(read) {
            // A TLS client that closes without saying so is still owed its replies.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => true,
            read => read? == 0,
        };
        Poll::Ready(Ok(()))
    }
}
