//! The open connections.

mod input_budget;
mod listings;
mod orders;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use input_budget::{Excess, HeldInput, InputBudget};
use listings::Listings;
pub use orders::Order;
use orders::Orders;
use parking_lot::Mutex;

use super::Settings;
use crate::access::{LOGIN_TIME, User};
use crate::clock::Monotonic;
use crate::net::{ConnectionLimit, ConnectionSlot};
use crate::resp::Protocol;

const LOGIN_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Every open connection, and the limits that they share.
pub struct Clients {
    open: Mutex<BTreeMap<u64, (Arc<Client>, ConnectionSlot)>>,
    accepted: AtomicU64,
    pub limit: ConnectionLimit,
    pub input_budget: InputBudget,
    pub listings: Listings,
}

/// What the rest of the server knows of one connection.
pub struct Client {
    pub id: u64,
    pub address: String,
    pub since: Monotonic,
    pub labels: Mutex<Labels>,
    pub input: HeldInput,
    pub orders: Orders,
    identity: Mutex<Identity>,
}

enum Identity {
    User(Arc<User>),
    UnknownSince(Monotonic),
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

impl Client {
    /// `None` while it has not authenticated.
    pub fn user(&self) -> Option<Arc<User>> {
        match &*self.identity.lock() {
            Identity::User(user) => Some(user.clone()),
            Identity::UnknownSince(_) => None,
        }
    }

    pub fn set_user(&self, user: Option<Arc<User>>) {
        let mut identity = self.identity.lock();
        match (user, &*identity) {
            (Some(user), _) => *identity = Identity::User(user),
            (None, Identity::User(_)) => *identity = Identity::UnknownSince(Monotonic::now()),
            (None, Identity::UnknownSince(_)) => {}
        }
    }
}

impl Clients {
    pub fn new(limit: ConnectionLimit, settings: &Settings) -> Self {
        Self {
            open: Mutex::default(),
            accepted: AtomicU64::new(0),
            limit,
            input_budget: InputBudget::new(settings),
            listings: Listings::default(),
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
            identity: Mutex::new(Identity::UnknownSince(Monotonic::now())),
        });
        self.open.lock().insert(client.id, (client.clone(), slot));
        Some(client)
    }

    pub fn remove(&self, client: &Client) {
        self.account(client, 0);
        self.open.lock().remove(&client.id);
    }

    /// Closes the connections that have had their time to authenticate.
    pub async fn keep_closing_unauthenticated(&self) -> Infallible {
        loop {
            tokio::time::sleep(LOGIN_CHECK_INTERVAL).await;
            self.close_unauthenticated(Monotonic::now());
        }
    }

    fn close_unauthenticated(&self, now: Monotonic) {
        for (client, _) in self.open.lock().values() {
            if let Identity::UnknownSince(since) = *client.identity.lock()
                && now >= since + LOGIN_TIME
            {
                client.orders.give(Order::Kill);
            }
        }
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
