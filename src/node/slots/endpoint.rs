//! The address by which clients reach a node's cluster port.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ring::digest::{Digest, SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde::{Deserialize, Serialize};

/// A host and a port. A name is left for the clients to resolve.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// The node's name in the cluster: 40 hexadecimal digits.
    ///
    /// It outlasts a restart, since Redisson stops following a node whose name changes while its
    /// address does not.
    pub fn id(&self) -> String {
        let digest = self.digest();
        let digits = digest.as_ref().iter().map(|byte| format!("{byte:02x}"));
        digits.collect()
    }

    /// A number that every node, of any version, derives from this address.
    pub(super) fn seed(&self) -> u64 {
        let digest = self.digest();
        u64::from_be_bytes(*digest.as_ref().first_chunk().expect("SHA-1 has 20 bytes"))
    }

    fn digest(&self) -> Digest {
        digest(&SHA1_FOR_LEGACY_USE_ONLY, self.to_string().as_bytes())
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self {
            host: address.ip().to_string(),
            port: address.port(),
        }
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "an address is HOST:PORT, such as idgen1.example.com:7379";
        let endpoint = if let Ok(address) = text.parse::<SocketAddr>() {
            address.into()
        } else {
            let (host, port) = text.rsplit_once(':').ok_or(FORM)?;
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
            if !(1..=253).contains(&host.len()) || !host.chars().all(is_allowed) {
                return Err(FORM);
            }
            Self {
                host: host.to_ascii_lowercase(),
                port: port.parse().map_err(|_| FORM)?,
            }
        };
        let ip = endpoint.host.parse::<IpAddr>();
        if endpoint.port == 0 || ip.is_ok_and(|ip| ip.is_unspecified()) {
            return Err("no client can connect to that; give this node's own host and port");
        }
        Ok(endpoint)
    }
}

/// As Redis writes it, with no brackets around an IPv6 address.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_something_that_a_client_can_connect_to() {
        for (text, shown) in [("Node-1.a:7379", "node-1.a:7379"), ("[::1]:7", "::1:7")] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), shown);
        }
        let bad = "a :7 a: a:0 a:65536 0.0.0.0:7 [::]:7 ::1:7 redis://a:7 a,b:7 a@b:7 ä:7";
        for text in bad.split(' ').chain(["", "a b:7", "a\n:7"]) {
            assert!(text.parse::<Endpoint>().is_err(), "{text:?}");
        }
    }
}
