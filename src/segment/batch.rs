//! The work that shares one commit: for each of many tags, give-backs, then changes, then a lease.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::change::{self, Target};
use super::edit::{self, LeaseRequest};
use super::inbox::take_some;
use super::period::PeriodCounter;
use super::record::{Record, Stored};
use super::request::Answer;
use super::state::{Role, TagState};
use super::{Change, ChangeRequest, Outcome, SegmentError, Segments, Settings, create};
use crate::model::{Site, Tag, TagKind, TagRow};
use crate::store::{StoreError, StoreMeta, TxState};

/// Bounds how long a commit holds its locks, and its thread.
pub const MAX_TAGS: usize = 2048;

/// The work of one commit, in tag order, which is the order of locking.
#[derive(Default)]
pub struct Batch(BTreeMap<Tag, Work>);

/// The part of a batch that is for one row.
#[derive(Default)]
struct Work {
    /// Already out of the buffer, and offered to the store only once.
    unissued: Vec<Range<u64>>,
    changes: Vec<ChangeRequest>,
    lease_request: Option<LeaseRequest>,
    /// Set if the row is a period's.
    period: Option<Arc<PeriodCounter>>,
    /// The last ID issued, the highest segment and the row, as the node had them at the start.
    last: Option<u64>,
    held: Range<u64>,
    remembered: Option<TagRow>,
    /// What the latest run of the edit decided. It counts only if that run commits.
    edited: Option<TagRow>,
    answers: Vec<Answer<Outcome>>,
    record: Record,
    leased: Range<u64>,
    /// Why the lease could not create the row, or may not use it.
    refusal: Option<SegmentError>,
}

impl Batch {
    /// Takes work from every queue of the inbox.
    pub fn gather(segments: &Segments) -> Self {
        let mut batch = Self::of_give_backs(segments);
        let most = segments.pace.rows();
        let mut inbox = segments.inbox.lock();
        let awaited = take_some(&mut inbox.awaited, MAX_TAGS);
        let refills = inbox.refills.take(most);
        let first_leases = inbox.first_leases.take(most);
        let changes = inbox.changes.take(most);
        drop(inbox);

        for request in changes.to_refuse {
            request.answer(Err(segments.too_late()));
        }
        for request in changes.to_serve {
            batch.add_change(request, segments);
        }
        for tag in first_leases.to_refuse {
            Work::of_lease(&tag, segments).reject_lease(&tag, &segments.too_late(), segments);
        }
        for tag in [awaited, refills, first_leases.to_serve].concat() {
            batch.add_lease(tag, segments);
        }
        batch
    }

    fn add_change(&mut self, request: ChangeRequest, segments: &Segments) {
        if request.is_abandoned() {
            return;
        }
        let work = self.work_for(&request.tag);
        work.period = request.period.clone();
        let note = |state: &mut TagState| work.note(state, segments.settings.site);
        segments.registry.with(request.tag.as_bytes(), note);
        work.changes.push(request);
    }

    fn add_lease(&mut self, tag: Tag, segments: &Segments) {
        let lease = Work::of_lease(&tag, segments);
        if !lease.is_lease_wanted() {
            return lease.reject_lease(&tag, &SegmentError::Overloaded, segments);
        }
        let work = self.0.entry(tag).or_default();
        *work = Work {
            unissued: std::mem::take(&mut work.unissued),
            changes: std::mem::take(&mut work.changes),
            period: lease.period.or(work.period.take()),
            ..lease
        };
    }

    /// Takes only give-backs from the inbox.
    pub fn of_give_backs(segments: &Segments) -> Self {
        let mut batch = Self::default();
        for (tag, unissued) in take_some(&mut segments.inbox.lock().give_backs, MAX_TAGS) {
            batch.work_for(&tag).unissued.push(unissued);
        }
        batch
    }

    /// Adds the give-back of a tag that has left the registry.
    pub fn give_back(&mut self, state: &mut TagState, settings: &Settings) {
        if let Some(unissued) = state.surrender()
            && settings.gives_back()
        {
            self.work_for(state.tag()).unissued.push(unissued);
        }
    }

    fn work_for(&mut self, tag: &Tag) -> &mut Work {
        self.0.entry(tag.clone()).or_default()
    }

