//! The work that shares one commit: give-backs, then changes, then a lease, for each of many tags.

use std::collections::BTreeMap;
use std::ops::Range;

use super::edit::{self, LeaseRequest};
use super::state::TagState;
use super::{ChangeRequest, Outcome, SegmentError, Segments, Settings};
use crate::model::{Tag, TagRow};
use crate::store::{StoreError, StoreMeta, TxState};

/// Bounds how long a commit holds its locks, and its thread.
pub const MAX_TAGS: usize = 2048;

/// In tag order, which is the order of locking.
#[derive(Default)]
pub struct Batch(BTreeMap<Tag, Work>);

#[derive(Default)]
struct Work {
    /// Already out of the buffer, and offered to the store only once.
    unissued: Option<Range<u64>>,
    changes: Vec<ChangeRequest>,
    lease_request: Option<LeaseRequest>,
    last: Option<u64>,
    remembered: Option<TagRow>,
    /// What the latest run of the edit decided. It counts only if that run commits.
    outcomes: Vec<Result<Outcome, SegmentError>>,
    leased: Range<u64>,
    /// Why the tag could not be created, or may not be used.
    refusal: Option<SegmentError>,
}

impl Batch {
    /// Takes work from the inbox.
    pub fn gather(segments: &Segments) -> Self {
        let (leases, changes): (Vec<_>, Vec<_>) = {
            let mut inbox = segments.inbox.lock();
            let counts = (
                inbox.leases.len().min(MAX_TAGS),
                inbox.changes.len().min(MAX_TAGS),
            );
            (
                inbox.leases.drain(..counts.0).collect(),
                inbox.changes.drain(..counts.1).collect(),
            )
        };
        let (mut batch, site) = (Self::default(), segments.settings.site);
        for request in changes
            .into_iter()
            .filter(|request| !request.answer.is_closed())
        {
            let work = batch.0.entry(request.tag.clone()).or_default();
            segments.registry.with(request.tag.as_bytes(), |state| {
                if request.change.narrows() && segments.settings.gives_back() {
                    work.unissued = work.unissued.take().or(state.surrender());
                }
                (work.last, work.remembered) = (state.last(), state.remembered(site));
            });
            work.changes.push(request);
        }
        for tag in leases {
            let noted = segments.load(&tag, |state| {
                (
                    state.lease_request(site, segments.uptime()),
                    state.remembered(site),
                )
            });
            let work = batch.0.entry(tag).or_default();
            (work.lease_request, work.remembered) = (Some(noted.0), noted.1);
        }
        batch
    }

    /// Adds the give-back of a tag that has left the registry.
    pub fn give_back(&mut self, state: &mut TagState, settings: &Settings) {
        if let Some(unissued) = state.surrender().filter(|_| settings.gives_back()) {
            self.0.entry(state.tag().clone()).or_default().unissued = Some(unissued);
        }
    }

