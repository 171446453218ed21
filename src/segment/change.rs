//! What `IDGEN.CREATE`, `SET`, `IDGEN.RAISE` and `IDGEN.ALTER` do to a tag's row.
//!
//! Clients read a counter, add to it, `SET` it, and use the sum as an ID. So `SET tag n` succeeds
//! only if nobody can have been given n, and from then on nobody can. When it fails for that
//! reason it still raises the floor, since some clients swallow errors.

use std::ops::Range;

use super::period::{FormattedTag, PeriodCounter};
use super::request::Answer;
use super::{SegmentError, Settings, create, edit};
use crate::access::{Right, User};
use crate::model::{
    DocumentTime, Invalid, Options, OptionsPatch, Revision, Tag, TagKind, TagRow, require,
};
use crate::store::StoreMeta;

/// A request to create or change one tag.
#[derive(Clone, Debug)]
pub enum Change {
    /// The key of a scrambled tag is not taken from these options, but from the store's secret.
    Create(Options, Step),
    /// As [`Self::Raise`], and gives the number `floor` to the caller alone, or else fails.
    Set {
        floor: u64,
        only_if: Option<Presence>,
    },
    /// Makes every later ID higher than `floor`, unless that is so already. For a formatted tag,
    /// it holds for the period of `at`, or else the current one.
    Raise {
        floor: u64,
        at: Option<DocumentTime>,
    },
    Alter {
        step: Option<u32>,
        max: Option<u64>,
        strict: Option<bool>,
    },
}

/// Where the step of a new tag comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Given,
    Default,
}

/// Whether a tag exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Present,
}

/// What a committed change did.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The condition did not hold.
    Skipped,
    /// No node can hold IDs that the change rules out.
    Done,
    /// Stored, but other nodes' buffers follow it only once they have read this revision.
    Revised(Revision),
    /// A `SET` raised the floor at this revision, but its number is not the caller's.
    Refused(Revision, SegmentError),
}

impl Outcome {
    /// The same outcome, for a caller that waits until other nodes have read this later revision.
    pub(super) fn through(self, later: Revision) -> Self {
        match self {
            Self::Skipped | Self::Done => self,
            Self::Revised(_) => Self::Revised(later),
            Self::Refused(_, refusal) => Self::Refused(later, refusal),
        }
    }
}

/// The counter that a change is for, as the node held it when the transaction began.
pub(super) struct Target<'a> {
    pub tag: &'a Tag,
    pub period: Option<&'a PeriodCounter>,
    /// The last ID that this node issued.
    pub last: Option<u64>,
    /// The ordinals of the highest segment in this node's buffer.
    pub held: &'a Range<u64>,
    pub settings: &'a Settings,
}

/// What `GET` answers, given the last ID that this node issued.
pub(super) fn current(row: &TagRow, last: Option<u64>) -> u64 {
    match last {
        Some(last) if !row.options.strict => last.max(row.floor),
        _ => row.max_id.max(row.floor),
    }
}

/// Why `SET` fails on a tag that has reached `number`, or may have.
pub(super) fn taken(tag: &Tag, reached: u64, number: u64) -> SegmentError {
    SegmentError::Taken {
        tag: tag.clone(),
        reached,
        number,
    }
}

impl Change {
    /// The time that picks a formatted tag's period, in place of the clock's.
    pub(super) fn at(&self) -> Option<DocumentTime> {
        match self {
            Self::Raise { at, .. } => *at,
            _ => None,
        }
    }

