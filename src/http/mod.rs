//! What `--http` serves: health checks and metrics to anyone, and a status page behind the
//! password. Nothing here takes an ID or changes a tag.

mod access;
mod connections;
mod gauges;
mod lookup;
mod metrics;
mod routes;
mod status;
mod surveyor;
mod traffic;

use std::sync::Arc;

use surveyor::Surveyor;
use tokio_util::sync::CancellationToken;
use traffic::Traffic;

pub use self::metrics::Metrics;
use crate::net::{Listener, Tls};
use crate::redis::Service;

pub struct Parts {
    pub service: Arc<Service>,
    pub metrics: Metrics,
    pub tls: Option<Arc<Tls>>,
    /// Cancelled when the node is told to stop.
    pub draining: CancellationToken,
    /// The schemes of their URLs. The rest is not for a page.
    pub store: String,
    pub coordinator: String,
    pub max_connections: usize,
}

/// What all requests share.
struct Monitor {
    parts: Parts,
    surveyor: Surveyor,
    traffic: Traffic,
}

/// Serves until it is dropped.
pub async fn serve(listener: Listener, parts: Parts) {
    let surveyor = Surveyor::new(parts.service.node.segments.clone());
    let monitor = Arc::new(Monitor {
        parts,
        surveyor,
        traffic: Traffic::default(),
    });
    tokio::join!(
        connections::serve(
            listener,
            monitor.parts.tls.clone(),
            routes::router(monitor.clone())
        ),
        monitor.traffic.follow(&monitor.parts.metrics),
    );
}
