//! Three nodes, each with a clock and network paths of its own.

use std::sync::Arc;

use super::{Backend, Deployment, Job, Load};
use crate::services::SqlServer;
use crate::{FakeClock, Proxy, Server};

/// Three nodes and the servers that they share.
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub deployment: Deployment,
}

/// A node, with the clock and the network paths through which faults reach it.
pub struct Node {
    pub server: Server,
    pub clock: FakeClock,
    pub to_store: Proxy,
    pub to_etcd: Vec<Proxy>,
}

impl Node {
    pub fn links(&self) -> impl Iterator<Item = &Proxy> {
        self.to_etcd.iter().chain([&self.to_store])
    }

    /// How far its clock is ahead of the true time, by its own account.
    pub fn seconds_ahead(&self) -> i64 {
        let seconds = self.server.client().call("TIME").items()[0].id() as i64;
        seconds - jiff::Timestamp::now().as_second()
    }
}

impl Cluster {
    /// The tag `invoice` is strict.
    pub fn start(backend: Backend, config: &str) -> Self {
        let deployment = Deployment::start(backend);
        let spawn = |_| {
            let (clock, to_store) = (FakeClock::new(), Proxy::to(deployment.server.port()));
            let to_etcd: Vec<_> = deployment.etcd_ports().into_iter().map(Proxy::to).collect();
            let etcd_ports: Vec<_> = to_etcd.iter().map(Proxy::port).collect();
            let server = deployment
                .idgen_via(to_store.port(), &etcd_ports)
                .config(config)
                .clock(&clock)
                .spawn();
            Node {
                server,
                clock,
                to_store,
                to_etcd,
            }
        };
        let nodes: Vec<_> = (0..3).map(spawn).collect();
        for node in &nodes {
            node.server.wait_until_listening();
        }
        nodes[0]
            .server
            .client()
            .call("IDGEN.CREATE invoice STRICT")
            .ok();
        Self { nodes, deployment }
    }

    /// Runs every job against every node, and returns once all are served.
    pub fn load(&self, jobs: &[Job]) -> Load {
        let mut load = Load::default();
        for node in &self.nodes {
            load.add(node.server.address(), jobs);
        }
        load.flows();
        load.take_tallies();
        load
    }

    /// Crashes the primary and promotes the standby. The nodes do not find it until
    /// [`Self::redirect`].
    pub fn promote(&mut self, standby: Arc<SqlServer>) {
        self.deployment.server.kill();
        standby.promote();
        self.deployment.server = standby;
    }

    pub fn redirect(&self) {
        for node in &self.nodes {
            node.to_store.retarget(self.deployment.server.port());
        }
    }
}
