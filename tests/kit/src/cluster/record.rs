//! Every ID received, kept as runs, so that memory grows with the gaps and not with the IDs.

use std::collections::{BTreeMap, HashMap};

/// More would say nothing new.
const VIOLATIONS_KEPT: usize = 20;

/// Consecutive IDs, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub first: u128,
    pub last: u128,
}

/// The IDs that clients have received, and the promises that those broke.
#[derive(Default)]
pub struct Record {
    /// For each tag or layout, from the first ID of each run to its last.
    sources: HashMap<String, BTreeMap<u128, u128>>,
    /// The number that each key of a gapless tag has been given, by tag and key.
    pub numbers: HashMap<(String, String), u128>,
    pub ids: u64,
    pub violations: Vec<String>,
}

impl Run {
    pub fn count(self) -> u64 {
        (self.last - self.first + 1) as u64
    }
}

impl Record {
    pub fn add(&mut self, source: &str, run: Run) {
        let Run {
            mut first,
            mut last,
        } = run;
        let seen = self.sources.entry(source.into()).or_default();
        match seen.range(..=last).next_back() {
            Some((&start, &end)) if end >= first => {
                return self.violation(format!("{source} repeated the ID {}", first.max(start)));
            }
            Some((&start, &end)) if end + 1 == first => first = start,
            _ => {}
        }
        last = seen.remove(&(last + 1)).unwrap_or(last);
        seen.insert(first, last);
        self.ids += run.count();
    }

    /// Adds the number of a key, which may have been asked for before.
    pub fn add_numbered(&mut self, tag: &str, key: &str, run: Run) {
        match self.numbers.insert((tag.into(), key.into()), run.first) {
            None => self.add(tag, run),
            Some(earlier) if earlier == run.first => {}
            Some(earlier) => {
                self.violation(format!("{tag} gave {key} both {earlier} and {}", run.first));
            }
        }
    }

    pub fn violation(&mut self, what: String) {
        if self.violations.len() < VIOLATIONS_KEPT {
            self.violations.push(what);
        }
    }

    /// 0 if there has been none.
    pub fn highest(&self, source: &str) -> u128 {
        self.sources
            .get(source)
            .and_then(|seen| seen.last_key_value())
            .map_or(0, |(_, &last)| last)
    }

    /// How many IDs of a tag, from 1 to the highest, no client has received.
    pub fn missing(&self, tag: &str) -> u128 {
        let received: u128 = self.sources[tag]
            .iter()
            .map(|(first, last)| last - first + 1)
            .sum();
        self.highest(tag) - received
    }

    pub fn runs(&self) -> usize {
        self.sources.values().map(BTreeMap::len).sum()
    }
}
