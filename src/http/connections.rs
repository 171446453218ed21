//! A few short connections of one request each, so that HTTP can neither use up the process's
//! descriptors nor be shut by clients that say nothing.

use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::io::Interest;
use tokio::task::{AbortHandle, JoinSet, unconstrained};
use tokio::time::{timeout, timeout_at};
use tracing::debug;

use crate::clock::Monotonic;
use crate::net::{Listener, Stream, Tls};

const MAX_CONNECTIONS: usize = 32;
const MAX_HEADER_BYTES: usize = 32 * 1024;

/// How long a connection has for the handshake, the request and the response together.
const LIFETIME: Duration = Duration::from_secs(10);

/// How long clients that have sent something can keep others waiting for a place, all together. A
/// health check often has only a second.
const CROWDED_LIFETIME: Duration = Duration::from_millis(500);

/// What every connection has, however long others have waited. A silent one has no more.
const SHORTEST_LIFETIME: Duration = Duration::from_millis(5);

pub async fn serve(listener: Listener, tls: Option<Arc<Tls>>, router: Router) {
    let mut connections = Connections::default();
    loop {
        let mut next = Some(listener.accept().await);
        let waiting_since = Monotonic::now();
        while let Some((stream, _)) = next {
            connections.make_room(waiting_since).await;
            connections.spawn(stream, tls.clone(), router.clone());
            next = unconstrained(listener.accept()).now_or_never();
        }
    }
}

/// The open connections.
#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: Vec<Connection>,
}

struct Connection {
    opened: Monotonic,
    has_spoken: Arc<AtomicBool>,
    task: AbortHandle,
}

impl Connections {
    /// Waits for a free place. If none comes in time, it closes the connection that has the least
    /// of its time left.
    async fn make_room(&mut self, waiting_since: Monotonic) {
        while self.tasks.try_join_next().is_some() {}
        while self.tasks.len() >= MAX_CONNECTIONS {
            self.open.retain(|open| !open.task.is_finished());
            let open = self.open.iter();
            let Some(weakest) = open.min_by_key(|open| open.crowded_deadline(open.opened)) else {
                return;
            };
            let deadline = weakest.crowded_deadline(waiting_since);
            if deadline <= Monotonic::now() {
                weakest.task.abort();
                self.tasks.join_next().await;
            } else {
                let _ = timeout_at(deadline, self.tasks.join_next()).await;
            }
        }
        self.open.retain(|open| !open.task.is_finished());
    }

    fn spawn(&mut self, stream: Stream, tls: Option<Arc<Tls>>, router: Router) {
        // The task may not run for a while, and its client must not pass for silent meanwhile.
        let has_spoken = Arc::new(AtomicBool::new(peek(&stream).is_ok()));
        let heard = has_spoken.clone();
        let serve = async move {
            wait_for_input(&stream).await?;
            heard.store(true, Ordering::Relaxed);
            answer(stream, tls, router).await
        };
        let task = self.tasks.spawn(async {
            let in_time = async { timeout(LIFETIME, serve).await? };
            if let Err(error) = in_time.await {
                debug!(%error, "an HTTP connection failed");
            }
        });
        self.open.push(Connection {
            opened: Monotonic::now(),
            has_spoken,
            task,
        });
    }
}

impl Connection {
    fn has_spoken(&self) -> bool {
        self.has_spoken.load(Ordering::Relaxed)
    }

    /// When it must give up its place to clients who have been waiting since then.
    fn crowded_deadline(&self, waiting_since: Monotonic) -> Monotonic {
        let earliest = self.opened + SHORTEST_LIFETIME;
        if self.has_spoken() {
            earliest.max(self.opened.min(waiting_since) + CROWDED_LIFETIME)
        } else {
            earliest
        }
    }
}

/// Fails with `WouldBlock` if the client has sent nothing.
fn peek(stream: &Stream) -> io::Result<usize> {
    let socket = match stream {
        Stream::Tcp(stream) => SockRef::from(stream),
        Stream::Unix(stream) => SockRef::from(stream),
    };
    socket.peek(&mut [MaybeUninit::uninit()])
}

/// A new socket counts as readable before it is, so that alone proves nothing.
async fn wait_for_input(stream: &Stream) -> io::Result<usize> {
    match stream {
        Stream::Tcp(socket) => socket.async_io(Interest::READABLE, || peek(stream)).await,
        Stream::Unix(socket) => socket.async_io(Interest::READABLE, || peek(stream)).await,
    }
}

async fn answer(stream: Stream, tls: Option<Arc<Tls>>, router: Router) -> io::Result<()> {
    let stream = stream.handshake(tls).await?;
    http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .await
        .map_err(io::Error::other)
}
