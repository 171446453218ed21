//! How many IDs a raise skips, which can differ from tag to tag.

use serde::{Deserialize, Serialize};

use crate::model::{Glob, Tag};

/// The number of IDs that one raise skips in each tag.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Margin {
    /// Patterns of tags, each with its own number. The first that matches counts.
    pub by_pattern: Vec<(String, u64)>,
    /// The number for every other tag.
    pub others: u64,
}

impl Margin {
    /// A period has the margin of its formatted tag, so pass that tag for it.
    pub fn for_tag(&self, tag: &Tag) -> u64 {
        let matches = |pattern: &str| Glob::new(pattern.as_bytes()).matches(tag.as_bytes());
        let found = self.by_pattern.iter().find(|(pattern, _)| matches(pattern));
        found.map_or(self.others, |(_, ids)| *ids)
    }
}

impl From<u64> for Margin {
    fn from(ids: u64) -> Self {
        Self {
            by_pattern: Vec::new(),
            others: ids,
        }
    }
}
