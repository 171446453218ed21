//! Lines on their way to standard error, which may be a pipe that nobody reads.
//!
//! Only one thread waits for standard error. Every other thread leaves its line here, or drops it
//! if there is no room, and goes on.

use std::io::{self, Write};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tracing::error;

/// Some thousands of lines.
const MAX_BYTES: usize = 1 << 20;

/// The lines that have been logged and not yet written.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    /// Whether the writer has taken lines that it is not done with.
    is_writing: bool,
    /// Those that the log has not told of yet.
    dropped: u64,
}

impl Queue {
    /// Copies lines to `output` for as long as the process runs.
    pub fn keep_writing(&self, mut output: impl Write) {
        loop {
            let lines = self.take_lines();
            let mut failed = 0;
            // A pipe that other programs share keeps a short write in one piece.
            for line in lines.split_inclusive(|byte| *byte == b'\n') {
                if output.write_all(line).is_err() {
                    failed += 1;
                }
            }
            if failed > 0 {
                self.state.lock().count_dropped(failed);
            } else {
                self.tell_of_dropped_lines();
            }
        }
    }

    /// Adds a line even if the queue is full.
    pub fn push_last(&self, line: &str) {
        self.state.lock().lines.extend(line.as_bytes());
        self.changed.notify_all();
    }

    /// Waits until every line is written, or until the time is up.
    pub fn flush(&self, longest: Duration) {
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        self.changed
            .wait_while_for(&mut self.state.lock(), is_busy, longest);
    }

    fn take_lines(&self) -> Vec<u8> {
        let mut state = self.state.lock();
        state.is_writing = false;
        self.changed.notify_all();
        self.changed
            .wait_while(&mut state, |state| state.lines.is_empty());
        state.is_writing = true;
        std::mem::take(&mut state.lines)
    }

    fn tell_of_dropped_lines(&self) {
        let mut state = self.state.lock();
        // In a full queue, the notice would be dropped too.
        if state.dropped == 0 || state.lines.len() > MAX_BYTES / 2 {
            return;
        }
        let lines = std::mem::take(&mut state.dropped);
        drop(state);
        // An error passes at every log level.
        error!(lines, "standard error was not read, so logs were dropped");
    }
}

impl State {
    fn count_dropped(&mut self, lines: u64) {
        self.dropped += lines;
        metrics::counter!("idgen_log_lines_dropped_total").increment(lines);
    }
}

/// Each write is one whole line.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.state.lock();
        if state.lines.len() + line.len() > MAX_BYTES {
            state.count_dropped(1);
        } else {
            state.lines.extend(line);
            self.changed.notify_all();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
