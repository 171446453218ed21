//! Runs the programs, and checks every line that their workers print.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::cases::{Case, DEADPOOL, SCRIPTS};
use crate::script::{PACKAGES, Script};
use crate::support::{PATIENCE, Process};

const PAUSE_MS: &str = "100";
/// On a busy machine, the JVM alone can take most of the usual time to start.
const LONGEST_WAIT: Duration = PATIENCE.saturating_mul(2);

/// The workers of a case that share one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Buffered,
    Strict,
    /// The control.
    Redis,
}

/// Where one worker of each case draws.
#[derive(Clone)]
pub struct Target {
    pub group: Group,
    pub url: String,
}

/// A thread or process that draws IDs, and what it has printed during the present wait.
pub struct Worker {
    pub case: &'static Case,
    pub target: Target,
    pub ids: usize,
    pub failures: usize,
    pub heard_at: Instant,
    /// The last failure, in any wait, that was not a timeout.
    last_error: Option<String>,
}

/// All the running programs, and every ID that they have drawn.
pub struct Programs {
    running: Vec<Running>,
    /// By case and number.
    workers: BTreeMap<(String, String), Worker>,
    ids: BTreeMap<(&'static str, Group), BTreeSet<u64>>,
    targets: Vec<Target>,
    scripts: Vec<Script>,
}

struct Running {
    process: Process,
    lines_read: usize,
}

impl Target {
    pub fn new(group: Group, url: &str) -> Self {
        let url = url.to_owned();
        Self { group, url }
    }
}

impl Programs {
    pub fn start(targets: Vec<Target>) -> Self {
        // Compiling first keeps it from delaying the requests of programs that already run.
        let scripts: Vec<_> = SCRIPTS
            .iter()
            .map(|&(language, source, cases)| (language.script(source), cases))
            .collect();
        let mut programs = Self {
            running: Vec::new(),
            workers: BTreeMap::new(),
            ids: BTreeMap::new(),
            targets,
            scripts: Vec::new(),
        };
        for (mut script, cases) in scripts {
            programs.spawn(&mut script.command, cases);
            programs.scripts.push(script);
        }
        let deadpool = format!("{PACKAGES}/rust/debug/deadpool-workers");
        programs.spawn(&mut Command::new(deadpool), DEADPOOL);
        programs
    }

    fn spawn(&mut self, command: &mut Command, cases: &'static [Case]) {
        let targets: Vec<_> = self
            .targets
            .iter()
            .map(|target| format!("{:?}@{}", target.group, target.url).to_lowercase())
            .collect();
        command
            .env("WORKERS", targets.join(" "))
            .env("PAUSE_MS", PAUSE_MS);
        self.running.push(Running {
            process: Process::spawn(command).unwrap(),
            lines_read: 0,
        });
        for case in cases {
            for (number, target) in self.targets.iter().enumerate() {
                let name = (case.name.to_owned(), number.to_string());
                self.workers.insert(name, Worker::new(case, target));
            }
        }
    }

    /// Counts anew, until `holds` is true of every worker.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&Worker) -> bool) {
        self.read_lines();
        let began = Instant::now();
        for worker in self.workers.values_mut() {
            (worker.ids, worker.failures, worker.heard_at) = (0, 0, began);
        }
        while !self.workers.values().all(&holds) {
            assert!(
                began.elapsed() < LONGEST_WAIT,
                "gave up waiting until {what}:\n{}",
                self.describe(|worker| !holds(worker))
            );
            thread::sleep(Duration::from_millis(100));
            self.read_lines();
        }
        println!("{what}, after {:.1?}", began.elapsed());
    }

    /// A library's own time limit, as short as half a second, runs out on a busy machine.
    #[track_caller]
    pub fn assert_only_timeouts(&self) {
        let failed = self.describe(|worker| worker.last_error.is_some());
        assert!(failed.is_empty(), "failures without a fault:\n{failed}");
    }

    /// Every case must begin where it does on Redis, unless a timeout has lost a reply.
    #[track_caller]
    pub fn assert_first_ids(&self) {
        for (counter, ids) in &self.ids {
            let workers = self.workers.values();
            let workers: Vec<_> = workers
                .filter(|worker| worker.counter() == *counter)
                .collect();
            if workers.iter().all(|worker| worker.failures == 0) {
                assert_eq!(ids.first(), Some(&workers[0].case.first), "{counter:?}");
            }
        }
    }

    fn describe(&self, chosen: impl Fn(&Worker) -> bool) -> String {
        let workers = self.workers.values().filter(|worker| chosen(worker));
        workers.map(|worker| format!("{worker}\n")).collect()
    }

    fn read_lines(&mut self) {
        let mut lines = Vec::new();
        for running in &mut self.running {
            let Running {
                process,
                lines_read,
            } = running;
            if process.has_ended() {
                process.log().wait_for_end();
                panic!("a program has ended:\n{}", process.log().text());
            }
            let new = process.log().lines_after(*lines_read);
            *lines_read += new.len();
            lines.extend(new);
        }
        for line in lines {
            self.record(&line);
        }
    }

    fn record(&mut self, line: &str) {
        let mut words = line.splitn(4, ' ');
        let [case, number, outcome, value] = [(); 4].map(|()| words.next().unwrap_or_default());
        let Some(worker) = self.workers.get_mut(&(case.into(), number.into())) else {
            // A library's own log.
            println!("{line}");
            return;
        };
        worker.heard_at = Instant::now();
        let swallowed = worker.case.swallowed;
        if outcome == "failed" || swallowed.is_some_and(|word| value.starts_with(word)) {
            worker.failures += 1;
            let message = value.to_lowercase();
            if !message.contains("timeout") && !message.contains("timed out") {
                worker.last_error = Some(value.to_owned());
            }
            return;
        }
        let id = value.parse().ok().filter(|&id| id >= worker.case.first);
        let id = id.unwrap_or_else(|| panic!("{value} passed for an ID: {worker}"));
        let is_new = self.ids.entry(worker.counter()).or_default().insert(id);
        assert!(is_new, "{id} was issued twice: {worker}");
        worker.ids += 1;
    }
}

impl Worker {
    fn new(case: &'static Case, target: &Target) -> Self {
        Self {
            case,
            target: target.clone(),
            ids: 0,
            failures: 0,
            heard_at: Instant::now(),
            last_error: None,
        }
    }

    fn counter(&self) -> (&'static str, Group) {
        (self.case.name, self.target.group)
    }
}

impl fmt::Display for Worker {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Target { group, url } = &self.target;
        write!(
            out,
            "{}, {group:?} at {url}, has {} IDs and {} failures; its last error was {:?}",
            self.case.name, self.ids, self.failures, self.last_error
        )
    }
}
