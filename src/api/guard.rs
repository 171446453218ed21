//! The limits on a request's size, and on the time that it takes to arrive.
//!
//! hyper's own limits would close the connection without saying why, and would set a timer for
//! every request. Here a request that arrives in one piece needs none.

use std::io;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::StatusCode;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::problem::Problem;
use crate::access::{LOGIN_TIME, Users};
use crate::issue::Cause;

/// Nothing more is read of a request that has this much, in its head and body together.
const MAX_REQUEST_BYTES: usize = 16 * 1024;

/// How long a request has from its first byte to its last.
const ARRIVAL_TIME: Duration = Duration::from_secs(5);

/// How far a connection has come.
#[derive(Default)]
pub struct Progress {
    /// How many bytes have been read since the last whole request.
    received: AtomicUsize,
    has_authenticated: AtomicBool,
}

/// A stream whose reads fail when a request passes a limit.
pub struct Guarded<'a, S> {
    stream: S,
    progress: &'a Progress,
    /// Set when a request is found to be incomplete.
    deadline: Option<Pin<Box<Sleep>>>,
    refusal: Option<Problem>,
}

impl Progress {
    pub fn request_arrived(&self) {
        self.received.store(0, Relaxed);
    }

    pub fn authenticated(&self) {
        self.has_authenticated.store(true, Relaxed);
    }

    /// Ends only if a password is required, and no request has been accepted in time.
    pub async fn login_overdue(&self, users: &Users) {
        sleep(LOGIN_TIME).await;
        if self.has_authenticated.load(Relaxed) || users.anonymous().is_some() {
            std::future::pending().await
        }
    }
}

impl<'a, S> Guarded<'a, S> {
    pub fn new(stream: S, progress: &'a Progress) -> Self {
        Self {
            stream,
            progress,
            deadline: None,
            refusal: None,
        }
    }

    /// Which limit a request passed, if one did.
    pub fn into_refusal(self) -> Option<Problem> {
        self.refusal
    }

    #[cold]
    fn refuse(&mut self, status: StatusCode, detail: String) -> Poll<io::Result<()>> {
        self.refusal = Some(Problem::new(status, Cause::Limit, &detail));
        Poll::Ready(Err(io::Error::other(detail)))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Guarded<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let received = self.progress.received.load(Relaxed);
        if received >= MAX_REQUEST_BYTES {
            let detail = format!("a request is at most {MAX_REQUEST_BYTES} bytes");
            return self.refuse(StatusCode::PAYLOAD_TOO_LARGE, detail);
        }
        if received == 0 {
            self.deadline = None;
        }
        let before = buffer.filled().len();
        if let Poll::Ready(read) = Pin::new(&mut self.stream).poll_read(cx, buffer) {
            let bytes = buffer.filled().len() - before;
            self.progress.received.store(received + bytes, Relaxed);
            return Poll::Ready(read);
        }
        // A connection may stay idle between requests, as on the Redis port.
        if received == 0 {
            return Poll::Pending;
        }
        let start = || Box::pin(sleep(ARRIVAL_TIME));
        ready!(self.deadline.get_or_insert_with(start).as_mut().poll(cx));
        let detail = format!("the request did not arrive in full within {ARRIVAL_TIME:?}");
        self.refuse(StatusCode::REQUEST_TIMEOUT, detail)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Guarded<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// The stream stays open, since a refusal may still have to be sent on it.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
