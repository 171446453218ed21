//! The open connections, and the limits that they share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::Context;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use super::Settings;
use crate::clock::Monotonic;
use crate::resp::Protocol;

pub struct Clients {
    open: Mutex<BTreeMap<u64, Arc<Client>>>,
    accepted: AtomicU64,
    backlog_bytes: AtomicUsize,
    max_connections: usize,
    max_input_bytes: usize,
    max_total_input_bytes: usize,
}

pub struct Client {
    pub id: u64,
    pub address: String,
    pub since: Monotonic,
    pub labels: Mutex<Labels>,
    backlog_bytes: AtomicUsize,
    draining: AtomicBool,
    over_limit: AtomicBool,
    waker: AtomicWaker,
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

/// What the server wants of a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Serve,
    /// Answer what has been received, and close.
    Drain,
    /// It holds too much input: drop that, and close.
    Evict,
}

impl Clients {
    pub(super) fn new(settings: &Settings) -> Self {
        let Settings {
            max_connections,
            max_input_bytes,
            max_total_input_bytes,
            ..
        } = *settings;
        let (open, accepted, backlog_bytes) = Default::default();
        Self {
            open,
            accepted,
            backlog_bytes,
            max_connections,
            max_input_bytes,
            max_total_input_bytes,
        }
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    pub fn accepted(&self) -> u64 {
        self.accepted.load(Relaxed)
    }

    pub fn all(&self) -> Vec<Arc<Client>> {
        self.open.lock().values().cloned().collect()
    }

    pub fn drain(&self) {
        self.all()
            .iter()
            .for_each(|client| client.signal(&client.draining));
    }

    /// `None` if there are too many already.
    pub(super) fn admit(&self, address: String) -> Option<Arc<Client>> {
        let mut open = self.open.lock();
        if open.len() >= self.max_connections {
            return None;
        }
        let id = self.accepted.fetch_add(1, Relaxed) + 1;
        let (labels, backlog_bytes, draining, over_limit, waker) = Default::default();
        let client = Client {
            id,
            address,
            since: Monotonic::now(),
            labels,
            backlog_bytes,
            draining,
            over_limit,
            waker,
        };
        Some(open.entry(id).or_insert(client.into()).clone())
    }

    pub(super) fn remove(&self, client: &Client) {
        self.account(client, 0);
        self.open.lock().remove(&client.id);
    }

    /// Notes how much input a client holds, and evicts it, or the largest, past a limit.
    pub(super) fn account(&self, client: &Client, bytes: usize) {
        let before = client.backlog_bytes.load(Relaxed);
        if bytes == before {
            return;
        }
        client.backlog_bytes.store(bytes, Relaxed);
        let change = bytes.wrapping_sub(before);
        let total = self
            .backlog_bytes
            .fetch_add(change, Relaxed)
            .wrapping_add(change);
        if bytes > self.max_input_bytes {
            client.signal(&client.over_limit);
        } else if bytes > before && total > self.max_total_input_bytes {
            let open = self.open.lock();
            let largest = open.values().max_by_key(|client| client.backlog_bytes());
            largest.inspect(|largest| largest.signal(&largest.over_limit));
        }
    }

    pub(super) fn limits_text(&self) -> String {
        let size = |bytes| bytesize::ByteSize(bytes as u64);
        format!(
            "{} for one connection, {} for all",
            size(self.max_input_bytes),
            size(self.max_total_input_bytes)
        )
    }
}

impl Client {
    pub fn backlog_bytes(&self) -> usize {
        self.backlog_bytes.load(Relaxed)
    }

    /// Also wakes the task when the order changes.
    pub fn poll_order(&self, cx: &Context<'_>) -> Order {
        self.waker.register(cx.waker());
        match (self.over_limit.load(Acquire), self.draining.load(Acquire)) {
            (true, _) => Order::Evict,
            (_, true) => Order::Drain,
            _ => Order::Serve,
        }
    }

    fn signal(&self, flag: &AtomicBool) {
        flag.store(true, Release);
        self.waker.wake();
    }
}
