//! The rows of one commit, while transactions change them and take changes back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use tracing::info;

use super::{MAX_TRANSACTION_TAGS, Mode};
use crate::access::Actor;
use crate::model::{Revision, Tag, TagRow};
use crate::segment::record::{Record, Stored};
use crate::segment::{SegmentError, Segments, edit};
use crate::store::{StoreMeta, TxState};

/// The tags as a running transaction sees them.
pub struct Rows {
    pub(super) segments: Arc<Segments>,
    pub(super) meta: StoreMeta,
    /// The locked rows come first, in the order of their tags.
    pub(super) slots: Vec<Slot>,
    locked: usize,
    by_tag: BTreeMap<Tag, usize>,
    /// What this node has taken out of its buffers, highest first. It outlasts a repeated edit.
    surrendered: BTreeMap<Tag, Vec<Range<u64>>>,
    /// The state before each change of the present run.
    undo: Vec<Undo>,
    pub(super) effects: Effects,
    not_locked: BTreeSet<Tag>,
    failure: Option<SegmentError>,
    /// For whom the present run is.
    pub(super) actor: Arc<Actor>,
    /// The slots whose changes by the present run go on record, each with its row before them.
    to_record: BTreeMap<usize, Option<TagRow>>,
    pub(super) record: Record,
}

pub(super) struct Slot {
    pub tag: Tag,
    pub row: Option<TagRow>,
    was_strict: bool,
    is_used: bool,
    has_given_back: bool,
}

struct Undo {
    slot: usize,
    row: Option<TagRow>,
    revision: Revision,
    effects: Effects,
}

/// What a run has done besides changing rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    pub issued: u64,
    /// The latest revision of a row that it wrote or watched.
    pub revision: Revision,
}

/// Why a run's result does not count, whatever the run made of the errors that it was given.
pub(super) enum Interruption {
    NotLocked(Vec<Tag>),
    Failed(SegmentError),
}

