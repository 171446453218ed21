//! What holds for a store as a whole.

use serde::{Deserialize, Serialize};

use super::{Imports, Margin, Trust};
use crate::clock::UnixMs;
use crate::model::{Options, Revision, Tag, Token};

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
    /// How far above their start new tags begin, after a restore from a backup. It is the sum of
    /// all raises, for a tag that matches none of their patterns. See [`Self::margin_for`].
    #[serde(skip)]
    pub margin: u64,
    /// The tags have moved to another store, and nothing may be issued from this one.
    #[serde(skip)]
    pub sealed: bool,
    pub trust: Trust,
    pub imports: Imports,
    /// The margins of those raises that had patterns.
    pub pattern_margins: Vec<Margin>,
    /// The plain tags have moved to Redis, and none of them may be leased, changed or created.
    pub exported: bool,
    /// The keys of new scrambled tags come from this, so that a forgotten tag gets its key again.
    pub secret: Option<Token>,
    pub ended_margins: Vec<EndedMargin>,
    /// Some tag has options that need format 2. No tag is ever deleted, so this stays.
    pub has_new_options: bool,
}

/// A margin that no longer holds for new tags. It still holds for the periods that began before it
/// ended, since the restore may have forgotten one that nobody has asked for since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EndedMargin {
    pub margin: Margin,
    pub at: UnixMs,
}

impl StoreMeta {
    /// The key of the JSON entry.
    pub const KEY: &str = "store/meta";

    /// The oldest format whose readers can safely lease from the store as it is now.
    pub fn format(&self) -> u64 {
        let needs_new_readers = self.trust.doubt.is_some()
            || !self.imports.is_empty()
            || !self.pattern_margins.is_empty()
            || self.has_new_options
            || self.exported;
        if needs_new_readers { 2 } else { 1 }
    }

    /// Whether the store may have forgotten tags that have not been created again.
    pub fn has_margin(&self) -> bool {
        self.margin > 0 || !self.pattern_margins.is_empty()
    }

    /// How far above its start this tag, or a period of it, begins after a restore.
    pub fn margin_for(&self, tag: &Tag) -> u64 {
        let by_pattern = self
            .pattern_margins
            .iter()
            .map(|margin| margin.for_tag(tag));
        by_pattern.fold(self.margin_without_patterns(), u64::saturating_add)
    }

    /// Margins add up, since a forgotten tag began above the earlier ones.
    pub fn add_margin(&mut self, margin: &Margin) {
        self.margin = self
            .margin
            .saturating_add(margin.others)
            .min(Options::MAX_ID);
        if !margin.by_pattern.is_empty() {
            self.pattern_margins.push(margin.clone());
        }
    }

    /// Gives the tags that match this margin, in place of what all raises so far gave them.
    pub fn replace_margin(&mut self, pattern: &str, ids: u64) {
        let rest = Margin {
            by_pattern: vec![(pattern.into(), ids)],
            others: self.margin_without_patterns(),
        };
        let ended = self.ended_margins.iter_mut().map(|ended| &mut ended.margin);
        for margin in self.pattern_margins.iter_mut().chain(ended) {
            margin.by_pattern.insert(0, (pattern.into(), 0));
        }
        self.pattern_margins.push(rest);
    }

    /// Lets new tags, and the periods that begin after `now`, begin at their start again.
    pub fn end_margins(&mut self, now: UnixMs) {
        let others = self.margin_without_patterns();
        let mut margins = std::mem::take(&mut self.pattern_margins);
        if others > 0 {
            margins.push(others.into());
        }
        self.margin = 0;
        for margin in margins {
            self.ended_margins.push(EndedMargin { margin, at: now });
        }
    }

    /// The sum of the raises that had no patterns.
    fn margin_without_patterns(&self) -> u64 {
        let others = self.pattern_margins.iter().map(|margin| margin.others);
        others.fold(self.margin, u64::saturating_sub)
    }
}
