//! What holds for a store as a whole.

use serde::{Deserialize, Serialize};

use super::{Imports, Trust};
use crate::model::{Revision, Token};

/// The state of the whole store, which every transaction reads.
///
/// The fields that serde skips are columns of `idgen_meta`. The rest are one JSON entry, which
/// needs no new table, and which an idgen that reads only format 1 passes over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreMeta {
    /// Counts the changes made to the store's tags.
    #[serde(skip)]
    pub revision: Revision,
    /// How far above their start new tags begin, after a restore from a backup.
    #[serde(skip)]
    pub margin: u64,
    /// The tags have moved to another store, and nothing may be issued from this one.
    #[serde(skip)]
    pub sealed: bool,
    pub trust: Trust,
    pub imports: Imports,
    /// The keys of new scrambled tags come from this, so that a forgotten tag gets its key again.
    pub secret: Option<Token>,
}

impl StoreMeta {
    /// The key of the JSON entry.
    pub const KEY: &str = "store/meta";

    /// The oldest format whose readers can safely lease from the store as it is now.
    pub fn format(&self) -> u64 {
        if self.trust.doubt.is_some() || !self.imports.is_empty() {
            2
        } else {
            1
        }
    }
}
