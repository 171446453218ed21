//! A few short connections of one request each, so that HTTP can neither use up the process's
//! descriptors nor be shut by clients that say nothing.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{timeout, timeout_at};
use tracing::debug;

use crate::clock::Monotonic;
use crate::net::{Listener, Stream, Tls};

const MAX_CONNECTIONS: usize = 32;
const MAX_HEADER_BYTES: usize = 32 * 1024;

/// How long a connection has for the handshake, the request and the response together.
const LIFETIME: Duration = Duration::from_secs(10);

/// The same, when another client is waiting for the place. A health check often has only a second.
const CROWDED_LIFETIME: Duration = Duration::from_millis(500);

pub async fn serve(listener: Listener, tls: Option<Arc<Tls>>, router: Router) {
    let mut connections = Connections::default();
    loop {
        let (stream, _) = listener.accept().await;
        connections.make_room().await;
        connections.spawn(answer(stream, tls.clone(), router.clone()));
    }
}

/// The open connections.
#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    oldest_first: VecDeque<(Monotonic, AbortHandle)>,
}

impl Connections {
    /// Waits for a free place. If none comes in time, it closes the oldest connection.
    async fn make_room(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.oldest_first.retain(|(_, task)| !task.is_finished());
        if self.tasks.len() < MAX_CONNECTIONS {
            return;
        }
        let Some((opened, oldest)) = self.oldest_first.front() else {
            return;
        };
        let one_ends = timeout_at(*opened + CROWDED_LIFETIME, self.tasks.join_next());
        if one_ends.await.is_err() {
            oldest.abort();
            self.tasks.join_next().await;
        }
    }

    fn spawn(&mut self, connection: impl Future<Output = io::Result<()>> + Send + 'static) {
        let task = self.tasks.spawn(async {
            let in_time = async { timeout(LIFETIME, connection).await? };
            if let Err(error) = in_time.await {
                debug!(%error, "an HTTP connection failed");
            }
        });
        self.oldest_first.push_back((Monotonic::now(), task));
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