    /// Runs in a transaction that has locked the row and the meta.
    pub(super) fn apply(
        &self,
        user: &User,
        target: &Target<'_>,
        slot: &mut Option<TagRow>,
        meta: &mut StoreMeta,
    ) -> Answer<Outcome> {
        if let (Self::Raise { .. }, Some(row)) = (self, &slot)
            && let Some(formatted) = FormattedTag::of(target.tag, row)
        {
            return Answer::Redirect(formatted.into());
        }
        if self.at().is_some() && target.period.is_none() {
            return Answer::Failed(match slot {
                Some(_) => SegmentError::NoPeriods,
                None => SegmentError::Unknown(target.tag.clone()),
            });
        }
        if let Some(right) = self.right_needed(target, slot.as_ref())
            && let Err(denied) = user.require(right)
        {
            return Answer::Failed(denied.into());
        }
        let outcome = match slot {
            Some(row) => self.update(target, row, meta),
            None => self.insert(target, slot, meta),
        };
        outcome.into()
    }

    /// Rights go by effect. So any user may repeat what seeded a tag, which then has none.
    fn right_needed(&self, target: &Target<'_>, row: Option<&TagRow>) -> Option<Right> {
        let presence = row.map_or(Presence::Absent, |_| Presence::Present);
        match (self, row) {
            (Self::Set { only_if, .. }, _) if only_if.is_some_and(|wanted| wanted != presence) => {
                None
            }
            (Self::Create(..), Some(_)) => None,
            (Self::Raise { floor, .. }, Some(row)) if *floor <= row.floor => None,
            (Self::Alter { .. }, _) | (_, Some(_)) => Some(Right::Change),
            (_, None) if target.period.is_some() => Some(Right::Change),
            (_, None) => Some(Right::Create),
        }
    }

    fn insert(
        &self,
        target: &Target<'_>,
        slot: &mut Option<TagRow>,
        meta: &mut StoreMeta,
    ) -> Result<Outcome, SegmentError> {
        let Target { tag, settings, .. } = *target;
        match *self {
            Self::Create(ref options, _) => {
                options.validate()?;
                settings.permit(options)?;
                *slot = Some(create::keyed_tag(tag, options.clone(), meta)?);
                Ok(Outcome::Done)
            }
            Self::Set {
                only_if: Some(Presence::Present),
                ..
            } => Ok(Outcome::Skipped),
            Self::Set { floor, only_if } => {
                let options = settings.options_for(tag);
                check_within_max(tag, &options, floor)?;
                let before_start = options.start - 1;
                let row = slot.insert(create::tag(tag, options, floor, meta)?);
                let margin = row.max_id - before_start.max(floor);
                let refusal = if margin > 0 && floor <= before_start + margin {
                    Some(taken(tag, row.max_id, floor))
                } else {
                    check_site(floor, settings).err()
                };
                match (refusal, only_if) {
                    (None, _) => Ok(Outcome::Done),
                    (Some(_), Some(_)) => Ok(Outcome::Skipped),
                    (Some(refusal), None) => Err(refusal),
                }
            }
            Self::Raise { floor, .. } => {
                *slot = Some(if let Some(period) = target.period {
                    check_within_max(period.tag(), period.options(), floor)?;
                    create::period(period, floor, meta)?
                } else {
                    let options = settings.options_for(tag);
                    check_within_max(tag, &options, floor)?;
                    create::tag(tag, options, floor, meta)?
                });
                Ok(Outcome::Done)
            }
            Self::Alter { .. } => Err(SegmentError::Unknown(tag.clone())),
        }
    }

