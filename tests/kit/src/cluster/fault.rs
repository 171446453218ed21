//! The faults. Each shows that it has struck before `begin` returns.

use std::net::TcpStream;
use std::time::Duration;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

use super::Cluster;
use crate::{Proxy, eventually};

/// The numbers are those of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Kill(usize),
    Stop(usize),
    Pause(usize),
    /// From the store and from etcd.
    CutOff(usize),
    SlowLinks(usize),
    StepClock(usize, i64),
    KillDatabase,
    BlackholeDatabase,
    /// The member with this number.
    KillEtcd(usize),
    BlackholeEtcd,
}

use Fault::*;

impl Fault {
    /// One to three faults that can overlap, in an order in which they can end. Node 0 never exits.
    pub fn random(cluster: &Cluster, rng: &mut impl Rng) -> Vec<Self> {
        let mut shared = vec![KillDatabase, BlackholeDatabase];
        if let Some(etcd) = &cluster.deployment.etcd {
            shared.extend([KillEtcd(etcd.leader()), BlackholeEtcd]);
        }
        let mut nodes = [0, 1, 2];
        nodes.shuffle(rng);
        let mut faults =
            Vec::from_iter(shared.choose(rng).copied().filter(|_| rng.random_bool(0.5)));
        for &node in &nodes[..rng.random_range(usize::from(faults.is_empty())..=2)] {
            let step = *[-60, -5, 5, 60].choose(rng).unwrap();
            let all = [
                Pause(node),
                CutOff(node),
                SlowLinks(node),
                StepClock(node, step),
                Kill(node),
                Stop(node),
            ];
            faults.extend(all[..if node == 0 { 4 } else { 6 }].choose(rng));
        }
        faults
    }
}

impl Cluster {
    pub fn begin(&mut self, fault: Fault) {
        match fault {
            Kill(node) => self.nodes[node].server.kill(),
            Stop(node) => self.nodes[node].server.stop(),
            Pause(node) => self.nodes[node].server.pause(),
            StepClock(node, seconds) => self.step_clock(node, seconds),
            KillDatabase => {
                self.deployment.server.kill();
                assert_closed(self.deployment.server.port());
            }
            KillEtcd(member) => {
                let member = &self.deployment.etcd.as_ref().unwrap().members[member];
                member.kill();
                assert_closed(member.port());
            }
            CutOff(_) | BlackholeDatabase | BlackholeEtcd => self.hinder(fault, Proxy::cut),
            SlowLinks(_) => self.hinder(fault, |link| link.delay(Duration::from_millis(25))),
        }
    }

    pub fn end(&mut self, fault: Fault) {
        match fault {
            Kill(node) | Stop(node) => self.nodes[node].server.start_again(),
            Pause(node) => self.nodes[node].server.resume(),
            StepClock(node, seconds) => self.step_clock(node, -seconds),
            KillDatabase => self.deployment.server.restart(),
            KillEtcd(member) => {
                let member = &self.deployment.etcd.as_ref().unwrap().members[member];
                member.restart();
                member.wait();
            }
            CutOff(_) | SlowLinks(_) | BlackholeDatabase | BlackholeEtcd => {
                self.links(fault).into_iter().for_each(Proxy::heal)
            }
        }
    }

    fn step_clock(&mut self, node: usize, seconds: i64) {
        let node = &mut self.nodes[node];
        node.clock.step(seconds);
        let expected = node
            .clock
            .now()
            .duration_since(jiff::Timestamp::now())
            .as_secs();
        eventually("the node's clock has stepped", || {
            (node.seconds_ahead() - expected).abs() <= 2
        });
    }

    fn hinder(&self, fault: Fault, how: fn(&Proxy)) {
        let links = self.links(fault);
        links.iter().copied().for_each(how);
        eventually("traffic is held up", || {
            links.iter().any(|link| link.has_hindered())
        });
    }

    fn links(&self, fault: Fault) -> Vec<&Proxy> {
        match fault {
            CutOff(node) | SlowLinks(node) => self.nodes[node].links().collect(),
            BlackholeEtcd => self.nodes.iter().flat_map(|node| &node.to_etcd).collect(),
            _ => self.nodes.iter().map(|node| &node.to_store).collect(),
        }
    }
}

fn assert_closed(port: u16) {
    assert!(
        TcpStream::connect(("127.0.0.1", port)).is_err(),
        "the server survived"
    );
}
