//! One client's connection, from its admission to its close.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::guard::{Guarded, Progress};
use super::problem::Problem;
use super::{Service, request};
use crate::issue::Cause;
use crate::net::{self, Stream};

/// The most that hyper holds of a connection's input, and of its output.
const BUFFER_BYTES: usize = 64 * 1024;

pub async fn serve(
    stream: Stream,
    address: String,
    service: Arc<Service>,
    stop: CancellationToken,
) -> io::Result<()> {
    let slot = service.connections.admit();
    let mut stream = stream.handshake(service.tls.clone()).await?;
    let refusal = match &slot {
        Some(_) => answer_requests(&mut stream, &address, &service, &stop).await,
        None => Some(Problem::too_many_connections()),
    };
    let last_bytes = refusal.map(|problem| problem.into_last_bytes(service.issuer.stats()));
    // Boxed, so that an open connection does not carry the room for it.
    Box::pin(net::close(stream, last_bytes.unwrap_or_default())).await
}

/// Returns the problem with a request that could not be read, which ends the connection.
async fn answer_requests(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    address: &str,
    service: &Service,
    stop: &CancellationToken,
) -> Option<Problem> {
    let progress = Progress::default();
    let mut stream = Guarded::new(stream, &progress);
    let ended = {
        let answer = service_fn(|request| request::answer(request, address, service, &progress));
        let mut connection = pin!(
            http1::Builder::new()
                .half_close(true)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(&mut stream), answer)
        );
        tokio::select! {
            biased;
            ended = &mut connection => ended,
            () = progress.login_overdue(&service.users) => Ok(()),
            () = stop.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if let Err(error) = ended {
        debug!(%error, "an HTTP connection failed");
        // hyper has answered what is not HTTP.
        if error.is_parse() {
            let stats = service.issuer.stats();
            stats.count_errors(Cause::Protocol, 1, &error.to_string());
        }
    }
    stream.into_refusal()
}
