//! What `--api` serves: IDs over HTTP. It turns requests into calls on an [`Issuer`], and results
//! into responses.
//!
//! `connection` serves one client, within the limits of `guard`. `request` checks a request and
//! finds it in the table of `routes`. `v1`, `leaf` and `tinyid` answer it, with a `response` or a
//! `problem`.

mod connection;
mod guard;
mod leaf;
mod parameters;
mod problem;
mod request;
mod response;
mod routes;
mod tinyid;
mod v1;

use std::sync::Arc;

pub use routes::{ROUTES, Route};
use tokio_util::sync::CancellationToken;

use crate::access::Users;
use crate::issue::{self, DrawRequest, Fill, Ids, Issuer, MaybeReady, Queueing};
use crate::net::{ConnectionLimit, Connections, Listener, Tls};

/// What all connections share.
pub struct Service {
    pub issuer: Issuer,
    pub users: Arc<Users>,
    /// The name of the user that a request with no password acts as.
    pub anonymous_user: Option<String>,
    pub connections: ConnectionLimit,
    pub tls: Option<Arc<Tls>>,
}

/// Serves until `stop`, and then until what has been received is answered.
pub async fn serve(listener: Listener, service: Service, stop: CancellationToken) {
    let service = Arc::new(service);
    // A token of its own spares each connection a lock that all threads share.
    let serve =
        |stream, address| connection::serve(stream, address, service.clone(), stop.child_token());
    let connections = Connections::accept_until(&stop, vec![listener], serve).await;
    connections.drain().await;
}

/// A draw for a caller of Leaf or Tinyid. As there, it creates no tag: a tag that a migration has
/// missed must not begin again at 1.
fn draw_numbers(
    issuer: &mut Issuer,
    tag: &[u8],
    count: u64,
    fill: Fill,
) -> Result<MaybeReady<Ids>, issue::Error> {
    let request = DrawRequest {
        count,
        fill,
        takes_text: false,
        at: None,
        creates: false,
    };
    issuer.draw(tag, request, Queueing::Any)
}