    /// The row gets a new revision even if nothing in it differs, since this may be the retry of a
    /// change that a node missed.
    fn update(
        &self,
        target: &Target<'_>,
        row: &mut TagRow,
        meta: &mut StoreMeta,
    ) -> Result<Outcome, SegmentError> {
        let Target { tag, settings, .. } = *target;
        match *self {
            Self::Create(ref options, step) => {
                let (stored, mut options) = (&row.options, options.clone());
                // idgen 0.1.0 gave this step for the same request, whatever the tag's range.
                if step == Step::Default && stored.step == Options::USUAL_STEP {
                    options.step = stored.step;
                }
                require!(
                    stored.same_settings(&options),
                    "tag '{tag}' exists with other options: {stored}"
                );
                return Ok(Outcome::Done);
            }
            Self::Set {
                only_if: Some(Presence::Absent),
                ..
            } => return Ok(Outcome::Skipped),
            Self::Set { floor, .. } => {
                check_settable(tag, &row.options)?;
                check_within_max(tag, &row.options, floor)?;
                settings.check_set(tag, row.max_id, floor)?;
                let unclaimed = check_unclaimed(target, row, floor);
                row.raise(floor);
                if let Err(refusal) = unclaimed {
                    return Ok(Outcome::Refused(edit::next_revision(row, meta), refusal));
                }
            }
            Self::Raise { floor, .. } => {
                let (tag, options) = match target.period {
                    Some(period) => (period.tag(), period.options()),
                    None => (tag, &row.options),
                };
                require!(
                    !matches!(options.form, TagKind::Scrambled(_)),
                    "tag '{tag}' is scrambled: its IDs are in no order, so it cannot be raised"
                );
                if floor > row.floor {
                    check_within_max(tag, options, floor)?;
                }
                if options.gapless {
                    return raise_gapless(tag, row, floor);
                }
                row.raise(floor);
            }
            Self::Alter { step, max, strict } => {
                let patch = OptionsPatch {
                    start: None,
                    step,
                    max,
                    strict,
                    gapless: None,
                };
                let options = patch.apply(row.options.clone());
                options.validate()?;
                settings.permit(&options)?;
                row.options = options;
            }
        }
        Ok(Outcome::Revised(edit::next_revision(row, meta)))
    }
}

/// Only a counter that has no key yet can be raised, which takes over a series. No node buffers
/// it, so none needs to be told.
fn raise_gapless(tag: &Tag, row: &mut TagRow, floor: u64) -> Result<Outcome, SegmentError> {
    let reached = row.max_id;
    if floor > reached {
        require!(
            !row.has_keys(),
            "tag '{tag}' is gapless and has numbered keys up to {reached}, so raising it to \
             {floor} would leave a gap; nothing was changed"
        );
        row.raise(floor);
    }
    Ok(Outcome::Done)
}

fn check_settable(tag: &Tag, options: &Options) -> Result<(), SegmentError> {
    require!(
        !options.gapless,
        "tag '{tag}' is gapless, so only keys move it; to take over a series, raise it before its \
         first key"
    );
    match options.form {
        TagKind::Plain => Ok(()),
        TagKind::Scrambled(_) => {
            Err(Invalid(format!("tag '{tag}' is scrambled, so it cannot be SET")).into())
        }
        TagKind::Formatted(_) => Err(SegmentError::SetOnFormatted(tag.clone())),
    }
}

pub(super) fn check_within_max(tag: &Tag, options: &Options, floor: u64) -> Result<(), Invalid> {
    let max = options.max;
    require!(
        floor <= max,
        "{floor} is above the MAX of {max} for tag '{tag}'; nothing was changed"
    );
    Ok(())
}

fn check_site(number: u64, settings: &Settings) -> Result<(), SegmentError> {
    let site = settings.site;
    if number != 0 && !site.owns(number) {
        return Err(SegmentError::OfAnotherSite { number, site });
    }
    Ok(())
}

/// Fails if anybody can have been given `number`, or a higher one.
///
/// The node goes on issuing while the transaction runs. So if the number is in its buffer, the
/// caller must check after the commit that it is there still.
fn check_unclaimed(target: &Target<'_>, row: &TagRow, number: u64) -> Result<(), SegmentError> {
    let site = target.settings.site;
    let holds_the_top = target.held.end == site.ordinal(row.max_id) + 1;
    let reserved = if holds_the_top {
        site.id(target.held.start - 1)
    } else {
        row.max_id
    };
    let reached = reserved.max(row.floor).max(target.last.unwrap_or(0));
    // 0 is no ID, so any number of clients may set a tag that has not begun to it.
    if reached > 0 && number <= reached {
        return Err(taken(target.tag, reached, number));
    }
    check_site(number, target.settings)
}
