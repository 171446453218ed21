//! Stores, and callers that record every ID.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use crate::services::Database;
use crate::support::{Client, Idgen, Outcome, eventually};

/// An initialised store, and the settings that reach it.
pub struct Store {
    pub database: Database,
    pub idgen: Idgen,
}

impl Store {
    pub fn sqlite() -> Self {
        Self::on(Database::sqlite(), "")
    }

    pub fn on(database: Database, flags: &str) -> Self {
        let idgen = Idgen::new().flag("--store", database.url()).flags(flags);
        idgen.run("init").success();
        Self { database, idgen }
    }

    pub fn import(&self, source: &str, flags: &str) -> Outcome {
        self.idgen.run(&format!("import {source} {flags}"))
    }

    #[cfg(feature = "services")]
    pub fn spawn_import(&self, source: &str, flags: &str) -> std::process::Child {
        let (mut command, null) = (
            self.idgen.command(&format!("import {source} {flags}")),
            std::process::Stdio::null,
        );
        command.stdout(null()).stderr(null()).spawn().unwrap()
    }

    pub fn url(&self) -> String {
        self.database.url()
    }

    /// Runs commands on a node that then stops cleanly, and returns the IDs in their replies.
    pub fn serve(&self, commands: &[&str]) -> Vec<u64> {
        let mut node = self.idgen.start();
        let replies = node.client().pipeline(commands);
        node.stop();
        assert!(!replies.iter().any(|reply| reply.is_error()), "{replies:?}");
        let has_ids =
            |command: &str| command.starts_with("INCR") || command.starts_with("IDGEN.SNOW");
        commands
            .iter()
            .zip(replies)
            .filter(|(command, _)| has_ids(command))
            .flat_map(|(_, r)| r.ids())
            .collect()
    }

    /// Each tag with its `max_id`, as `a=1 b=2`.
    pub fn counters(&self) -> String {
        let rows = self
            .database
            .sql("SELECT tag, max_id FROM IdGen ORDER BY tag");
        rows.iter()
            .map(|row| row.join("="))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn meta(&self, column: &str) -> u64 {
        self.database
            .sql(&format!("SELECT {column} FROM idgen_meta"))[0][0]
            .parse()
            .unwrap()
    }

    /// The worker records of an SQLite store that is its own coordinator, as owners and ceilings.
    pub fn records(&self) -> Vec<(String, i64)> {
        let rows = self
            .database
            .sql("SELECT value FROM idgen_entry WHERE key LIKE 'worker/%' ORDER BY key");
        let records = rows
            .iter()
            .map(|row| serde_json::from_str::<Value>(&row[0]).unwrap());
        records
            .map(|record| {
                (
                    record["owner"].to_string(),
                    record["ceiling"].as_i64().unwrap(),
                )
            })
            .collect()
    }
}

/// A caller that draws IDs on a thread of its own until it is stopped.
pub struct Load {
    ids: Arc<Mutex<Vec<u64>>>,
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Load {
    /// Returns once there are some IDs.
    pub fn start(mut draw: impl FnMut() -> Vec<u64> + Send + 'static) -> Self {
        let (ids, stop) = (
            Arc::new(Mutex::new(Vec::new())),
            Arc::new(AtomicBool::new(false)),
        );
        let (record, stopped) = (ids.clone(), stop.clone());
        let thread = thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                let drawn = draw();
                record.lock().extend(drawn);
                thread::sleep(Duration::from_millis(3));
            }
        });
        let load = Self { ids, stop, thread };
        load.advance();
        load
    }

    /// Pipelines of one command, none of which may fail.
    pub fn of(mut client: Client, command: &str) -> Self {
        let command = command.to_string();
        Self::start(move || client.ids(&command, 100))
    }

    /// Waits for some more IDs: enough for a few leases.
    pub fn advance(&self) {
        let goal = self.ids.lock().len() + 3000;
        eventually("the load has drawn more IDs", || {
            self.thread.is_finished() || self.ids.lock().len() >= goal
        });
    }

    pub fn stop(self) -> Vec<u64> {
        self.advance();
        self.stop.store(true, Ordering::Relaxed);
        self.thread.join().unwrap();
        std::mem::take(&mut self.ids.lock())
    }
}

/// What a run that ended with a refusal wrote on standard error.
#[track_caller]
pub fn complaints(outcome: Outcome) -> String {
    let stderr = outcome.stderr.clone();
    outcome.refusal();
    stderr
}
