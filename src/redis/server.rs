//! Accepts connections. It is handed its listeners and its stop signal.

use std::io;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use tokio_util::sync::CancellationToken;

use super::connection::driver;
use super::{Service, Session};
use crate::net::{self, Connections, Listener, Stream, Tls};
use crate::node::slots::Slots;

/// Where cluster clients connect, and the map that routes them.
pub struct ClusterPort {
    pub listener: Listener,
    pub slots: Arc<Slots>,
}

/// Serves until `stop`, and then until what has been received is answered.
pub async fn serve(
    listeners: Vec<Listener>,
    cluster: Option<ClusterPort>,
    tls: Option<Arc<Tls>>,
    service: Arc<Service>,
    stop: CancellationToken,
) {
    let serve =
        |stream, address| serve_client(stream, tls.clone(), Session::open(&service, address));
    let accept_routed = OptionFuture::from(cluster.map(|ClusterPort { listener, slots }| {
        let (service, tls) = (&service, &tls);
        Connections::accept_until(&stop, vec![listener], move |stream, address| {
            let session = Session::open(service, address);
            let routed = session.map(|session| session.routed_by(slots.clone()));
            serve_client(stream, tls.clone(), routed)
        })
    }));
    let accept = Connections::accept_until(&stop, listeners, serve);
    let (ordinary, routed) = tokio::select! {
        accepted = async { tokio::join!(accept, accept_routed) } => accepted,
        never = service.clients.keep_closing_unauthenticated() => match never {},
    };
    service.drain();
    let drain_routed = OptionFuture::from(routed.map(Connections::drain));
    tokio::join!(ordinary.drain(), drain_routed);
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
