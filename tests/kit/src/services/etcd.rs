//! An etcd cluster.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempDir;

use super::daemon::{Daemon, program};
use crate::{Port, eventually};

/// A running etcd cluster.
pub struct Etcd {
    pub members: Vec<Member>,
    tls: bool,
}

/// One etcd process.
pub struct Member {
    daemon: Daemon,
    client: Port,
    _peer: Port,
    /// Plain HTTP, whatever the clients speak.
    metrics: Port,
}

impl Etcd {
    pub fn start(members: usize) -> Self {
        Self::with_options(members, &[])
    }

    /// Each option is like `auth-token-ttl=1`. With `cert-file` among them, clients use TLS.
    pub fn with_options(members: usize, options: &[&str]) -> Self {
        let tls = options
            .iter()
            .any(|option| option.starts_with("cert-file="));
        let url = |scheme, port: &Port| format!("{scheme}://127.0.0.1:{}", port.number());
        let peers: Vec<_> = (0..members).map(|_| Port::reserve()).collect();
        let cluster: Vec<_> = peers
            .iter()
            .enumerate()
            .map(|(at, peer)| format!("m{at}={}", url("http", peer)))
            .collect();
        let start = |(at, peer): (usize, Port)| {
            let (client, metrics) = (Port::reserve(), Port::reserve());
            let (client_url, peer_url) = (
                url(if tls { "https" } else { "http" }, &client),
                url("http", &peer),
            );
            let mut command = Command::new(program("etcd"));
            command.args([
                "--name",
                &format!("m{at}"),
                "--data-dir",
                "data",
                "--initial-cluster",
                &cluster.join(","),
            ]);
            command.args([
                "--listen-client-urls",
                &client_url,
                "--advertise-client-urls",
                &client_url,
            ]);
            command.args([
                "--listen-peer-urls",
                &peer_url,
                "--initial-advertise-peer-urls",
                &peer_url,
            ]);
            command.args(["--listen-metrics-urls", &url("http", &metrics)]);
            command.args(options.iter().map(|option| format!("--{option}")));
            Member {
                daemon: Daemon::spawn(command, Signal::KILL, TempDir::new().unwrap()),
                client,
                _peer: peer,
                metrics,
            }
        };
        let etcd = Self {
            members: peers.into_iter().enumerate().map(start).collect(),
            tls,
        };
        etcd.members.iter().for_each(Member::wait);
        etcd
    }

    /// What `--coordinator` takes.
    pub fn url(&self, prefix: &str) -> String {
        let endpoints: Vec<_> = self.members.iter().map(Member::endpoint).collect();
        format!(
            "{}://{}/{prefix}",
            if self.tls { "etcds" } else { "etcd" },
            endpoints.join(",")
        )
    }

    /// The index of the leader, once there is one.
    pub fn leader(&self) -> usize {
        let mut leader = None;
        eventually("etcd has a leader", || {
            leader = self
                .members
                .iter()
                .position(|member| member.shows("/metrics", "\netcd_server_is_leader 1"));
            leader.is_some()
        });
        leader.unwrap()
    }
}

impl Member {
    pub fn port(&self) -> u16 {
        self.client.number()
    }

    pub fn endpoint(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub fn kill(&self) {
        self.daemon.kill();
    }

    /// Kills the member if it runs, and starts it again. It is not ready until there is a quorum.
    pub fn restart(&self) {
        self.daemon.restart();
    }

    /// Waits until the member serves.
    pub fn wait(&self) {
        self.daemon
            .wait_until(|| self.shows("/health", r#""health":"true""#));
    }

    /// Its ports stay open, and nothing answers.
    pub fn pause(&self) {
        self.daemon.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.daemon.signal(Signal::CONT);
    }

    fn shows(&self, path: &str, text: &str) -> bool {
        let page = || -> std::io::Result<String> {
            let mut stream = TcpStream::connect(("127.0.0.1", self.metrics.number()))?;
            stream.set_read_timeout(Some(Duration::from_secs(1)))?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
            let mut page = String::new();
            stream.read_to_string(&mut page).map(|_| page)
        };
        page().is_ok_and(|page| page.contains(text))
    }
}
