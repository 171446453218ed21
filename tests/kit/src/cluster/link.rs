//! A client's way to a node, in each protocol. Every reply comes back as Redis would word it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::SocketAddr;

use serde_json::Value;

use super::Ask;
use crate::{ApiClient, Client, Reply, Response};

/// While nodes disagree about the map of slots, they can send a client to and fro.
const MAX_REDIRECTIONS: usize = 5;

/// Which of a node's ports a client uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Redis,
    Http,
    /// Each ask must be one command.
    Cluster,
}

/// The open connections of one client.
pub enum Link {
    Redis(Client),
    Http(ApiClient),
    Cluster {
        /// Every command goes there first.
        seed: SocketAddr,
        nodes: HashMap<SocketAddr, Client>,
    },
}

impl Link {
    pub fn connect(protocol: Protocol, address: SocketAddr) -> io::Result<Self> {
        Ok(match protocol {
            Protocol::Redis => Self::Redis(Client::connect(address)?),
            Protocol::Http => Self::Http(ApiClient::over(Client::socket(address)?)),
            Protocol::Cluster => Self::Cluster {
                seed: address,
                nodes: [(address, Client::connect(address)?)].into(),
            },
        })
    }

    /// Sends all the asks at once, where the protocol's clients do so.
    pub fn pipeline(&mut self, asks: &[Ask]) -> io::Result<()> {
        let Self::Redis(client) = self else {
            return Ok(());
        };
        let requests: Vec<_> = asks.iter().map(|ask| &ask.bytes[..]).collect();
        client.try_send(requests.concat())
    }

    /// The next reply to `ask`, which is sent now unless it was in a pipeline.
    pub fn reply(&mut self, ask: &Ask) -> io::Result<Vec<u8>> {
        match self {
            Self::Redis(client) => client.try_read_bytes(),
            Self::Http(client) => {
                client.write(str::from_utf8(&ask.bytes).unwrap())?;
                Ok(as_redis_reply(&client.receive()?).into())
            }
            Self::Cluster { seed, nodes } => follow_redirections(*seed, nodes, ask),
        }
    }
}

fn as_redis_reply(response: &Response) -> String {
    let body: Value = serde_json::from_str(&response.body).unwrap();
    match response.code {
        200 => {
            let ids = body["ids"].as_array().unwrap().iter();
            ids.map(|id| format!("{}\r\n", id.as_str().unwrap()))
                .collect()
        }
        503 => format!("-TRYAGAIN {}\r\n", body["detail"]),
        code => format!("-ERR status {code}: {}\r\n", body["detail"]),
    }
}

fn follow_redirections(
    mut address: SocketAddr,
    nodes: &mut HashMap<SocketAddr, Client>,
    ask: &Ask,
) -> io::Result<Vec<u8>> {
    let mut reply = Vec::new();
    for _ in 0..=MAX_REDIRECTIONS {
        let client = match nodes.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Client::connect(address)?),
        };
        client.try_send(&ask.bytes)?;
        reply = client.try_read_bytes()?;
        if !reply.starts_with(b"-MOVED ") {
            break;
        }
        let moved = Reply::decode(&reply).error();
        address = moved.rsplit(' ').next().unwrap().parse().unwrap();
    }
    Ok(reply)
}