    pub fn tags(&self) -> Vec<Tag> {
        self.0.keys().cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has_changes(&self) -> bool {
        self.0.values().any(|work| !work.changes.is_empty())
    }

    /// Whether the latest run of the edit reserved any ID.
    pub fn has_leased(&self) -> bool {
        self.0.values().any(|work| !work.leased.is_empty())
    }

    /// Moves half of the tags to a new batch, unless there is only one.
    pub fn split(&mut self) -> Option<Self> {
        if self.0.len() < 2 {
            return None;
        }
        let middle = self.0.keys().nth(self.0.len() / 2)?.clone();
        Some(Self(self.0.split_off(&middle)))
    }

    /// Fails the requests of the tags whose rows are locked, and keeps the rest.
    pub fn reject_locked(&mut self, locked: &[Tag], segments: &Segments) {
        for (tag, work) in locked.iter().filter_map(|tag| self.0.remove_entry(tag)) {
            // Each client is told of its own tag only.
            let error = StoreError::Locked(vec![tag.clone()]);
            Self(BTreeMap::from([(tag, work)])).reject(&error, segments);
        }
    }

    pub fn edit(&mut self, tx: &mut TxState, settings: &Settings) {
        for ((tag, work), row) in self.0.iter_mut().zip(&mut tx.rows) {
            work.edit(tag, row, &mut tx.meta, settings);
            work.edited = row.clone();
        }
    }

    /// Hands out what the latest run of the edit granted, which must have committed.
    pub fn apply_commit(self, segments: &Segments) {
        // With the commit's last revision in each outcome, one wait for other nodes covers all.
        let edited = self.0.values().filter_map(|work| work.edited.as_ref());
        let last = edited.map(|row| row.revision).max().unwrap_or_default();
        let mut redirected = Vec::new();
        for (tag, mut work) in self.0 {
            work.record.log(Stored::Yes);
            if let Some(refusal) = &work.refusal {
                work.reject_lease(&tag, refusal, segments);
            } else if let Some(row) = work.edited.take() {
                work.apply_commit(&tag, &row, segments);
            }
            for (request, answer) in work.changes.into_iter().zip(work.answers) {
                match answer {
                    Answer::Done(outcome) => request.answer(Ok(outcome.through(last))),
                    Answer::Failed(error) => request.answer(Err(error)),
                    Answer::Redirect(formatted) => {
                        redirected.extend(request.redirect(&formatted, &segments.clock));
                    }
                }
            }
        }
        segments.inbox.lock().changes.put_back(redirected);
    }

    /// Fails the requests of a batch that the store will never take.
    pub fn reject(self, error: &StoreError, segments: &Segments) {
        let error = SegmentError::from(error.clone());
        for (tag, mut work) in self.0 {
            work.reject_lease(&tag, &error, segments);
            work.fail_changes(&error);
        }
    }

    /// Disposes of all but the leases after a failure. A give-back is dropped, since it may have
    /// been applied, and another node may by now have leased those IDs. A change that may have been
    /// applied is left to its client, and any other is queued again.
    pub fn keep_only_leases(&mut self, error: &StoreError, segments: &Segments) {
        let mut unapplied = Vec::new();
        self.0.retain(|_, work| {
            work.unissued.clear();
            if work.answers.is_empty() {
                unapplied.append(&mut work.changes);
            } else {
                std::mem::take(&mut work.record).log(Stored::Perhaps);
                work.fail_changes(&error.clone().into());
            }
            work.lease_request.is_some()
        });
        segments.inbox.lock().changes.put_back(unapplied);
    }

    /// Queues again what [`Self::keep_only_leases`] has left.
    pub fn requeue_leases(self, segments: &Segments) {
        for tag in self.0.keys() {
            segments.load(tag, |state| segments.inbox.lock().add_lease(state));
        }
    }
}

impl Work {
    /// The tag's pending lease, as things are now.
    fn of_lease(tag: &Tag, segments: &Segments) -> Self {
        let (mut work, site) = (Self::default(), segments.settings.site);
        segments.load(tag, |state| {
            work.note(state, site);
            work.lease_request = Some(state.lease_request(site, segments.uptime()));
        });
        work
    }

    /// Without a waiting request, only a tag that is in use and keeps a buffer needs a lease.
    fn is_lease_wanted(&self) -> bool {
        let is_awaited = |lease: &LeaseRequest| !lease.waiting.is_empty();
        let is_buffered = |row: &TagRow| !row.options.strict;
        self.lease_request.as_ref().is_some_and(is_awaited)
            || self.period.is_some()
            || self.remembered.as_ref().is_some_and(is_buffered)
    }

    fn note(&mut self, state: &TagState, site: Site) {
        self.last = state.last(site);
        self.held = state.buffer().highest_segment();
        self.remembered = state.row_to_restore(site);
        if let Role::Period { counter, .. } = state.role() {
            self.period = Some(counter.clone());
        }
    }

