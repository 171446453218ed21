//! What a transaction can do with a tag.

use super::Rows;
use crate::access::Right;
use crate::clock::UnixMs;
use crate::model::{Invalid, Site, Tag, TagKind, TagRow, require};
use crate::segment::change::{self, Target};
use crate::segment::request::Answer;
use crate::segment::{Change, Outcome, Presence, SegmentError, create, edit};
use crate::store::Table;

/// Whether a tag may be set to the value that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    Allowed,
    /// The caller may believe that the tag is new, and take the value for an ID.
    Refused,
}

impl Rows {
    pub fn now(&self) -> UnixMs {
        self.segments.clock.wall()
    }

    pub fn presence(&mut self, tag: &Tag) -> Result<Presence, SegmentError> {
        let slot = self.find_or_recall(tag)?;
        Ok(match self.slots[slot].row {
            Some(_) => Presence::Present,
            None => Presence::Absent,
        })
    }

    /// The highest number that anybody can have been given; `None` for an unknown tag.
    pub fn value(&mut self, tag: &Tag) -> Result<Option<u64>, SegmentError> {
        let slot = self.find_or_recall(tag)?;
        let Some(value) = self.value_in(slot)? else {
            return Ok(None);
        };
        if self.row(slot).floor < value && self.check_writable(slot).is_ok() {
            self.remember(slot);
            self.row(slot).raise(value);
        }
        Ok(Some(value))
    }

    /// As [`Self::value`]. From now on every ID that any node issues from the tag moves its value.
    pub fn watch(&mut self, tag: &Tag) -> Result<Option<u64>, SegmentError> {
        self.check_deployment()?;
        let value = self.value(tag)?;
        if value.is_some() {
            let slot = self.find(tag);
            self.check_writable(slot)?;
            self.remember(slot);
            self.make_strict(slot);
        }
        Ok(value)
    }

    /// Gives the caller `count` consecutive IDs, and returns the last.
    pub fn add(&mut self, tag: &Tag, count: u64) -> Result<u64, SegmentError> {
        self.check_deployment()?;
        let slot = self.find(tag);
        let savepoint = self.savepoint();
        if self.slots[slot].row.is_none() {
            if !self.segments.settings.auto_creates(tag) {
                return Err(SegmentError::Unknown(tag.clone()));
            }
            self.create(slot)?;
        }
        let value = self.value_in(slot)?.expect("the tag exists");
        self.check_writable(slot)?;
        let options = &self.row(slot).options;
        if count > edit::remaining(value, options, Site::ONLY) {
            let error = SegmentError::exhausted(options);
            self.roll_back(savepoint);
            return Err(error);
        }
        let settings = &self.segments.settings;
        if settings.is_jump(tag.as_bytes(), count) && !self.is_new(slot) {
            settings.check_block(tag, count)?;
        }
        self.write(slot, value + count);
        self.effects.issued = self.effects.issued.saturating_add(count);
        Ok(value + count)
    }

    /// Makes `number` the tag's value, which never falls.
    pub fn set(
        &mut self,
        tag: &Tag,
        number: u64,
        only_if: Option<Presence>,
        rewrite: Rewrite,
    ) -> Result<Outcome, SegmentError> {
        self.check_deployment()?;
        if only_if == Some(Presence::Present) {
            self.find_or_recall(tag)?;
        }
        let slot = self.find(tag);
        if self.slots[slot].row.is_none() || only_if == Some(Presence::Absent) {
            let floor = number;
            return self.change(tag, &Change::Set { floor, only_if });
        }
        self.require_change(slot)?;
        let value = self.value_in(slot)?.expect("the tag exists");
        self.check_writable(slot)?;
        change::check_within_max(tag, &self.row(slot).options, number)?;
        if !self.is_new(slot) {
            self.segments.settings.check_set(tag, value, number)?;
        }
        // 0 is no ID.
        if number < value || (number == value && number > 0 && rewrite == Rewrite::Refused) {
            return Err(change::taken(tag, value, number));
        }
        self.put_on_record(slot);
        self.write(slot, number);
        Ok(Outcome::Done)
    }

    /// Makes the tag's value at least `floor`.
    pub fn raise(&mut self, tag: &Tag, floor: u64) -> Result<(), SegmentError> {
        self.check_deployment()?;
        let slot = self.find(tag);
        let Some(value) = self.value_in(slot)? else {
            return self
                .change(tag, &Change::Raise { floor, at: None })
                .map(drop);
        };
        self.require_change(slot)?;
        self.check_writable(slot)?;
        if floor > value {
            change::check_within_max(tag, &self.row(slot).options, floor)?;
        }
        self.put_on_record(slot);
        self.write(slot, value.max(floor));
        Ok(())
    }

