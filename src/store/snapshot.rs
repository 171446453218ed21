//! A coordinator as listed at one moment, with its values read and written as JSON.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Coordinator, Entry, Origin, ServerId, StoreError, SwapGuard};
use crate::clock::{Monotonic, Now};
use crate::model::Token;

/// The entries of one listing, against which swaps are made.
pub struct Snapshot {
    coordinator: Arc<dyn Coordinator>,
    guard: SwapGuard,
    entries: BTreeMap<String, Entry>,
    clock: Option<Now>,
    stale: bool,
}

impl Snapshot {
    pub async fn list(
        coordinator: &Arc<dyn Coordinator>,
        prefix: &str,
    ) -> Result<Self, StoreError> {
        let listing = coordinator.list(prefix).await?;
        let entries = listing
            .entries
            .into_iter()
            .map(|entry| (entry.key.clone(), entry))
            .collect();
        Ok(Self {
            coordinator: coordinator.clone(),
            guard: listing.server.into(),
            entries,
            clock: listing.clock.map(|wall| Now {
                wall,
                monotonic: Monotonic::now(),
            }),
            stale: false,
        })
    }

    /// The database server's clock, where there is such a server.
    pub fn clock(&self) -> Option<Now> {
        self.clock
    }

    pub fn server(&self) -> &ServerId {
        &self.guard.server
    }

    /// Makes every later swap fail unless the store still has this node's row, and this origin.
    pub fn require(&mut self, node: Token, origin: Origin) {
        self.guard.node = Some(node);
        self.guard.origin = origin;
    }

    /// Whether a swap found that somebody else had written first.
    pub fn is_stale(&self) -> bool {
        self.stale
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        self.entries.get(key).map(decode).transpose()
    }

    pub fn expires_in(&self, key: &str) -> Option<Duration> {
        self.entries.get(key)?.expires_in
    }

    /// The values whose keys begin with `prefix`, each with the rest of its key.
    pub fn under<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = Result<(&str, T), StoreError>> {
        let from_prefix = self
            .entries
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.map_while(move |(key, entry)| {
            let name = key.strip_prefix(prefix)?;
            Some(decode(entry).map(|value| (name, value)))
        })
    }

    /// Writes `value`, if the key and the server are still as listed. Returns whether they were.
    pub async fn swap(
        &mut self,
        key: &str,
        value: &(impl Serialize + Sync),
    ) -> Result<bool, StoreError> {
        let (old, value) = (
            self.entries.get(key).map(|entry| entry.value.as_str()),
            encode(value),
        );
        let swapped = self.coordinator.swap(&self.guard, key, old, &value).await?;
        if swapped {
            self.entries.insert(
                key.into(),
                Entry {
                    key: key.into(),
                    value,
                    expires_in: None,
                },
            );
        }
        self.stale |= !swapped;
        Ok(swapped)
    }

    pub async fn put(
        &self,
        key: &str,
        value: &(impl Serialize + Sync),
        ttl: Duration,
    ) -> Result<(), StoreError> {
        self.coordinator.put(key, &encode(value), ttl).await
    }

    pub async fn remove(&mut self, key: &str) -> Result<(), StoreError> {
        self.entries.remove(key);
        self.coordinator.put(key, "", Duration::ZERO).await
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data serialises")
}

fn decode<T: DeserializeOwned>(entry: &Entry) -> Result<T, StoreError> {
    serde_json::from_str(&entry.value).map_err(|error| {
        StoreError::Rejected(format!(
            "the coordinator's entry {:?} is damaged ({error}); restore it from a backup",
            entry.key
        ))
    })
}
