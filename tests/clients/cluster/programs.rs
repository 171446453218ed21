//! Runs the cluster clients, and checks that each tag's IDs only ever rise.
//!
//! Each client is given the one address in the variable `SEED`. It increments the tags `NAME-0` to
//! `NAME-{TAGS - 1}` in turn until it is killed, pauses for `PAUSE_MS` between draws, and prints
//! one line for each:
//!
//! ```text
//! TAG returned ID
//! TAG failed MESSAGE
//! ```

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crate::script::{Language, Script};
use crate::support::{PATIENCE, Process};

const CLIENTS: [&str; 7] = [
    "redis-cli",
    "redis-py",
    "ioredis",
    "go-redis",
    "jedis",
    "lettuce",
    "redisson",
];
const SOURCES: [(Language, &str); 4] = [
    (Language::Go, include_str!("cluster.go")),
    (Language::Java, include_str!("Cluster.java")),
    (Language::Python, include_str!("cluster.py")),
    (Language::JavaScript, include_str!("cluster.mjs")),
];
/// Enough that each client uses every node.
const TAGS: usize = 16;
const PAUSE_MS: &str = "20";
/// On a busy machine, the JVM alone can take most of the usual time to start.
const LONGEST_WAIT: Duration = PATIENCE.saturating_mul(2);

/// The programs, ready to run.
pub struct Compiled(Vec<Script>);

/// The running programs, and what they have printed.
pub struct Programs {
    /// Each with the number of its lines that have been read.
    running: Vec<(Process, usize)>,
    pub ids: BTreeMap<String, Vec<u64>>,
    failures: Vec<String>,
    _compiled: Compiled,
}

impl Compiled {
    pub fn new() -> Self {
        let scripts = SOURCES.map(|(language, source)| language.script(source));
        Self(scripts.into())
    }

    pub fn start(mut self, seed: SocketAddr) -> Programs {
        let mut shell = Command::new("bash");
        shell.args(["-c", include_str!("cluster.sh")]);
        let spawn = |command: &mut Command| {
            command
                .env("SEED", seed.to_string())
                .env("TAGS", TAGS.to_string())
                .env("PAUSE_MS", PAUSE_MS);
            (Process::spawn(command).unwrap(), 0)
        };
        let commands = self.0.iter_mut().map(|script| &mut script.command);
        let tags_of = |client| (0..TAGS).map(move |number| format!("{client}-{number}"));
        let tags = CLIENTS.into_iter().flat_map(tags_of);
        Programs {
            running: commands.chain([&mut shell]).map(spawn).collect(),
            ids: tags.map(|tag| (tag, Vec::new())).collect(),
            failures: Vec::new(),
            _compiled: self,
        }
    }
}

impl Programs {
    /// Waits until every tag has `count` more IDs, and returns how long each client took.
    #[track_caller]
    pub fn wait_for_ids(&mut self, count: usize, when: &str) -> BTreeMap<&'static str, Duration> {
        self.read_lines();
        let (began, before) = (Instant::now(), self.ids.clone());
        let mut took = BTreeMap::new();
        while took.len() < CLIENTS.len() {
            assert!(
                began.elapsed() < LONGEST_WAIT,
                "{when}, only these have IDs: {took:?}; the last failure was {:?}",
                self.failures.last()
            );
            thread::sleep(Duration::from_millis(50));
            self.read_lines();
            for client in CLIENTS {
                let mut tags = self.ids.iter().filter(|(tag, _)| tag.starts_with(client));
                if tags.all(|(tag, ids)| ids.len() >= before[tag].len() + count) {
                    took.entry(client).or_insert(began.elapsed());
                }
            }
        }
        println!("{when}: {took:.1?}");
        took
    }

    /// The lines of the failures since the last call.
    pub fn take_failures(&mut self) -> Vec<String> {
        self.read_lines();
        std::mem::take(&mut self.failures)
    }

    /// Checks that no ID was skipped since each tag had those in `before`.
    #[track_caller]
    pub fn assert_no_gap_since(&self, before: &BTreeMap<String, Vec<u64>>) {
        for (tag, ids) in &self.ids {
            let since = &ids[before[tag].len() - 1..];
            assert!(since.is_sorted_by(|a, b| a + 1 == *b), "{tag}: {since:?}");
        }
    }

    fn read_lines(&mut self) {
        let mut lines = Vec::new();
        for (process, lines_read) in &mut self.running {
            if process.has_ended() {
                process.log().wait_for_end();
                panic!("a program has ended:\n{}", process.log().text());
            }
            let new = process.log().lines_after(*lines_read);
            *lines_read += new.len();
            lines.extend(new);
        }
        for line in lines {
            self.record(line);
        }
    }

    fn record(&mut self, line: String) {
        let (tag, outcome) = line.split_once(' ').unwrap_or_default();
        // Any other line is from a library's own log.
        let Some(ids) = self.ids.get_mut(tag) else {
            return;
        };
        let Some(id) = outcome.strip_prefix("returned ") else {
            return self.failures.push(line);
        };
        let id = id.parse().unwrap();
        assert!(ids.last() < Some(&id), "{tag} gave {id} after {ids:?}");
        ids.push(id);
    }
}
