//! What a process prints, as it arrives.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::PATIENCE;

/// The lines that a process has printed. They are kept in memory, since
/// a file would count against a test's limit on file sizes.
#[derive(Default)]
pub struct Log {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<String>,
    ended: bool,
}

impl Log {
    pub fn follow(source: impl Read + Send + 'static) -> Arc<Self> {
        let log = Arc::new(Self::default());
        let writer = log.clone();
        thread::spawn(move || {
            for line in BufReader::new(source).split(b'\n').map_while(Result::ok) {
                writer
                    .state
                    .lock()
                    .lines
                    .push(String::from_utf8_lossy(&line).into());
                writer.changed.notify_all();
            }
            writer.state.lock().ended = true;
            writer.changed.notify_all();
        });
        log
    }

    pub fn text(&self) -> String {
        self.state
            .lock()
            .lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect()
    }

    /// What has arrived since the first `count` lines.
    pub fn lines_after(&self, count: usize) -> Vec<String> {
        self.state.lock().lines[count..].to_vec()
    }

    /// The first line that is `wanted`; `None` if the process ends or patience runs out first.
    pub fn wait_for(&self, wanted: impl Fn(&str) -> bool) -> Option<String> {
        let deadline = Instant::now() + PATIENCE;
        let mut state = self.state.lock();
        loop {
            if let Some(line) = state.lines.iter().find(|line| wanted(line)) {
                return Some(line.clone());
            }
            if state.ended || self.changed.wait_until(&mut state, deadline).timed_out() {
                return None;
            }
        }
    }

    /// Waits for the process to end, and tells whether it did.
    pub fn wait_for_end(&self) -> bool {
        self.wait_for(|_| false);
        self.state.lock().ended
    }
}
