//! The Redis protocol: it turns commands into calls on an [`Issuer`], and results into replies.
//!
//! `server` accepts clients, and `connection/` moves their bytes. A [`Session`] runs one client's
//! commands without touching a socket: `table/` lists them, and `handlers/` answers them.
//! Inside a script, or after `WATCH`, `atomic/` answers them instead.

mod atomic;
mod call;
mod clients;
mod cluster;
mod connection;
mod error;
mod handlers;
mod keywords;
mod pending;
mod prefetcher;
mod quick;
mod server;
mod session;
mod state;
mod table;
mod unknown;
mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clients::Clients;
pub use connection::{Action, Connection};
use handlers::scan::Cursors;
pub use server::{ClusterPort, serve};
pub use session::{Pause, Session};
use unknown::UnknownCommands;

use crate::access::Users;
use crate::issue::Issuer;
use crate::net::ConnectionLimit;
use crate::script::ScriptCache;

/// The settings that concern only this protocol.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The most unprocessed input and queued `MULTI` that one connection may hold.
    pub max_input_bytes: usize,
    /// The same for all connections together.
    pub max_total_input_bytes: usize,
    /// What `CONFIG GET` shows. Nothing here is secret.
    pub shown: Vec<(String, String)>,
}

/// What all sessions share.
pub struct Service {
    /// It acts as nobody. Each session has a handle that acts as its user.
    issuer: Issuer,
    users: Arc<Users>,
    clients: Clients,
    shown_settings: Vec<(String, String)>,
    cursors: Cursors,
    commands_run: AtomicU64,
    scripts: ScriptCache,
    unknown_commands: UnknownCommands,
}

impl Service {
    pub fn new(
        issuer: Issuer,
        users: Arc<Users>,
        connections: ConnectionLimit,
        settings: Settings,
    ) -> Arc<Self> {
        Arc::new(Self {
            issuer,
            users,
            clients: Clients::new(connections, &settings),
            shown_settings: settings.shown,
            cursors: Cursors::default(),
            commands_run: AtomicU64::new(0),
            scripts: ScriptCache::default(),
            unknown_commands: UnknownCommands::default(),
        })
    }

    /// Tells every open connection to answer what it has received, and close.
    pub fn drain(&self) {
        for client in self.clients.all() {
            client.orders.give(clients::Order::Drain);
        }
    }
}
