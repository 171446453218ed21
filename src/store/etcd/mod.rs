//! etcd as the coordinator. Without the cargo feature `etcd`, only its URL is understood.

#[cfg(feature = "etcd")]
mod cluster;
#[cfg(feature = "etcd")]
mod entries;
#[cfg(feature = "etcd")]
mod lease;
mod url;

use std::sync::Arc;

pub use self::url::EtcdUrl;
use super::{Coordinator, StoreError};

/// Succeeds even while etcd cannot be reached: the first call makes the connection.
#[cfg(feature = "etcd")]
pub fn connect(url: &EtcdUrl) -> Result<Arc<dyn Coordinator>, StoreError> {
    Ok(Arc::new(entries::Etcd::new(url)?))
}

#[cfg(not(feature = "etcd"))]
pub fn connect(url: &EtcdUrl) -> Result<Arc<dyn Coordinator>, StoreError> {
    Err(StoreError::Rejected(format!(
        "this build of idgen cannot use {url}; install protoc (Debian's protobuf-compiler and \
         libprotobuf-dev), and run cargo install again with --features etcd"
    )))
}
