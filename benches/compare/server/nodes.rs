//! Several nodes on one PostgreSQL, all on the server's core.

use std::path;
use std::process::Command;

use anyhow::Result;
use testkit::{Client, Port, Process, clear_settings};

use super::{Database, Store};
use crate::Bench;

/// Running nodes, and their store.
pub struct Nodes {
    nodes: Vec<(Process, Port)>,
    pub database: Database,
}

impl Nodes {
    pub fn start(bench: &Bench, count: usize, flags: &[&str]) -> Result<Self> {
        let database = Database::start(bench.cores, Store::Postgres)?;
        let spawn = |words: &[&str]| -> Result<Process> {
            let mut command = Command::new(path::absolute(&bench.options.idgen)?);
            clear_settings(&mut command);
            command.args(words).args(["--store", &database.url]);
            let core = [bench.cores.server];
            bench
                .cores
                .start_on(&core, || Ok(Process::spawn(&mut command)?))
        };
        spawn(&["init"])?.wait();

        // Each pauses as it starts, so all are started before any is waited for.
        let mut starting = Vec::new();
        for _ in 0..count {
            let port = Port::reserve();
            let address = port.address().to_string();
            starting.push((spawn(&[&["--listen", &address], flags].concat())?, port));
        }
        let mut nodes = Vec::new();
        for (process, port) in starting {
            nodes.push((process.ready_at("listening")?, port));
        }
        Ok(Self { nodes, database })
    }

    /// One for each node.
    pub fn clients(&self) -> Result<Vec<Client>> {
        let connect = |(_, port): &(Process, Port)| Ok(Client::connect(port.address())?);
        self.nodes.iter().map(connect).collect()
    }
}
