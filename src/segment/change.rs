//! What `IDGEN.CREATE`, `SET` and `IDGEN.ALTER` do to a tag's row.

use super::{SegmentError, Settings, edit};
use crate::model::{Invalid, Options, Revision, Tag, TagKind, TagRow, require};
use crate::store::StoreMeta;

#[derive(Clone, Debug)]
pub enum Change {
    Create(Options),
    Set {
        floor: u64,
        only_if: Option<Presence>,
    },
    /// Makes every later ID higher than `floor`, unless that is so already.
    Raise {
        floor: u64,
    },
    Alter {
        step: Option<u32>,
        max: Option<u64>,
        strict: Option<bool>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Present,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The condition did not hold.
    Skipped,
    /// No node can hold IDs that the change rules out.
    Done,
    /// Stored, but other nodes' buffers follow it only once they have read this revision.
    Stamped(Revision),
}

/// What `GET` answers, given the last ID that this node issued.
pub fn current(row: &TagRow, last: Option<u64>) -> u64 {
    last.filter(|_| !row.options.strict)
        .unwrap_or(row.max_id)
        .max(row.floor)
}

impl Change {
    /// Whether the node's own buffer should go back to the store first, rather than be cut short.
    pub fn narrows(&self) -> bool {
        matches!(
            self,
            Self::Alter { max: Some(_), .. }
                | Self::Alter {
                    strict: Some(true),
                    ..
                }
        )
    }

    /// Runs in a transaction that has locked the row and the header. An error changes neither.
    pub fn apply(
        &self,
        tag: &Tag,
        slot: &mut Option<TagRow>,
        last: Option<u64>,
        meta: &mut StoreMeta,
        settings: &Settings,
    ) -> Result<Outcome, SegmentError> {
        let Some(row) = slot else {
            *slot = Some(match *self {
                Self::Create(ref options) => {
                    options.validate()?;
                    settings.permit(options)?;
                    edit::create_tag(tag, options.clone(), 0, meta)?
                }
                Self::Set {
                    only_if: Some(Presence::Present),
                    ..
                } => return Ok(Outcome::Skipped),
                Self::Set { floor, .. } | Self::Raise { floor } => {
                    edit::create_tag(tag, settings.options_for(tag), floor, meta)?
                }
                Self::Alter { .. } => return Err(SegmentError::Unknown(tag.clone())),
            });
            return Ok(Outcome::Done);
        };
        match *self {
            Self::Create(ref options) => {
                let stored = row.options.to_string();
                require!(
                    stored == options.to_string(),
                    "tag '{tag}' exists with other options: {stored}"
                );
                return Ok(Outcome::Done);
            }
            Self::Set {
                only_if: Some(Presence::Absent),
                ..
            } => return Ok(Outcome::Skipped),
            Self::Set { floor, .. } => raise(tag, row, floor, last)?,
            Self::Raise { floor } => raise(tag, row, floor.max(current(row, last)), last)?,
            Self::Alter { step, max, strict } => {
                let old = &row.options;
                let options = Options {
                    step: step.unwrap_or(old.step),
                    max: max.unwrap_or(old.max),
                    strict: strict.unwrap_or(old.strict),
                    ..old.clone()
                };
                options.validate()?;
                settings.permit(&options)?;
                row.options = options;
            }
        }
        // Stamped even if nothing differs: this may be the retry of a change that a node missed.
        Ok(Outcome::Stamped(edit::next_revision(row, meta)))
    }
}

fn raise(tag: &Tag, row: &mut TagRow, floor: u64, last: Option<u64>) -> Result<(), Invalid> {
    let (form, current) = (&row.options.form, current(row, last));
    require!(
        *form == TagKind::Plain,
        "tag '{tag}' is {}, so it cannot be SET",
        form.name()
    );
    require!(
        floor >= current,
        "tag '{tag}' is at {current}, and setting it to {floor} could issue IDs twice"
    );
    row.raise(floor);
    Ok(())
}
