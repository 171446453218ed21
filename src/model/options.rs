//! What the store knows about a tag.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Format, Invalid, Scramble, require};

/// Counts the changes made to a store's tags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision(pub u64);

/// A tag's counter and options, as the store keeps them.
#[derive(Clone, Debug, PartialEq)]
pub struct TagRow {
    /// The last ID reserved.
    pub max_id: u64,
    /// No ID at or below this is issued from now on.
    pub floor: u64,
    /// The revision that last changed the floor or the options; 0 if none did.
    pub revision: Revision,
    pub options: Options,
}

impl TagRow {
    /// A tag that has reserved nothing yet.
    pub fn new(options: Options) -> Self {
        let max_id = options.start - 1;
        Self {
            max_id,
            floor: if options.gapless { max_id } else { 0 },
            revision: Revision(0),
            options,
        }
    }

    /// Makes every later ID greater than `floor`.
    pub fn raise(&mut self, floor: u64) {
        self.floor = self.floor.max(floor);
        self.max_id = self.max_id.max(floor);
    }

    /// Whether this is a gapless counter that has begun. Its floor is where it began.
    pub fn has_keys(&self) -> bool {
        self.options.gapless && self.max_id > self.floor
    }
}

/// How a tag counts, and how its IDs look.
///
/// The serialised form is what the store keeps. It leaves out `step`, which has its own column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub start: u64,
    #[serde(skip)]
    pub step: u32,
    pub max: u64,
    pub strict: bool,
    /// Every number belongs to a key. It is stored only if set, since idgen 0.1.0 refuses it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gapless: bool,
    pub form: TagKind,
    /// No user sets this. While an import's source serves beside the store, it is the lowest ID
    /// that both could issue, which `idgen import --finish` checks and then removes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lowest_id: Option<NonZeroU64>,
}

/// The options that a request or a rule names. The rest stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OptionsPatch {
    pub start: Option<u64>,
    pub step: Option<u32>,
    pub max: Option<u64>,
    pub strict: Option<bool>,
    pub gapless: Option<bool>,
}

/// How a counter's value becomes the ID that a client sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TagKind {
    #[default]
    Plain,
    Scrambled(Arc<Scramble>),
    Formatted(Arc<Format>),
}

impl Options {
    /// Both a Redis integer and an SQL `bigint` end here.
    pub const MAX_ID: u64 = i64::MAX as u64;
    pub const MAX_STEP: u32 = i32::MAX as u32;

    /// The default step of a tag whose range is wide.
    pub const USUAL_STEP: u32 = 1000;

    pub fn validate(&self) -> Result<(), Invalid> {
        let (start, last) = (self.start, self.last_id());
        require!(
            (1..=Self::MAX_STEP).contains(&self.step),
            "STEP is from 1 to {}",
            Self::MAX_STEP
        );
        require!(
            (1..=Self::MAX_ID).contains(&self.max),
            "MAX is from 1 to {}",
            Self::MAX_ID
        );
        require!(
            (1..=last).contains(&start),
            "START is from 1 to the last ID, {last}, not {start}"
        );
        require!(
            !self.gapless || !matches!(self.form, TagKind::Scrambled(_)),
            "a tag takes GAPLESS or SCRAMBLE, not both: scrambled IDs have gaps between them"
        );
        require!(
            !self.gapless || self.strict,
            "a gapless tag cannot be BUFFERED: a crash would skip the numbers in a buffer"
        );
        Ok(())
    }

    /// Whether a user would call the two the same. A scrambled tag's key is no setting.
    pub fn same_settings(&self, other: &Self) -> bool {
        let same_kind = match (&self.form, &other.form) {
            (TagKind::Scrambled(ours), TagKind::Scrambled(theirs)) => {
                ours.digits() == theirs.digits()
            }
            (ours, theirs) => ours == theirs,
        };
        let numbers = |options: &Self| (options.start, options.step, options.max, options.strict);
        same_kind && self.gapless == other.gapless && numbers(self) == numbers(other)
    }

    /// Whether the tag does no more than a counter of Redis does.
    pub fn is_plain_counter(&self) -> bool {
        self.form == TagKind::Plain && !self.gapless
    }

    /// The kind of tag, in words for an error.
    pub fn kind_name(&self) -> &'static str {
        if self.gapless {
            "gapless"
        } else {
            self.form.name()
        }
    }

    /// What the row of a period stores. It counts by its tag's options, and only says if it is
    /// gapless.
    pub fn of_period(&self) -> Self {
        Self {
            strict: self.gapless,
            gapless: self.gapless,
            ..Self::default()
        }
    }

    /// Whether idgen 0.1.0 cannot read these options. A change to such a tag would keep it from
    /// following any later change, so it must not serve from a store that has one.
    pub fn needs_format_2(&self) -> bool {
        self.gapless || matches!(&self.form, TagKind::Formatted(format) if format.needs_format_2())
    }

    /// Where the counter ends.
    pub fn last_id(&self) -> u64 {
        match &self.form {
            TagKind::Scrambled(scramble) => self.max.min(scramble.capacity()),
            _ => self.max,
        }
    }

    /// At most a thousandth of the range, so that a crash or a second node skips little of it.
    fn default_step(&self) -> u32 {
        let mut last = self.last_id();
        if let TagKind::Formatted(format) = &self.form
            && let Some(padded) = format.last_padded()
            && padded >= self.start
        {
            last = last.min(padded);
        }
        let range = last.saturating_sub(self.start) + 1;
        (range / 1000).clamp(1, Self::USUAL_STEP.into()) as u32
    }
}

impl OptionsPatch {
    /// The options of a new tag. Those not named take their defaults.
    pub fn for_new_tag(self, form: TagKind) -> Options {
        let mut options = self.apply(Options {
            form,
            ..Options::default()
        });
        options.step = self.step.unwrap_or(options.default_step());
        options.strict |= options.gapless;
        options
    }

    pub fn apply(self, base: Options) -> Options {
        Options {
            start: self.start.unwrap_or(base.start),
            step: self.step.unwrap_or(base.step),
            max: self.max.unwrap_or(base.max),
            strict: self.strict.unwrap_or(base.strict),
            gapless: self.gapless.unwrap_or(base.gapless),
            ..base
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            start: 1,
            step: Self::USUAL_STEP,
            max: Self::MAX_ID,
            strict: false,
            gapless: false,
            form: TagKind::Plain,
            lowest_id: None,
        }
    }
}

/// As `IDGEN.CREATE` takes them. This never shows a key.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "START {} STEP {}", self.start, self.step)?;
        if self.max != Self::MAX_ID {
            write!(f, " MAX {}", self.max)?;
        }
        if self.gapless {
            write!(f, " GAPLESS")?;
        } else if self.strict {
            write!(f, " STRICT")?;
        }
        match &self.form {
            TagKind::Plain => Ok(()),
            TagKind::Scrambled(scramble) => write!(f, " SCRAMBLE {}", scramble.digits()),
            TagKind::Formatted(format) => {
                write!(f, " FORMAT {:?} TZ {}", format.pattern(), format.zone())?;
                match format.year_start() {
                    Some(year_start) => write!(f, " YEARSTART {year_start}"),
                    None => Ok(()),
                }
            }
        }
    }
}

impl TagKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Scrambled(_) => "scrambled",
            Self::Formatted(_) => "formatted",
        }
    }
}