    fn edit(
        &mut self,
        tag: &Tag,
        slot: &mut Option<TagRow>,
        meta: &mut StoreMeta,
        settings: &Settings,
    ) {
        if let Some(row) = slot {
            // One range can go back only once the range above it has.
            self.unissued.sort_by_key(|unissued| Reverse(unissued.end));
            for unissued in &self.unissued {
                edit::give_back(row, unissued, settings.site);
            }
        }
        // The row was deleted, or put back older, by hand or by a peer that knew less.
        if let Some(remembered) = &self.remembered
            && slot
                .as_ref()
                .is_none_or(|row| row.revision < remembered.revision)
        {
            create::restore(tag, self.period.as_deref(), slot, remembered, meta);
        }
        (self.leased, self.refusal) = (0..0, None);
        self.record.clear();
        if let Some(row) = slot
            && let Err(exported) = edit::check_not_exported(tag, &row.options, meta)
        {
            let fail = |_| Answer::Failed(exported.clone().into());
            self.answers = self.changes.iter().map(fail).collect();
            self.refusal = Some(exported.into());
            return;
        }
        let target = Target {
            tag,
            period: self.period.as_deref(),
            last: self.last,
            held: &self.held,
            settings,
        };
        let apply = |ChangeRequest { change, actor, .. }: &ChangeRequest| {
            let before = slot.clone();
            let answer = change.apply(&actor.user, &target, slot, meta);
            self.record
                .add(actor, tag, target.period, before, slot.as_ref());
            answer
        };
        self.answers = self.changes.iter().map(apply).collect();

        let Some(lease_request) = &self.lease_request else {
            return;
        };
        let row = match slot {
            Some(row) => row,
            None => match self.create(tag, lease_request, meta, settings) {
                Ok(row) => slot.insert(row),
                Err(refusal) => {
                    self.refusal = Some(refusal);
                    return;
                }
            },
        };
        let inherited = self.period.as_ref().map(|period| period.options());
        self.leased = edit::lease(row, inherited, lease_request, settings.site);
    }

    /// The row of a tag or period that a draw is the first to use.
    fn create(
        &self,
        tag: &Tag,
        request: &LeaseRequest,
        meta: &StoreMeta,
        settings: &Settings,
    ) -> Result<TagRow, SegmentError> {
        // A new tag would be plain, which is of no use to a draw that has a time.
        let is_wanted = request
            .waiting
            .iter()
            .any(|draw| draw.creates && draw.at.is_none());
        match &self.period {
            Some(period) => create::period(period, 0, meta),
            None if is_wanted && settings.auto_creates(tag) => {
                create::tag(tag, settings.options_for(tag), 0, meta)
            }
            None => Err(SegmentError::Unknown(tag.clone())),
        }
    }

    fn apply_commit(&mut self, tag: &Tag, row: &TagRow, segments: &Segments) {
        let site = segments.settings.site;
        // A tag that is only given back has often been evicted, and must stay out.
        let must_be_in_memory = self.lease_request.is_some() || !self.changes.is_empty();
        let period = self.period.clone();
        if self.lease_request.is_some() && matches!(row.options.form, TagKind::Formatted(_)) {
            segments.redirect_waiters(tag, row);
        }
        let mut apply = |state: &mut TagState| {
            self.refuse_numbers_issued_meanwhile(state, site);
            let sets_max = |request: &ChangeRequest| {
                matches!(request.change, Change::Alter { max: Some(_), .. })
            };
            if segments.settings.gives_back() && self.changes.iter().any(sets_max) {
                segments.give_back(tag, state.surrender_excess(row, site));
            }
            let unissued = state.update_row(row, site);
            segments.give_back(tag, unissued);
            if let Some(request) = &self.lease_request {
                let leased = self.leased.clone();
                let unissued = state.apply_lease(leased, request, site, segments.uptime());
                segments.give_back(tag, unissued);
            }
            segments.lease_if_due(state);
        };
        if !must_be_in_memory {
            segments.registry.with(tag.as_bytes(), &mut apply);
        } else if let Some(period) = &period {
            segments.load_period(period, apply);
        } else {
            segments.load(tag, apply);
        }
    }

    /// A `SET` may take a number from this node's buffer, unless a draw took it during the commit.
    fn refuse_numbers_issued_meanwhile(&mut self, state: &TagState, site: Site) {
        for (request, answer) in self.changes.iter().zip(&mut self.answers) {
            if let Change::Set { floor, .. } = request.change
                && let Answer::Done(Outcome::Revised(revision)) = *answer
                && self.held.contains(&site.ordinal(floor))
                && !state.buffer().contains(site.ordinal(floor))
            {
                let reached = state.last(site).unwrap_or(0).max(floor);
                let refusal = change::taken(state.tag(), reached, floor);
                *answer = Answer::Done(Outcome::Refused(revision, refusal));
            }
        }
    }

    fn reject_lease(&self, tag: &Tag, error: &SegmentError, segments: &Segments) {
        let Some(lease_request) = &self.lease_request else {
            return;
        };
        segments.load(tag, |state| {
            state.reject(lease_request, error);
            segments.lease_if_due(state);
        });
        segments
            .registry
            .remove_if(tag, |state| state.is_idle() && state.row().is_none());
    }

    fn fail_changes(&mut self, error: &SegmentError) {
        for request in self.changes.drain(..) {
            request.answer(Err(error.clone()));
        }
    }
}
