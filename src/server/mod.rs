//! Accepts connections and moves their bytes. It is handed its listeners and its stop signal.

mod buffers;
mod connection;
mod listener;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
pub use listener::{Address, Bound, Listener, Stream};
pub use tls::{Tls, TlsFiles};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

use crate::command::{Service, Session};

/// How long clients have, once the server stops, to read the replies that they are owed.
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// Serves until `stop`, and then until what has been received is answered.
pub async fn serve(
    listeners: Vec<Listener>,
    tls: Option<Arc<Tls>>,
    service: Arc<Service>,
    stop: CancellationToken,
) {
    let (connections, abandon) = (TaskTracker::new(), CancellationToken::new());
    let accept = async |listener: Listener| {
        while let Some((stream, address)) = stop.run_until_cancelled(listener.accept()).await {
            let connection = open(stream, tls.clone(), Session::open(&service, address));
            connections.spawn(abandon.clone().run_until_cancelled_owned(connection));
        }
    };
    join_all(listeners.into_iter().map(accept)).await;
    connections.close();
    service.clients.drain();
    if timeout(DRAIN_TIME, connections.wait()).await.is_err() {
        warn!(connections = connections.len(), "closing connections that have not read their replies");
        abandon.cancel();
        connections.wait().await;
    }
}

async fn open(stream: Stream, tls: Option<Arc<Tls>>, session: Option<Session>) {
    // Boxed, so that a plain connection does not carry the room that TLS takes.
    let outcome = match (stream, tls) {
        (Stream::Tcp(stream), None) => connection::serve(stream, session).await,
        (Stream::Tcp(stream), Some(tls)) => {
            Box::pin(async { connection::serve(tls.accept(stream).await?, session).await }).await
        }
        (Stream::Unix(stream), _) => connection::serve(stream, session).await,
    };
    if let Err(error) = outcome {
        debug!(%error, "a connection failed");
    }
}
