//! Accepts connections. It is handed its listeners and its stop signal.

use std::io;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::connection::driver;
use super::{Service, Session};
use crate::net::{self, Connections, Listener, Stream, Tls};

/// Serves until `stop`, and then until what has been received is answered.
pub async fn serve(
    listeners: Vec<Listener>,
    tls: Option<Arc<Tls>>,
    service: Arc<Service>,
    stop: CancellationToken,
) {
    let serve =
        |stream, address| serve_client(stream, tls.clone(), Session::open(&service, address));
    let connections = Connections::accept_until(&stop, listeners, serve).await;
    service.drain();
    connections.drain().await;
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
    Box::pin(net::close(stream, last_bytes)).await
}
