//! Accepts connections. It is handed its listeners and its stop signal.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::stream::{StreamExt, select_all, unfold};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::connection::driver;
use super::{Service, Session};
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
                let session = Session::open(&service, address);
                let served = serve_client(stream, tls.clone(), session);
                connections.spawn(served.inspect_err(log_failure));
            }
        }
    }
    drop(arrivals);
    service.drain();
    let all_closed = async { while connections.join_next().await.is_some() {} };
    if timeout(DRAIN_TIME, all_closed).await.is_err() {
        warn!(
            connections = connections.len(),
            "closing connections that have not read their replies"
        );
        connections.shutdown().await;
    }
}

fn log_failure(error: &io::Error) {
    debug!(%error, "a connection failed");
}

async fn serve_client(
    stream: Stream,
    tls: Option<Arc<Tls>>,
    session: Result<Session, Vec<u8>>,
) -> io::Result<()> {
    let mut stream = stream.handshake(tls).await?;
    let last_bytes = match session {
        Ok(session) => driver::serve(&mut stream, session).await?,
        Err(refusal) => refusal,
    };
    // Boxed, so that an open connection does not carry the room for it.
    Box::pin(driver::close(stream, last_bytes)).await
}
