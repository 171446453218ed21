//! Nodes with a cluster port, and the map that they show.

use std::collections::BTreeSet;

use crate::support::{Client, Idgen, Port, Reply, Server, eventually};

/// A node whose cluster port keeps its address across restarts.
pub struct Node {
    pub server: Server,
    pub port: Port,
}

impl Node {
    /// Starts the nodes at the same moment.
    pub fn start_many(idgen: &Idgen, count: usize) -> Vec<Self> {
        let spawn = |_| {
            let port = Port::reserve();
            let server = idgen.clone().flag("--cluster", port.address()).spawn();
            Self { server, port }
        };
        let nodes: Vec<_> = (0..count).map(spawn).collect();
        for node in &nodes {
            node.server.wait_until_listening();
        }
        nodes
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port.address()).unwrap()
    }

    pub fn map(&self) -> Reply {
        self.client().call("CLUSTER SLOTS")
    }
}

/// Waits until all the nodes show one map, with each of them in it and no other, and returns it.
#[track_caller]
pub fn agreed_map(nodes: &[Node]) -> Reply {
    let ports: BTreeSet<_> = nodes.iter().map(|node| node.port.number()).collect();
    let port_of = |range: &Reply| range.items()[2].items()[1].int() as u16;
    let mut map = nodes[0].map();
    eventually("the nodes agree on the map", || {
        map = nodes[0].map();
        let shown: BTreeSet<_> = map.items().iter().map(port_of).collect();
        shown == ports && nodes.iter().all(|node| node.map() == map)
    });
    map
}