    /// Applies a change under the rules that it has outside a transaction, but changes nothing if
    /// it fails. The tag does not become strict.
    pub fn change(&mut self, tag: &Tag, change: &Change) -> Result<Outcome, SegmentError> {
        let slot = self.find(tag);
        let skips_existing = matches!(
            change,
            Change::Set {
                only_if: Some(Presence::Absent),
                ..
            }
        );
        if !skips_existing {
            self.give_back_buffer(slot);
        }
        if let Some(row) = &self.slots[slot].row {
            edit::check_not_exported(tag, &row.options, &self.meta)?;
            if skips_existing {
                return Ok(Outcome::Skipped);
            }
        }
        let savepoint = self.savepoint();
        self.remember(slot);
        self.put_on_record(slot);
        let target = Target {
            tag,
            period: None,
            last: None,
            held: &(0..0),
            settings: &self.segments.settings,
        };
        let row = &mut self.slots[slot].row;
        let error = match change.apply(&self.actor.user, &target, row, &mut self.meta) {
            Answer::Done(Outcome::Refused(_, error)) | Answer::Failed(error) => error,
            Answer::Redirect(_) => not_plain(tag, "formatted").into(),
            Answer::Done(outcome) => {
                if let Outcome::Revised(revision) = outcome {
                    self.effects.revision = revision;
                }
                return Ok(outcome);
            }
        };
        self.roll_back(savepoint);
        self.interrupt(&error);
        Err(error)
    }

    /// Finds a tag's slot for reading. A tag that a restore may have forgotten, or that an import
    /// may bring, must not seem new. So it is created at its margin, or the run fails.
    fn find_or_recall(&mut self, tag: &Tag) -> Result<usize, SegmentError> {
        let slot = self.find(tag);
        let meta = &self.meta;
        if self.slots[slot].row.is_none()
            && (meta.margin_for(tag) > 0
                || meta.imports.margin_for(tag) > 0
                || meta.imports.unfinished_for(tag).is_some())
        {
            self.create(slot)?;
        }
        Ok(slot)
    }

    fn create(&mut self, slot: usize) -> Result<(), SegmentError> {
        self.actor.user.require(Right::Create)?;
        let tag = &self.slots[slot].tag;
        let options = self.segments.settings.options_for(tag);
        let row = create::tag(tag, options, 0, &self.meta);
        let row = row.inspect_err(|error| self.interrupt(error))?;
        self.remember(slot);
        self.slots[slot].row = Some(row);
        Ok(())
    }

    fn value_in(&mut self, slot: usize) -> Result<Option<u64>, Invalid> {
        let Some(row) = &self.slots[slot].row else {
            return Ok(None);
        };
        require!(
            !row.options.gapless,
            "tag '{}' is gapless, so only keys move it, and it cannot be watched or used by a \
             script; number its keys outside scripts",
            self.slots[slot].tag
        );
        if !matches!(row.options.form, TagKind::Plain) {
            return Err(not_plain(&self.slots[slot].tag, row.options.form.name()));
        }
        self.give_back_buffer(slot);
        Ok(Some(self.row(slot).max_id))
    }

    /// A tag that the run has created stays buffered: no node holds any of it, and many clients
    /// seed a tag by a script and then draw on it without one.
    fn write(&mut self, slot: usize, value: u64) {
        self.remember(slot);
        if self.row(slot).options.strict || !self.is_new(slot) {
            self.make_strict(slot);
        }
        self.row(slot).raise(value);
    }

    /// Other nodes go on issuing what they hold until they have read the row's revision. Those IDs
    /// are at or below the floor, so no transaction gives them to anybody.
    fn make_strict(&mut self, slot: usize) {
        if !self.row(slot).options.strict {
            self.put_on_record(slot);
            let row = self.slots[slot].row.as_mut().expect("the tag exists");
            row.options.strict = true;
            edit::next_revision(row, &mut self.meta);
        }
        self.effects.revision = self.effects.revision.max(self.row(slot).revision);
    }

    /// What a run does to a tag that it has created is part of creating it.
    fn require_change(&self, slot: usize) -> Result<(), SegmentError> {
        if !self.is_new(slot) {
            self.actor.user.require(Right::Change)?;
        }
        Ok(())
    }

    fn row(&mut self, slot: usize) -> &mut TagRow {
        self.slots[slot].row.as_mut().expect("the tag exists")
    }

    fn check_writable(&self, slot: usize) -> Result<(), Invalid> {
        self.check_deployment()?;
        let slot = &self.slots[slot];
        let row = slot.row.as_ref().expect("the tag exists");
        edit::check_not_exported(&slot.tag, &row.options, &self.meta)
    }

    fn check_deployment(&self) -> Result<(), Invalid> {
        let settings = &self.segments.settings;
        require!(
            settings.site == Site::ONLY,
            "on a site, a tag cannot be watched or changed by a script, since the next number may \
             be another site's; take IDs one at a time, outside scripts"
        );
        require!(
            settings.table != Table::Leaf,
            "on Leaf's table, a tag cannot be watched or changed by a script, since Leaf servers \
             would ignore STRICT; take IDs outside scripts"
        );
        Ok(())
    }
}

fn not_plain(tag: &Tag, kind: &str) -> Invalid {
    Invalid(format!(
        "tag '{tag}' is {kind}, so its IDs are not its counter, and it cannot be watched or used \
         by a script; take its IDs outside scripts"
    ))
}
