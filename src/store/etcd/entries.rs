//! The [`Coordinator`], as etcd's keys under a prefix.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use etcd_client::{Client, Compare, CompareOp, GetOptions, KeyValue, PutOptions, Txn, TxnOp};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::EtcdUrl;
use super::cluster::{Cluster, Repeat};
use super::lease::Lease;
use crate::store::{Coordinator, Entry, Listing, ServerId, StoreError, SwapGuard};

/// The keys under one prefix of an etcd. An entry that expires has a lease of its own.
pub struct Etcd {
    cluster: Cluster,
    prefix: String,
    /// By key. A lease is asked about once, since a new leader would restart it.
    leases: Mutex<HashMap<Vec<u8>, Lease>>,
}

#[async_trait]
impl Coordinator for Etcd {
    async fn list(&self, prefix: &str) -> Result<Listing, StoreError> {
        let prefix = &self.full(prefix);
        let get = |client: Client| async move {
            let mut keys = client.kv_client().max_decoding_message_size(usize::MAX);
            keys.get(prefix.as_str(), Some(GetOptions::new().with_prefix()))
                .await
        };
        let pairs = self.cluster.call(Repeat::Freely, get).await?.take_kvs();
        let leases = try_join_all(pairs.iter().map(|pair| self.lease(pair))).await?;
        // etcd lists in the order of the keys.
        let listed = |key: &[u8]| pairs.binary_search_by(|pair| pair.key().cmp(key)).is_ok();
        self.leases
            .lock()
            .retain(|key, _| !key.starts_with(prefix.as_bytes()) || listed(key));

        let now = Instant::now();
        let live = pairs
            .iter()
            .zip(leases)
            .filter(|(_, lease)| lease.is_none_or(|lease| lease.is_live(now)));
        let entries = live
            .map(|(pair, lease)| self.entry(pair, lease.and_then(|lease| lease.remaining(now))));
        Ok(Listing {
            server: ServerId::default(),
            clock: None,
            entries: entries.collect::<Result<_, _>>()?,
        })
    }

    async fn swap(
        &self,
        guard: &SwapGuard,
        key: &str,
        old: Option<&str>,
        new: &str,
    ) -> Result<bool, StoreError> {
        if guard.server != ServerId::default() {
            return Ok(false);
        }
        let key = self.full(key);
        // After a snapshot is restored, a revision may stand for another value than it once did.
        let unchanged = match old {
            Some(old) => Compare::value(key.as_str(), CompareOp::Equal, old),
            None => Compare::version(key.as_str(), CompareOp::Equal, 0),
        };
        let swap = &Txn::new()
            .when([unchanged])
            .and_then([TxnOp::put(key, new, None)]);
        let send = |mut client: Client| async move { client.txn(swap.clone()).await };
        Ok(self.cluster.call(Repeat::Never, send).await?.succeeded())
    }

    async fn put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), StoreError> {
        let key = &self.full(key);
        let send = |mut client: Client| async move {
            if ttl.is_zero() {
                return client.delete(key.as_str(), None).await.map(drop);
            }
            let lease = Lease::grant(&mut client, key, ttl).await?;
            client
                .put(
                    key.as_str(),
                    value,
                    Some(PutOptions::new().with_lease(lease)),
                )
                .await
                .map(drop)
        };
        self.cluster.call(Repeat::Freely, send).await
    }
}

impl Etcd {
    pub fn new(url: &EtcdUrl) -> Result<Self, StoreError> {
        Ok(Self {
            cluster: Cluster::new(url)?,
            prefix: url.prefix.clone(),
            leases: Mutex::default(),
        })
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    async fn lease(&self, pair: &KeyValue) -> Result<Option<Lease>, StoreError> {
        let id = pair.lease();
        if id == 0 {
            return Ok(None);
        }
        let known = self.leases.lock().get(pair.key()).copied();
        if let Some(known) = known.filter(|known| known.id == id) {
            return Ok(Some(known));
        }
        let lease = self
            .cluster
            .call(Repeat::Freely, |client| Lease::ask(client, id))
            .await?;
        self.leases.lock().insert(pair.key().into(), lease);
        Ok(Some(lease))
    }

    fn entry(&self, pair: &KeyValue, expires_in: Option<Duration>) -> Result<Entry, StoreError> {
        match (pair.key_str(), pair.value_str()) {
            (Ok(key), Ok(value)) => Ok(Entry {
                key: key[self.prefix.len()..].into(),
                value: value.into(),
                expires_in,
            }),
            _ => Err(StoreError::Rejected(format!(
                "etcd's key {:?} is not idgen's; give idgen a prefix of its own",
                String::from_utf8_lossy(pair.key())
            ))),
        }
    }
}