    pub fn tags(&self) -> Vec<Tag> {
        self.0.keys().cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_changes(&self) -> bool {
        self.0.values().any(|work| !work.changes.is_empty())
    }

    /// Moves half of the tags to a new batch, unless there is only one.
    pub fn split(&mut self) -> Option<Self> {
        let middle = self
            .0
            .keys()
            .nth(self.0.len() / 2)
            .filter(|_| self.0.len() > 1)?
            .clone();
        Some(Self(self.0.split_off(&middle)))
    }

    pub fn edit(&mut self, tx: &mut TxState, settings: &Settings) {
        for ((tag, work), row) in self.0.iter_mut().zip(&mut tx.rows) {
            work.edit(tag, row, &mut tx.meta, settings);
        }
    }

    /// Hands out what the commit granted.
    pub fn land(self, committed: &TxState, segments: &Segments) {
        let (site, now) = (segments.settings.site, segments.uptime());
        for ((tag, work), row) in self.0.into_iter().zip(&committed.rows) {
            let (Some(row), None) = (row, &work.refusal) else {
                let error = work
                    .refusal
                    .clone()
                    .unwrap_or_else(|| SegmentError::Unknown(tag.clone()));
                work.reject(&tag, error, segments);
                continue;
            };
            if work.lease_request.is_some() || !work.changes.is_empty() {
                segments.load(&tag, |state| {
                    match &work.lease_request {
                        Some(lease_request) => {
                            state.land(row, work.leased, lease_request, site, now)
                        }
                        None => state.read(row, site),
                    }
                    segments.lease_if_due(state);
                });
            }
            for (request, outcome) in work.changes.into_iter().zip(work.outcomes) {
                let _ = request.answer.send(outcome);
            }
        }
    }

    /// Fails the requests of a batch that the store will never take.
    pub fn reject(self, error: &StoreError, segments: &Segments) {
        for (tag, mut work) in self.0 {
            work.outcomes.clear();
            work.reject(&tag, error.clone().into(), segments);
        }
    }

    /// Queues the work again after a failure, but for what may have been applied: a give-back is
    /// dropped, since another node may by now have leased those IDs, and a change is left to its client.
    pub fn requeue(self, error: &StoreError, segments: &Segments) {
        let mut inbox = segments.inbox.lock();
        for (tag, work) in self.0 {
            inbox.leases.extend(work.lease_request.map(|_| tag));
            if work.outcomes.is_empty() {
                inbox.changes.extend(work.changes);
            } else {
                for request in work.changes {
                    let _ = request.answer.send(Err(error.clone().into()));
                }
            }
        }
    }
}

impl Work {
    fn edit(
        &mut self,
        tag: &Tag,
        slot: &mut Option<TagRow>,
        meta: &mut StoreMeta,
        settings: &Settings,
    ) {
        if let (Some(row), Some(unissued)) = (slot.as_mut(), &self.unissued) {
            edit::give_back(row, unissued, settings.site);
        }
        // The row was deleted, or put back older, by hand or by a peer that knew less.
        if let Some(remembered) = &self.remembered
            && slot
                .as_ref()
                .is_none_or(|row| row.revision < remembered.revision)
        {
            edit::restore(slot, remembered);
        }
        self.refusal = None;
        if let Some(row) = slot
            && let Err(exported) = edit::check_not_exported(tag, &row.options, meta)
        {
            self.outcomes.clear();
            self.refusal = Some(exported.into());
            return;
        }
        self.outcomes = self
            .changes
            .iter()
            .map(|request| request.change.apply(tag, slot, self.last, meta, settings))
            .collect();
        if let Some(lease_request) = &self.lease_request {
            if slot.is_none() {
                match create_for_lease(tag, lease_request, meta, settings) {
                    Ok(row) => *slot = Some(row),
                    Err(error) => self.refusal = Some(error),
                }
            }
            self.leased = slot
                .as_mut()
                .map_or(0..0, |row| edit::lease(row, lease_request, settings.site));
        }
    }

    fn reject(self, tag: &Tag, error: SegmentError, segments: &Segments) {
        if let Some(lease_request) = &self.lease_request {
            segments.load(tag, |state| {
                state.reject(lease_request, &error);
                segments.lease_if_due(state);
            });
            segments
                .registry
                .remove_if(tag, |state| state.is_idle() && state.row().is_none());
        }
        let outcomes = self
            .outcomes
            .into_iter()
            .chain(std::iter::repeat(Err(error)));
        for (request, outcome) in self.changes.into_iter().zip(outcomes) {
            let _ = request.answer.send(outcome);
        }
    }
}

/// The row of a tag or period that a draw is the first to use.
fn create_for_lease(
    tag: &Tag,
    request: &LeaseRequest,
    meta: &StoreMeta,
    settings: &Settings,
) -> Result<TagRow, SegmentError> {
    match request.parent.as_ref().zip(request.inherited.as_ref()) {
        Some((parent, options)) => edit::create_period(parent, options.clone(), meta),
        None if settings.auto_creates(tag) => {
            edit::create_tag(tag, settings.options_for(tag), 0, meta)
        }
        None => Err(SegmentError::Unknown(tag.clone())),
    }
}
