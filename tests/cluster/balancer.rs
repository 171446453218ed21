//! Three nodes behind HAProxy.

use std::env;
use std::process::{Child, Command, Stdio};

use crate::rig::{Backend, Deployment, Load};
use crate::support::{Client, Idgen, Port, Server, eventually};
use crate::traffic::{jobs, recover, verify};

struct HaProxy {
    process: Child,
    port: Port,
    _home: Idgen,
}

impl HaProxy {
    /// Each node comes with the port of its `/readyz`.
    fn start(nodes: &[(Server, Port)]) -> Self {
        let (home, port) = (Idgen::new(), Port::reserve());
        let mut config = format!(
            "global\n maxconn 200\n nbthread 1\n\
             listen idgen\n bind {}\n mode tcp\n balance roundrobin\n option httpchk GET /readyz\n\
             timeout connect 5s\n timeout check 5s\n timeout client 1m\n timeout server 1m\n\
             retries 3\n option redispatch 1\n default-server check inter 200ms fall 1 rise 1\n",
            port.address()
        );
        for (node, http) in nodes {
            config += &format!(" server n{} {} port {}\n", node.port(), node.address(), http.number());
        }
        let mut command = Command::new("haproxy");
        // Debian keeps it off a normal user's `PATH`.
        command.env("PATH", format!("{}:/usr/sbin", env::var("PATH").unwrap()));
        command.args(["-db", "-f"]).arg(home.write("haproxy.cfg", config)).stderr(Stdio::null());
        let process = command.spawn().expect("haproxy is not installed; tests/run installs it");
        Self { process, port, _home: home }
    }

    fn wait_until_it_reaches(&self, node: &Server) {
        eventually("HAProxy sends connections to the node", || {
            // A node lists itself first.
            let nodes =
                Client::connect(self.port.address()).and_then(|mut client| client.try_call("IDGEN.NODES"));
            nodes.is_ok_and(|nodes| nodes.items()[0].field("address").text() == node.address().to_string())
        });
    }
}

impl Drop for HaProxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_rolling_restart_shows_no_error_to_a_client_that_reconnects() {
    let deployment = Deployment::start(Backend::Postgres);
    let mut nodes = [(); 3].map(|()| {
        let http = Port::reserve();
        (deployment.idgen().flag("--http", http.address()).flags("--shutdown-delay 2s").spawn(), http)
    });
    nodes.iter().for_each(|(node, _)| node.wait_until_listening());
    nodes[0].0.client().call("IDGEN.CREATE invoice STRICT").ok();
    let haproxy = HaProxy::start(&nodes);
    nodes.iter().for_each(|(node, _)| haproxy.wait_until_it_reaches(node));

    let mut load = Load::default();
    for job in jobs() {
        // Three connections in a row go to three nodes.
        load.add(haproxy.port.address(), &[job.clone(), job.clone(), job]);
        load.flows();
    }
    for (node, _) in &mut nodes {
        node.restart();
        haproxy.wait_until_it_reaches(node);
        let cost = recover(&load, "a restart behind HAProxy");
        assert!(cost.values().all(|tally| tally.errors.is_empty() && tally.refusals == 0), "{cost:?}");
        assert!(cost.values().any(|tally| tally.breaks > 0), "no client was on the node");
    }
    assert_eq!(verify(load).missing("invoice"), 0, "a request was run and not answered");
}
