//! The cluster port's two addresses.

use anyhow::{bail, ensure};

use crate::net::Address;
use crate::node::slots::Endpoint;

const NEEDS_TCP: &str = "--cluster is HOST:PORT, since cluster clients cannot use a Unix socket";

/// Where the cluster port listens, and where clients are told that it is.
pub struct Cluster {
    pub listen: Address,
    advertise: Option<Endpoint>,
}

impl Cluster {
    pub(super) fn new(
        listen: Option<Address>,
        advertise: Option<Endpoint>,
    ) -> anyhow::Result<Option<Self>> {
        let Some(listen) = listen else {
            ensure!(
                advertise.is_none(),
                "--advertise is the address of the cluster port; add --cluster, or drop it"
            );
            return Ok(None);
        };
        let Address::Tcp(address) = listen else {
            bail!(NEEDS_TCP);
        };
        ensure!(
            advertise.is_some() || !address.ip().is_unspecified(),
            "no client can connect to {address}; give this node's own host and port with \
             --advertise"
        );
        Ok(Some(Self { listen, advertise }))
    }

    /// The address for clients, once the port is `bound`.
    pub fn advertised(&self, bound: Address) -> anyhow::Result<Endpoint> {
        match (&self.advertise, bound) {
            (Some(advertised), _) => Ok(advertised.clone()),
            (None, Address::Tcp(address)) => Ok(address.into()),
            (None, Address::Unix(_)) => bail!(NEEDS_TCP),
        }
    }
}
