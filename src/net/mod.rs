//! Listeners and TLS, which every protocol uses.

mod listener;
mod tls;

pub use listener::{Address, Bound, Listener, Stream};
pub use tls::{Tls, TlsFiles};
