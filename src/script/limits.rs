//! What one run of a script may use.
//!
//! The interpreter reports to a `Meter` every hundred instructions. That is enough because no
//! single instruction can take long or allocate much: strings are short, and `sandbox.lua` bounds
//! the work of each library function.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The time to compile a script can grow with the square of its length.
pub const MAX_SOURCE_BYTES: usize = 16 << 10;
pub const MAX_INSTRUCTIONS: u32 = 500_000;
pub const MAX_MEMORY_BYTES: usize = 8 << 20;
pub const MAX_STRING_BYTES: usize = 16 << 10;
/// The most keys and arguments, and the longest list that a library function takes.
pub const MAX_LIST_ITEMS: usize = 8_000;
pub const MAX_REPLY_BYTES: usize = 1 << 20;
pub const MAX_REPLY_DEPTH: usize = 32;
const MAX_PATTERN_STEPS: f64 = 4e6;

/// Stops a script whose instructions are few but slow. It is the thread's processor time, so that
/// a busy machine stops no script.
const MAX_TIME: Duration = Duration::from_millis(24);
pub(super) const INSTRUCTIONS_PER_READING: u32 = 100;

/// The limit that a script reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("it ran too long (the limit is {MAX_INSTRUCTIONS} instructions, or {MAX_TIME:?})")]
    Work,
    #[error("it used more than {MAX_MEMORY_BYTES} bytes of memory")]
    Memory,
    #[error("a string was longer than {MAX_STRING_BYTES} bytes")]
    String,
    #[error("a list had more than {MAX_LIST_ITEMS} items")]
    List,
    #[error("a pattern had too many repetitions for a string of that length")]
    Pattern,
    #[error("its reply was above {MAX_REPLY_BYTES} bytes or {MAX_REPLY_DEPTH} levels")]
    Reply,
}

/// What the present run has used. Once it reaches a limit, every later check fails too.
#[derive(Default)]
pub(super) struct Meter {
    instructions: u32,
    /// Unset until the second reading, which most runs end before. That clock is slow to read.
    first_time: Option<Duration>,
    first_memory_bytes: Option<usize>,
    reached: Option<Limit>,
}

impl Meter {
    /// Counts the instructions, the time and the memory since the last reading.
    pub fn read(&mut self, memory_bytes: usize) -> Result<(), Limit> {
        let mut time = Duration::ZERO;
        if self.instructions > 0 {
            let now = processor_time();
            time = now - *self.first_time.get_or_insert(now);
        }
        self.instructions += INSTRUCTIONS_PER_READING;
        if memory_bytes > *self.first_memory_bytes.get_or_insert(memory_bytes) + MAX_MEMORY_BYTES {
            return self.stop(Limit::Memory);
        }
        if self.instructions > MAX_INSTRUCTIONS || time >= MAX_TIME {
            return self.stop(Limit::Work);
        }
        self.check()
    }

    pub fn stop(&mut self, limit: Limit) -> Result<(), Limit> {
        Err(*self.reached.get_or_insert(limit))
    }

    pub fn check(&self) -> Result<(), Limit> {
        self.reached.map_or(Ok(()), Err)
    }
}

fn processor_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.try_into().expect("processor time is not negative")
}

/// Whether every search for `pattern` in a string of that length ends soon.
///
/// Lua's matcher backtracks and cannot be interrupted. At worst it tries every way to share the
/// string among the start of the match and the repetitions, which is a binomial coefficient.
pub(super) fn pattern_is_quick(pattern: &[u8], subject_bytes: usize) -> bool {
    let mut choices = 1;
    let mut bytes = pattern.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'*' | b'+' | b'-' | b'?' => choices += 1,
            // A balanced pair or a back reference scans the string, as a repetition does.
            b'%' => {
                if matches!(bytes.next(), Some(b'b' | b'1'..=b'9')) {
                    choices += 1;
                }
            }
            _ => {}
        }
    }
    let mut steps = pattern.len() as f64;
    for choice in 1..=choices {
        steps *= (subject_bytes + choice) as f64 / choice as f64;
    }
    steps <= MAX_PATTERN_STEPS
}
