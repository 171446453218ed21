//! Three nodes, each with a clock and network paths of its own.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{Backend, Deployment, Job, Load, Protocol};
use crate::services::SqlServer;
use crate::{FakeClock, Port, Proxy, Server};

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
    api_port: Port,
    cluster_port: Port,
}

impl Node {
    pub fn address(&self, protocol: Protocol) -> SocketAddr {
        match protocol {
            Protocol::Redis => self.server.address(),
            Protocol::Http => self.api_port.address(),
            Protocol::Cluster => self.cluster_port.address(),
        }
    }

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
        Self::serving(&[], backend, config)
    }

    /// The same, with a port for each of these protocols beside the usual one.
    pub fn serving(protocols: &[Protocol], backend: Backend, config: &str) -> Self {
        let deployment = Deployment::start(backend);
        let spawn = |_| {
            let (clock, to_store) = (FakeClock::new(), Proxy::to(deployment.server.port()));
            let to_etcd: Vec<_> = deployment.etcd_ports().into_iter().map(Proxy::to).collect();
            let etcd_ports: Vec<_> = to_etcd.iter().map(Proxy::port).collect();
            let (api_port, cluster_port) = (Port::reserve(), Port::reserve());
            let mut idgen = deployment.idgen_via(to_store.port(), &etcd_ports);
            if protocols.contains(&Protocol::Http) {
                idgen = idgen.flag("--api", api_port.address());
            }
            if protocols.contains(&Protocol::Cluster) {
                idgen = idgen.flag("--cluster", cluster_port.address());
            }
            let server = idgen.config(config).clock(&clock).spawn();
            Node {
                server,
                clock,
                to_store,
                to_etcd,
                api_port,
                cluster_port,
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
            for job in jobs {
                load.add(node.address(job.protocol), std::slice::from_ref(job));
            }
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
