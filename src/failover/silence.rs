//! Finds the nodes that have a row in the store, but no longer report.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::clock::Monotonic;
use crate::model::Token;

/// A node has no report for a moment as it starts and stops, and after an outage.
const GRACE: Duration = Duration::from_secs(5);

/// Since when each registered node has been without a live report.
#[derive(Default)]
pub struct Silence(BTreeMap<Token, Monotonic>);

impl Silence {
    /// Returns the nodes to retire. To retire a living node is safe: it registers again.
    pub fn update(&mut self, unreported: &BTreeSet<Token>, now: Monotonic) -> BTreeSet<Token> {
        self.0.retain(|node, _| unreported.contains(node));
        let mut silent = BTreeSet::new();
        for &node in unreported {
            if now - *self.0.entry(node).or_insert(now) >= GRACE {
                silent.insert(node);
            }
        }
        silent
    }
}
