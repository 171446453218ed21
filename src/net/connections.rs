//! How the ports that issue IDs accept their connections, close them, and drain.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::stream::{StreamExt, select_all, unfold};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::{Listener, Stream};

/// How long clients have, once the server stops, to read the replies that they are owed.
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// A connection that is closing ends after this much silence, or else at the limit.
const QUIET: Duration = Duration::from_millis(100);
const CLOSING_LIMIT: Duration = Duration::from_secs(2);

/// The tasks that serve the open connections of some listeners.
pub struct Connections(JoinSet<io::Result<()>>);

impl Connections {
    /// Runs `serve` for each client, with the client's address. At `stop` it closes the listeners,
    /// and returns the connections that are still open.
    pub async fn accept_until<F>(
        stop: &CancellationToken,
        listeners: Vec<Listener>,
        serve: impl Fn(Stream, String) -> F,
    ) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let mut tasks = JoinSet::new();
        let accept = |listener: Listener| {
            Box::pin(unfold(listener, |listener| async {
                Some((listener.accept().await, listener))
            }))
        };
        let mut arrivals = select_all(listeners.into_iter().map(accept));
        loop {
            tokio::select! {
                () = stop.cancelled() => return Self(tasks),
                Some(_) = tasks.join_next() => {}
                Some((stream, address)) = arrivals.next() => {
                    tasks.spawn(serve(stream, address).inspect_err(log_failure));
                }
            }
        }
    }

    /// Waits for the connections to end, and closes those that take too long.
    pub async fn drain(self) {
        let Self(mut tasks) = self;
        let all_closed = async { while tasks.join_next().await.is_some() {} };
        if timeout(DRAIN_TIME, all_closed).await.is_err() {
            warn!(
                connections = tasks.len(),
                "closing connections that have not read their replies"
            );
            tasks.shutdown().await;
        }
    }
}

fn log_failure(error: &io::Error) {
    debug!(%error, "a connection failed");
}

/// Sends the last bytes, and closes the stream.
///
/// Input is read and thrown away throughout: the client may be stuck in a write, and closing a
/// socket that has unread input resets it, which can destroy replies on their way.
pub async fn close(stream: impl AsyncRead + AsyncWrite, last_bytes: Vec<u8>) -> io::Result<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let all_sent = AtomicBool::new(false);
    let send = async {
        writer.write_all(&last_bytes).await?;
        all_sent.store(true, Relaxed);
        writer.shutdown().await
    };
    let discard = async {
        let mut unwanted = vec![0; 16 * 1024];
        loop {
            match timeout(QUIET, reader.read(&mut unwanted)).await {
                Ok(Ok(1..)) => {}
                Err(_silence) if !all_sent.load(Relaxed) => {}
                _ => return Ok(()),
            }
        }
    };
    timeout(CLOSING_LIMIT, async { tokio::try_join!(send, discard) }).await??;
    Ok(())
}
