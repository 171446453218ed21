//! The open connections.

mod input_budget;
mod orders;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use input_budget::{Excess, HeldInput, InputBudget};
pub use orders::Order;
use orders::Orders;
use parking_lot::Mutex;

use super::Settings;
use crate::clock::Monotonic;
use crate::net::{ConnectionLimit, ConnectionSlot};
use crate::resp::Protocol;

/// Every open connection, and the limits that they share.
pub struct Clients {
    open: Mutex<BTreeMap<u64, (Arc<Client>, ConnectionSlot)>>,
    accepted: AtomicU64,
    pub limit: ConnectionLimit,
    pub input_budget: InputBudget,
}

/// What the rest of the server knows of one connection.
pub struct Client {
    pub id: u64,
    pub address: String,
    pub since: Monotonic,
    pub labels: Mutex<Labels>,
    pub input: HeldInput,
    pub orders: Orders,
}

/// What a client has said about itself.
#[derive(Default)]
pub struct Labels {
    pub name: String,
    pub library: String,
    pub library_version: String,
    pub database: i64,
    pub protocol: Protocol,
}

impl Clients {
    pub fn new(limit: ConnectionLimit, settings: &Settings) -> Self {
        Self {
            open: Mutex::default(),
            accepted: AtomicU64::new(0),
            limit,
            input_budget: InputBudget::new(settings),
        }
    }

    /// How many have been admitted since the start.
    pub fn accepted(&self) -> u64 {
        self.accepted.load(Relaxed)
    }

    pub fn all(&self) -> Vec<Arc<Client>> {
        let open = self.open.lock();
        open.values().map(|(client, _)| client.clone()).collect()
    }

    /// `None` if there are too many already.
    pub fn admit(&self, address: String) -> Option<Arc<Client>> {
        let slot = self.limit.admit()?;
        let client = Arc::new(Client {
            id: self.accepted.fetch_add(1, Relaxed) + 1,
            address,
            since: Monotonic::now(),
            labels: Mutex::default(),
            input: HeldInput::default(),
            orders: Orders::default(),
        });
        self.open.lock().insert(client.id, (client.clone(), slot));
        Some(client)
    }

    pub fn remove(&self, client: &Client) {
        self.account(client, 0);
        self.open.lock().remove(&client.id);
    }

    /// Notes how much input a client holds. Past a limit, it evicts that client or the largest.
    pub fn account(&self, client: &Client, bytes: usize) {
        match self.input_budget.update(&client.input, bytes) {
            None => {}
            Some(Excess::OfOne) => client.orders.give(Order::Evict),
            Some(Excess::OfAll) => {
                let open = self.open.lock();
                let clients = open.values().map(|(client, _)| client);
                if let Some(largest) = clients.max_by_key(|client| client.input.bytes()) {
                    largest.orders.give(Order::Evict);
                }
            }
        }
    }
}
