//! What `--http` serves: health checks and metrics to anyone, and a status page behind the
//! password. Nothing here takes an ID or changes a tag.

mod access;
mod connections;
mod gauges;
mod lookup;
mod metrics;
mod routes;
mod status;
mod tag_stats;
mod traffic;

use std::sync::Arc;

use parking_lot::Mutex;
use tag_stats::TagStatsCache;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use traffic::{SAMPLE_INTERVAL, Traffic};

pub use self::metrics::Metrics;
use crate::access::Users;
use crate::clock::Monotonic;
use crate::issue::Issuer;
use crate::net::{ConnectionLimit, Listener, Tls};

/// What the HTTP server is made from.
pub struct Config {
    pub issuer: Issuer,
    pub users: Arc<Users>,
    /// That of the clients who take IDs. This port only shows it, and has a limit of its own.
    pub connections: ConnectionLimit,
    pub metrics: Metrics,
    pub tls: Option<Arc<Tls>>,
    /// Cancelled when the node is told to stop.
    pub draining: CancellationToken,
    /// The schemes of their URLs. The rest is not for a page.
    pub store: String,
    pub coordinator: String,
}

/// What all requests share.
struct AppState {
    config: Config,
    tag_stats: TagStatsCache,
    traffic: Mutex<Traffic>,
}

/// Serves until it is dropped.
pub async fn serve(listener: Listener, config: Config) {
    let tls = config.tls.clone();
    let app = Arc::new(AppState {
        tag_stats: TagStatsCache::default(),
        traffic: Mutex::new(Traffic::new()),
        config,
    });
    let router = routes::router(app.clone());
    tokio::join!(
        connections::serve(listener, tls, router),
        app.keep_sampling()
    );
}

impl AppState {
    async fn keep_sampling(&self) {
        loop {
            let began = Monotonic::now();
            sleep(SAMPLE_INTERVAL).await;
            self.config.metrics.upkeep();
            self.traffic
                .lock()
                .sample(self.config.issuer.stats(), began.elapsed());
        }
    }
}
