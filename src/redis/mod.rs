//! What each command does. A [`Session`] turns one connection's bytes into replies, without
//! touching a socket; `table/` lists the commands, and `handlers/` holds their handlers.

mod call;
mod clients;
mod connection;
mod error;
mod handlers;
mod prefetcher;
mod server;
mod session;
mod state;
mod table;
mod unknown;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub use clients::{Client, Clients, Order};
pub use error::CAUSES;
use handlers::scan::Cursors;
use metrics::Counter;
pub use server::serve;
pub use session::{Pause, Session};
use unknown::UnknownCommands;

use crate::access::Passwords;
use crate::clock::Monotonic;
use crate::node::Node;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The most IDs in one reply.
    pub max_count: u64,
    pub max_connections: usize,
    /// Unprocessed input and queued `MULTI`, of one connection and of all.
    pub max_input_bytes: usize,
    pub max_total_input_bytes: usize,
    /// What `CONFIG GET` shows. Nothing here is secret.
    pub shown: Vec<(String, String)>,
}

/// What all sessions share.
pub struct Service {
    pub node: Arc<Node>,
    pub clients: Clients,
    pub passwords: Passwords,
    pub started: Monotonic,
    settings: Settings,
    cursors: Cursors,
    commands: AtomicU64,
    issued: [Counter; 3],
    expiry_logged: AtomicBool,
    unknown_commands: UnknownCommands,
}

/// An index into the counts of IDs issued.
#[derive(Clone, Copy)]
enum Kind {
    Segment,
    Snowflake,
    Uuid,
}

impl Service {
    /// A recorder for metrics, if there is to be one, must be installed first.
    pub fn new(node: Arc<Node>, passwords: Passwords, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            node,
            clients: Clients::new(&settings),
            passwords,
            started: Monotonic::now(),
            settings,
            cursors: Cursors::default(),
            commands: 0.into(),
            issued: ["segment", "snowflake", "uuid"]
                .map(|kind| metrics::counter!("idgen_ids_issued_total", "kind" => kind)),
            expiry_logged: false.into(),
            unknown_commands: UnknownCommands::default(),
        })
    }

    fn count_issued(&self, kind: Kind, count: u64) {
        self.issued[kind as usize].increment(count);
    }
}
