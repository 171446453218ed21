//! The [`Coordinator`], as etcd's keys under a prefix. An entry that expires has a lease of its own.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use etcd_client::{Client, Compare, CompareOp, GetOptions, KeyValue, PutOptions, Txn, TxnOp};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::EtcdUrl;
use super::cluster::{Cluster, Repeat};
use crate::store::{Coordinator, Entry, Listing, ServerId, StoreError, SwapGuard};

pub struct Etcd {
    cluster: Cluster,
    prefix: String,
    /// By key. A lease is asked about once: it is never renewed here, but a new leader restarts it.
    leases: Mutex<HashMap<Vec<u8>, Lease>>,
}

#[derive(Clone, Copy)]
struct Lease {
    id: i64,
    ends: Instant,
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
        let ends = try_join_all(pairs.iter().map(|pair| self.end(pair))).await?;
        // etcd lists in the order of the keys.
        let listed = |key: &[u8]| pairs.binary_search_by(|pair| pair.key().cmp(key)).is_ok();
        self.leases
            .lock()
            .retain(|key, _| !key.starts_with(prefix.as_bytes()) || listed(key));

        let now = Instant::now();
        let live = pairs
            .iter()
            .zip(ends)
            .filter(|(_, end)| end.is_none_or(|end| end > now));
        let entries = live.map(|(pair, end)| self.entry(pair, end.map(|end| end - now)));
        Ok(Listing {
            server: ServerId::default(),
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
        let seconds = ttl.as_secs_f64().ceil() as i64;
        let send = |mut client: Client| async move {
            if ttl.is_zero() {
                return client.delete(key.as_str(), None).await.map(drop);
            }
            let lease = client.lease_grant(seconds, None).await?.id();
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

    /// When the pair's lease ends, if it has one.
    async fn end(&self, pair: &KeyValue) -> Result<Option<Instant>, StoreError> {
        let id = pair.lease();
        if id == 0 {
            return Ok(None);
        }
        if let Some(known) = self
            .leases
            .lock()
            .get(pair.key())
            .filter(|known| known.id == id)
        {
            return Ok(Some(known.ends));
        }
        let ask = |mut client: Client| async move { client.lease_time_to_live(id, None).await };
        let lease = self.cluster.call(Repeat::Freely, ask).await?;
        // etcd rounds down, and says -1 once the lease has ended. Rounding up drops no entry early.
        let seconds = lease.ttl().saturating_add(1).min(lease.granted_ttl());
        let ends = Instant::now() + Duration::from_secs(seconds.try_into().unwrap_or(0));
        self.leases
            .lock()
            .insert(pair.key().into(), Lease { id, ends });
        Ok(Some(ends))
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
