//! What the configuration says about tags.

use std::num::NonZeroU64;

use serde::Deserialize;
use uuid::Uuid;

use super::SegmentError;
use crate::model::{Glob, Invalid, Options, OptionsPatch, Site, Tag, TagKind, require};
use crate::store::Table;

/// How a node creates and holds tags.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub auto_create: bool,
    pub rules: Vec<Rule>,
    /// How far one `SET` or one block may move a tag that exists.
    pub max_jump: u64,
    /// How many tags a node keeps in memory.
    pub max_tags: usize,
    pub site: Site,
    pub table: Table,
}

/// The options of the tags that match, when a request creates them in passing, and their limits.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "match")]
    pub pattern: Glob,
    pub start: Option<u64>,
    pub step: Option<u32>,
    pub max: Option<u64>,
    pub strict: Option<bool>,
    pub auto_create: Option<bool>,
    pub max_jump: Option<NonZeroU64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            auto_create: true,
            rules: Vec::new(),
            max_jump: 1_000_000_000_000,
            max_tags: 1_000_000,
            site: Site::ONLY,
            table: Table::Idgen,
        }
    }
}

impl Rule {
    pub fn options(&self) -> Options {
        let patch = OptionsPatch {
            start: self.start,
            step: self.step,
            max: self.max,
            strict: self.strict,
            gapless: None,
        };
        patch.for_new_tag(TagKind::Plain)
    }
}

impl Settings {
    pub fn options_for(&self, tag: &Tag) -> Options {
        self.rule_for(tag.as_bytes())
            .map(Rule::options)
            .unwrap_or_default()
    }

    pub fn auto_creates(&self, tag: &Tag) -> bool {
        self.rule_for(tag.as_bytes())
            .and_then(|rule| rule.auto_create)
            .unwrap_or(self.auto_create)
    }

    /// Whether moving the tag this far passes its `max_jump`.
    #[inline]
    pub fn is_jump(&self, tag: &[u8], distance: u64) -> bool {
        // No pattern is matched for a distance that every rule allows.
        let limits = self.rules.iter().filter_map(|rule| rule.max_jump);
        let lowest = limits.map(NonZeroU64::get).fold(self.max_jump, u64::min);
        distance > lowest && distance > self.max_jump_for(tag)
    }

    /// Refuses a block of IDs that would move an existing tag too far.
    pub fn check_block(&self, tag: &Tag, count: u64) -> Result<(), SegmentError> {
        if self.is_jump(tag.as_bytes(), count) {
            return Err(SegmentError::BlockTooLarge {
                tag: tag.clone(),
                max_jump: self.max_jump_for(tag.as_bytes()),
            });
        }
        Ok(())
    }

    /// Refuses to set a tag to a `number` that is too far above its present `value`.
    pub(super) fn check_set(&self, tag: &Tag, value: u64, number: u64) -> Result<(), SegmentError> {
        if self.is_jump(tag.as_bytes(), number.saturating_sub(value)) {
            return Err(SegmentError::Jump {
                tag: tag.clone(),
                number,
                max_jump: self.max_jump_for(tag.as_bytes()),
            });
        }
        Ok(())
    }

    /// Differs between nodes that may create the same tag differently.
    pub fn rules_digest(&self) -> String {
        let rules = format!("{} {:?}", self.auto_create, self.rules);
        let hash = Uuid::new_v5(&Uuid::NAMESPACE_OID, rules.as_bytes());
        hash.simple().to_string()
    }

    /// Leaf servers read `max_id` as they please, so on their table it only ever rises.
    pub fn gives_back(&self) -> bool {
        self.table != Table::Leaf
    }

    /// Refuses the options that this deployment could not honour.
    pub fn permit(&self, options: &Options) -> Result<(), Invalid> {
        require!(
            !options.gapless || self.table != Table::Leaf,
            "GAPLESS does not work on Leaf's table: Leaf servers would take numbers without keys"
        );
        require!(
            !options.gapless || self.site == Site::ONLY,
            "GAPLESS does not work with sites: each site has only some of the numbers, and knows \
             only its own keys"
        );
        let basic =
            !options.strict && options.max == Options::MAX_ID && options.form == TagKind::Plain;
        require!(
            basic || self.table != Table::Leaf,
            "Leaf servers would ignore STRICT, MAX, SCRAMBLE and FORMAT, so their table \
             takes none of them"
        );
        require!(
            self.site == Site::ONLY || !matches!(options.form, TagKind::Scrambled(_)),
            "SCRAMBLE does not work with sites: each site would have its own key, and their IDs \
             would collide"
        );
        Ok(())
    }

    fn max_jump_for(&self, tag: &[u8]) -> u64 {
        let own = self.rule_for(tag).and_then(|rule| rule.max_jump);
        own.map_or(self.max_jump, NonZeroU64::get)
    }

    fn rule_for(&self, tag: &[u8]) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.pattern.matches(tag))
    }
}
