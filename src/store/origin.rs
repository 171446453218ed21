//! Tells the store that nodes have been using from a restored, copied or promoted one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Named facts about a store that a restart leaves alone, and a restore, copy or promotion changes.
///
/// A fact that cannot be read is left out, and is never taken for a changed one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin(BTreeMap<String, String>);

impl Origin {
    /// The one fact that the promotion of a replica changes.
    pub const PRIMARY: &str = "primary";

    /// Sets a fact. Its name is stored, and shown to operators.
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The names of the facts that both origins have, with different values.
    pub fn changed_facts(&self, other: &Self) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(name, value)| other.0.get(*name).is_some_and(|other| other != *value))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        !self.changed_facts(other).is_empty()
    }

    /// Whether `later` looks like a promoted replica of this.
    pub fn was_promoted_to(&self, later: &Self) -> bool {
        self.changed_facts(later) == [Self::PRIMARY]
    }

    /// Takes on the facts of `present`, and keeps those that it could not read.
    pub fn update(&mut self, present: &Self) {
        self.0.extend(present.0.clone());
    }
}
