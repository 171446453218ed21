//! Three nodes behind HAProxy, set up as `conf/haproxy.cfg` has it.

use std::process::Command;

use crate::rig::{Backend, Deployment, Load};
use crate::support::services::program;
use crate::support::{Client, Idgen, Port, Process, Server, assert_has, eventually};
use crate::traffic::{jobs, recover, verify};

struct HaProxy {
    _process: Process,
    port: Port,
    _home: Idgen,
}

impl HaProxy {
    /// Each node comes with the port of its `/readyz`.
    fn start(nodes: &[(Server, Port)]) -> Self {
        let (home, port) = (Idgen::new(), Port::reserve());
        let mut config = include_str!("../../conf/haproxy.cfg").to_string();
        let mut replace = |old: &str, new: &str| {
            assert_has(&config, old);
            config = config.replace(old, new);
        };
        replace("maxconn 8000", "maxconn 200");
        replace("resolvers containers\n    parse-resolv-conf", "");
        replace(" resolvers containers", "");
        replace("bind :6379", &format!("bind {}", port.address()));
        for ((node, http), number) in nodes.iter().zip(1..) {
            replace(
                &format!("idgen{number}:6379"),
                &format!("{} port {}", node.address(), http.number()),
            );
        }
        let mut command = Command::new(program("haproxy"));
        command
            .args(["-db", "-f"])
            .arg(home.write("haproxy.cfg", config));
        Self {
            _process: Process::spawn(&mut command).unwrap(),
            port,
            _home: home,
        }
    }

    fn wait_until_it_reaches(&self, node: &Server) {
        eventually("HAProxy sends connections to the node", || {
            // A node lists itself first.
            let nodes = Client::connect(self.port.address())
                .and_then(|mut client| client.try_call("IDGEN.NODES"));
            nodes.is_ok_and(|nodes| {
                nodes.items()[0].field("address").text() == node.address().to_string()
            })
        });
    }
}

#[test]
fn a_rolling_restart_shows_no_error_to_a_client_that_reconnects() {
    let deployment = Deployment::start(Backend::Postgres);
    let mut nodes = [(); 3].map(|()| {
        let http = Port::reserve();
        (
            deployment
                .idgen()
                .flag("--http", http.address())
                .flags("--shutdown-delay 3s")
                .spawn(),
            http,
        )
    });
    nodes
        .iter()
        .for_each(|(node, _)| node.wait_until_listening());
    nodes[0].0.client().call("IDGEN.CREATE invoice STRICT").ok();
    let haproxy = HaProxy::start(&nodes);
    nodes
        .iter()
        .for_each(|(node, _)| haproxy.wait_until_it_reaches(node));

    let mut load = Load::default();
    nodes
        .iter()
        .for_each(|_| load.add(haproxy.port.address(), &jobs()));
    load.flows();
    for (node, _) in &mut nodes {
        node.restart();
        haproxy.wait_until_it_reaches(node);
        let cost = recover(&load, "a restart behind HAProxy");
        assert!(
            cost.values()
                .all(|tally| tally.errors.is_empty() && tally.refusals == 0),
            "{cost:?}"
        );
        assert!(
            cost.values().any(|tally| tally.breaks > 0),
            "no client was on the node"
        );
    }
    assert_eq!(
        verify(load).missing("invoice"),
        0,
        "a request was run and not answered"
    );
}
