//! Listeners, TLS and its files, which every protocol uses.

mod listener;
pub mod pem;
mod tls;

pub use listener::{Address, Bound, Listener, Stream};
pub use tls::{Tls, TlsFiles};
