//! Real databases and etcd, in temporary folders on loopback, stopped when they are dropped.
//!
//! Every call blocks, and works within an async test as well as outside one.

mod certificates;
mod daemon;
mod database;
mod etcd;
mod pgbouncer;
mod server;
mod session;

pub use certificates::Certificates;
pub use daemon::program;
pub use database::{Database, Engine};
pub use etcd::Etcd;
pub use server::SqlServer;
pub use session::Session;

pub use crate::{Proxy, eventually as wait_until};
