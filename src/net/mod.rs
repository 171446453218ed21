//! Listeners, TLS and the limit on connections, which every protocol uses.

mod connections;
mod credentials;
mod limit;
mod listener;
pub mod pem;
mod tls;

pub use connections::{Connections, close};
pub use credentials::Credentials;
pub use limit::{ConnectionLimit, ConnectionSlot};
pub use listener::{Address, Bound, Listener, Stream};
pub use tls::{Tls, TlsFiles};
