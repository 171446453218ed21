//! The imports that have begun in a store and are not over.

use serde::{Deserialize, Serialize};

use crate::model::{Glob, Tag};

/// The open imports of a store, which decide whether and where a new tag may start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imports(pub Vec<Import>);

/// One source that is being imported, or that still serves beside this store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Import {
    /// Names the source to operators. It holds no password.
    pub source: String,
    /// The patterns of the tags that the import takes.
    pub patterns: Vec<String>,
    /// The patterns of the tags that it leaves behind.
    pub skip: Vec<String>,
    /// How many IDs above each counter are left to a source that still serves.
    pub gap: u64,
    /// Whether the source is an idgen store, which alone has worker IDs and periods.
    pub has_workers: bool,
    /// Whether every counter of the source has been copied.
    pub scanned: bool,
}

impl Imports {
    /// The import that may still bring this tag. Until it has, nobody may create the tag.
    pub fn unfinished_for(&self, tag: &Tag) -> Option<&Import> {
        self.0
            .iter()
            .find(|import| !import.scanned && import.takes(tag))
    }

    /// The import that may still bring ceilings and periods. Until it has, nobody may claim a
    /// worker ID or begin a period.
    pub fn unfinished_for_workers(&self) -> Option<&Import> {
        self.0
            .iter()
            .find(|import| !import.scanned && import.has_workers)
    }

    /// How far above its start a new plain tag begins, since a source may have created it too.
    pub fn margin_for(&self, tag: &Tag) -> u64 {
        let gaps = self.0.iter().filter(|import| import.takes(tag));
        gaps.map(|import| import.gap).max().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Import {
    pub fn takes(&self, tag: &Tag) -> bool {
        let matches = |pattern: &String| Glob::new(pattern.as_bytes()).matches(tag.as_bytes());
        self.patterns.iter().any(matches) && !self.skip.iter().any(matches)
    }

    /// Why a node must wait for this import, with the remedy.
    pub fn refusal(&self) -> String {
        format!(
            "the import from {} has not finished; wait for it, run it again, or drop it with \
             `idgen import --abandon`",
            self.source
        )
    }
}
