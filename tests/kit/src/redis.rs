//! A real Redis, without persistence.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::log::Log;
use super::{Client, Port};

pub struct Redis {
    port: Port,
    process: Child,
    _folder: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        Self::with("")
    }

    /// Takes flags separated by spaces, such as `--requirepass secret`.
    pub fn with(flags: &str) -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let mut process = Command::new("redis-server")
            .args([
                "--bind",
                "127.0.0.1",
                "--port",
                &port.number().to_string(),
                "--save",
                "",
            ])
            .args(flags.split_whitespace())
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot run redis-server; tests/run installs it");
        let log = Log::follow(process.stdout.take().unwrap());
        let redis = Self {
            port,
            process,
            _folder: folder,
        };
        let ready = log.wait_for(|line| line.contains("Ready to accept connections"));
        assert!(ready.is_some(), "Redis did not start:\n{}", log.text());
        redis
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

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
