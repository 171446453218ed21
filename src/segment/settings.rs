//! What the configuration says about tags.

use serde::Deserialize;
use uuid::Uuid;

use crate::model::{Glob, Invalid, Options, OptionsPatch, Site, Tag, TagKind, require};
use crate::store::Table;

/// How a node creates and holds tags.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub auto_create: bool,
    pub rules: Vec<Rule>,
    /// How many tags a node keeps in memory.
    pub max_tags: usize,
    pub site: Site,
    pub table: Table,
}

/// The options of the tags that match, when a request creates them in passing.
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
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            auto_create: true,
            rules: Vec::new(),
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
        };
        patch.for_new_tag(TagKind::Plain)
    }
}

impl Settings {
    pub fn options_for(&self, tag: &Tag) -> Options {
        self.rule_for(tag).map(Rule::options).unwrap_or_default()
    }

    pub fn auto_creates(&self, tag: &Tag) -> bool {
        self.rule_for(tag)
            .and_then(|rule| rule.auto_create)
            .unwrap_or(self.auto_create)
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

    fn rule_for(&self, tag: &Tag) -> Option<&Rule> {
        self.rules
            .iter()
            .find(|rule| rule.pattern.matches(tag.as_bytes()))
    }
}
