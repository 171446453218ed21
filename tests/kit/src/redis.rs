//! A real Redis, without persistence.

use std::net::SocketAddr;
use std::process::Command;

use tempfile::TempDir;

use super::{Client, Port, Process};

/// A `redis-server` on a free port.
pub struct Redis {
    port: Port,
    _process: Process,
    _folder: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        Self::with("")
    }

    /// Takes flags separated by spaces, such as `--requirepass secret`.
    pub fn with(flags: &str) -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--save", ""])
            .args(["--port", &port.number().to_string()])
            .args(flags.split_whitespace())
            .current_dir(&folder);
        let process = Process::spawn(&mut command)
            .and_then(|process| process.ready_at("Ready to accept connections"))
            .unwrap_or_else(|error| panic!("{error}"));
        Self {
            port,
            _process: process,
            _folder: folder,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address()).unwrap()
    }
}
