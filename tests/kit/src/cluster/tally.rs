//! What clients have seen over a span of time.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

/// Counts of IDs, errors and failed connections.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub ids: u64,
    /// By text, with each number in it replaced by `#`.
    pub errors: BTreeMap<String, u64>,
    pub first_error: Option<Instant>,
    /// Connections that broke.
    pub breaks: u64,
    /// Connections that could not be made, or broke before their first reply.
    pub refusals: u64,
    /// For the replies to one pipeline.
    pub longest_wait: Duration,
}

impl Tally {
    pub fn error(&mut self, text: &str) {
        let words = text.split(' ').map(|word| {
            if word.contains(char::is_numeric) {
                "#"
            } else {
                word
            }
        });
        *self
            .errors
            .entry(words.collect::<Vec<_>>().join(" "))
            .or_default() += 1;
        self.first_error.get_or_insert_with(Instant::now);
    }

    pub fn errors_with(&self, part: &str) -> u64 {
        self.errors
            .iter()
            .filter(|(text, _)| text.contains(part))
            .map(|(_, count)| count)
            .sum()
    }

    pub fn is_clean(&self) -> bool {
        self.errors.is_empty() && self.breaks + self.refusals == 0
    }

    pub fn add(&mut self, other: &Self) {
        for (text, count) in &other.errors {
            *self.errors.entry(text.clone()).or_default() += count;
        }
        self.ids += other.ids;
        self.first_error = self.first_error.into_iter().chain(other.first_error).min();
        self.breaks += other.breaks;
        self.refusals += other.refusals;
        self.longest_wait = self.longest_wait.max(other.longest_wait);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} IDs, {} errors, {} broken connections, longest wait {:.2?}",
            self.ids,
            self.errors_with(""),
            self.breaks,
            self.longest_wait
        )
    }
}