impl Rows {
    pub fn segments(&self) -> &Segments {
        &self.segments
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// Each run must begin with this.
    #[inline]
    pub fn act_for(&mut self, actor: &Arc<Actor>) {
        if !Arc::ptr_eq(&self.actor, actor) {
            self.actor = actor.clone();
        }
    }

    pub(super) fn new(segments: Arc<Segments>) -> Self {
        Self {
            segments,
            meta: StoreMeta::default(),
            slots: Vec::new(),
            locked: 0,
            by_tag: BTreeMap::new(),
            surrendered: BTreeMap::new(),
            undo: Vec::new(),
            effects: Effects::default(),
            not_locked: BTreeSet::new(),
            failure: None,
            actor: Arc::default(),
            to_record: BTreeMap::new(),
            record: Record::default(),
        }
    }

    /// Begins an edit of `tx`, whose rows are those of `tags`.
    pub(super) fn load(&mut self, tags: &[Tag], tx: &TxState) {
        self.meta = tx.meta.clone();
        self.locked = tags.len();
        self.slots.clear();
        self.by_tag.clear();
        self.record.clear();
        for (tag, row) in tags.iter().zip(&tx.rows) {
            let mut row = row.clone();
            let site = self.segments.settings.site;
            let registry = &self.segments.registry;
            registry.with(tag.as_bytes(), |state| state.correct(&mut row, site));
            self.add_slot(tag, row);
        }
    }

    pub(super) fn save(&self, tx: &mut TxState) {
        tx.meta.revision = self.meta.revision;
        for (row, slot) in tx.rows.iter_mut().zip(&self.slots) {
            if slot.is_used {
                *row = slot.row.clone();
            }
        }
    }

    /// Takes the committed rows into memory, from where the node can write them back.
    pub(super) fn apply_commit(&self) {
        self.record.log(Stored::Yes);
        let segments = &self.segments;
        for slot in self.slots[..self.locked].iter().filter(|slot| slot.is_used) {
            let (tag, Some(row)) = (&slot.tag, &slot.row) else {
                continue;
            };
            segments.load(tag, |state| {
                state.expect(0, segments.uptime());
                segments.give_back(tag, state.update_row(row, segments.settings.site));
            });
            if row.options.strict && !slot.was_strict && row.revision > Revision(0) {
                info!(
                    tag = tag.as_str(),
                    "a tag is now STRICT, because a script has moved it or a client watches it"
                );
            }
        }
    }

    /// Ends a run, whose changes stay only in [`Mode::Write`].
    pub(super) fn end_run(&mut self, mode: Mode) -> Result<Effects, Interruption> {
        let failure = self.failure.take();
        let interruption = if self.not_locked.is_empty() {
            failure.map(Interruption::Failed)
        } else {
            let tags = std::mem::take(&mut self.not_locked);
            Some(Interruption::NotLocked(tags.into_iter().collect()))
        };
        if mode == Mode::Read || interruption.is_some() {
            self.roll_back(0);
            self.to_record.clear();
        }
        while let Some((slot, before)) = self.to_record.pop_first() {
            let Slot { tag, row, .. } = &self.slots[slot];
            self.record
                .add(&self.actor, tag, None, before, row.as_ref());
            self.record.join_repeat();
        }
        self.undo.clear();
        let effects = std::mem::take(&mut self.effects);
        interruption.map_or(Ok(effects), Err)
    }

    /// Marks the present state of the run, for [`Self::roll_back`].
    pub fn savepoint(&self) -> usize {
        self.undo.len()
    }

    pub fn roll_back(&mut self, savepoint: usize) {
        for undo in self.undo.drain(savepoint..).rev() {
            self.slots[undo.slot].row = undo.row;
            self.meta.revision = undo.revision;
            self.effects = undo.effects;
        }
    }

    /// The index of a tag's slot. A tag that is not locked seems absent, so that the run goes on
    /// and shows which other tags it needs.
    pub(super) fn find(&mut self, tag: &Tag) -> usize {
        let index = match self.by_tag.get(tag) {
            Some(&index) => index,
            None => self.add_slot(tag, None),
        };
        if index >= self.locked && self.not_locked.len() <= MAX_TRANSACTION_TAGS {
            self.not_locked.insert(tag.clone());
        }
        self.slots[index].is_used = true;
        index
    }

    /// Must come before each change to a slot's row, to the meta's revision or to the effects.
    pub(super) fn remember(&mut self, slot: usize) {
        self.undo.push(Undo {
            slot,
            row: self.slots[slot].row.clone(),
            revision: self.meta.revision,
            effects: self.effects,
        });
    }

    /// Must come before a change to a slot's row that belongs in the record of changes.
    pub(super) fn put_on_record(&mut self, slot: usize) {
        let row = &self.slots[slot].row;
        self.to_record.entry(slot).or_insert_with(|| row.clone());
    }

    /// Whether the present run has created the slot's row.
    pub(super) fn is_new(&self, slot: usize) -> bool {
        let first = self.undo.iter().find(|undo| undo.slot == slot);
        first.is_some_and(|undo| undo.row.is_none())
    }

    /// Ends the run with an error that will pass. A script that caught it would act on less than
    /// the truth.
    pub(super) fn interrupt(&mut self, error: &SegmentError) {
        if let SegmentError::Importing(_) = error {
            self.failure.get_or_insert_with(|| error.clone());
        }
    }

    /// Lowers a tag's value over the IDs that this node holds at its top. That is never rolled
    /// back, so it must come before the first change to the row.
    pub(super) fn give_back_buffer(&mut self, slot: usize) {
        let Slot {
            tag,
            row: Some(row),
            has_given_back: has_given_back @ false,
            ..
        } = &mut self.slots[slot]
        else {
            return;
        };
        *has_given_back = true;
        let settings = &self.segments.settings;
        if !settings.gives_back() {
            return;
        }
        let surrendered = self.surrendered.entry(tag.clone()).or_default();
        for unissued in surrendered.iter() {
            edit::give_back(row, unissued, settings.site);
        }
        self.segments.registry.with(tag.as_bytes(), |state| {
            while let Some(unissued) = state.surrender_top(row, settings.site) {
                edit::give_back(row, &unissued, settings.site);
                surrendered.push(unissued);
            }
        });
    }

    fn add_slot(&mut self, tag: &Tag, row: Option<TagRow>) -> usize {
        self.by_tag.insert(tag.clone(), self.slots.len());
        self.slots.push(Slot {
            tag: tag.clone(),
            was_strict: row.as_ref().is_some_and(|row| row.options.strict),
            has_given_back: row.is_none(),
            row,
            is_used: false,
        });
        self.slots.len() - 1
    }
}
