//! Accepts connections and moves their bytes. It is handed its listeners and its stop signal.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{StreamExt, select_all, unfold};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::{Service, Session, connection};
use crate::net::{Listener, Stream, Tls};

/// How long clients have, once the server stops, to read the replies that they are owed.
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// Serves until `stop`, and then until what has been received is answered.
pub async fn serve(
    listeners: Vec<Listener>,
    tls: Option<Arc<Tls>>,
    service: Arc<Service>,
    stop: CancellationToken,
) {
    let mut connections = JoinSet::new();
    let accept = |listener: Listener| {
        Box::pin(unfold(listener, |listener| async {
            Some((listener.accept().await, listener))
        }))
    };
    let mut arrivals = select_all(listeners.into_iter().map(accept));
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            Some((stream, address)) = arrivals.next() => {
                connections.spawn(open(stream, tls.clone(), Session::open(&service, address)));
            }
        }
    }
    drop(arrivals);
    service.clients.drain();
    if timeout(DRAIN_TIME, async {
        while connections.join_next().await.is_some() {}
    })
    .await
    .is_err()
    {
        warn!(
            connections = connections.len(),
            "closing connections that have not read their replies"
        );
        connections.shutdown().await;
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
