//! Counters that draw on segments leased from the store.
//!
//! [`Segments`] serves requests from memory. The [`Leaser`] is the one task that writes to the
//! store, so a lease, a change, a give-back and a repair never overlap on one node. The
//! [`Reader`] reads the rows that requests ask for.

mod batch;
mod buffer;
mod change;
mod change_request;
mod create;
mod draw;
pub mod edit;
mod error;
mod gapless;
mod handover;
mod inbox;
mod known_row;
mod leaser;
mod pace;
mod period;
mod query;
mod reader;
mod record;
mod registry;
mod request;
mod settings;
mod state;
mod status;
mod step;
mod transaction;
mod waiters;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

pub use change::{Change, Outcome, Presence, Step};
use change_request::ChangeRequest;
pub use change_request::PendingChange;
pub use draw::{Drawn, PendingDraw, Queueing};
pub use error::SegmentError;
use inbox::Inbox;
pub use leaser::{Leaser, POLL_INTERVAL};
use pace::Pace;
use parking_lot::Mutex;
pub use period::FormattedTag;
use period::PeriodCounter;
use reader::ReadRequest;
pub use reader::Reader;
use registry::Registry;
pub use registry::TagHash;
pub use request::{Counters, DrawRequest, Fill, Render};
pub use settings::{Rule, Settings};
use state::{TagState, Unissued};
pub use status::{TagStats, TagStatus};
use step::Uptime;
use tokio::sync::{Notify, Semaphore, mpsc};
pub use transaction::{
    Caller, Committed, MAX_TRANSACTION_TAGS, Mode, PendingTransaction, Plan, Rewrite, Rows,
};

use crate::clock::{Clock, Monotonic};
use crate::model::Tag;
use crate::store::{DEADLINE, Health, Store};

/// The tags that a node holds in memory, from which requests take IDs.
pub struct Segments {
    store: Arc<dyn Store>,
    settings: Settings,
    clock: Clock,
    registry: Registry,
    health: Health,
    /// Kept by the leaser, so that a request reads no clock.
    uptime: AtomicU32,
    has_hash_fields: AtomicBool,
    inbox: Mutex<Inbox>,
    inbox_filled: Notify,
    pace: Pace,
    reads: mpsc::Sender<ReadRequest>,
    /// Lists of tags take turns, so that they leave the store's connections to other requests.
    listings: Semaphore,
}

impl Segments {
    /// Notes that a client treats some tag as the field of a hash, which an export must know.
    #[inline]
    pub fn note_hash_field(&self) {
        if !self.has_hash_fields() {
            self.has_hash_fields.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn has_hash_fields(&self) -> bool {
        self.has_hash_fields.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    /// How many new tags, or changes, one commit takes at present.
    pub fn rows_per_commit(&self) -> usize {
        self.pace.rows()
    }

    /// Why a request was not answered by its deadline. A store that has taken other work meanwhile
    /// is not to blame, and must not be marked as down.
    fn timed_out(&self, deadline: Monotonic) -> SegmentError {
        if self.health.has_worked_since(deadline - DEADLINE) {
            SegmentError::Overloaded
        } else {
            self.health.record_timeout().into()
        }
    }

    /// Why a request waited too long for its turn at the store.
    fn too_late(&self) -> SegmentError {
        let cause = self.health.last_error();
        cause.map_or(SegmentError::Overloaded, SegmentError::from)
    }

    #[inline]
    fn lease_if_due(&self, state: &mut TagState) {
        if state.is_lease_due(self.settings.site, self.uptime()) {
            self.queue_lease(state);
        }
    }

    #[cold]
    fn queue_lease(&self, state: &mut TagState) {
        state.begin_lease();
        self.inbox.lock().add_lease(state);
        self.inbox_filled.notify_one();
    }

    fn give_back(&self, tag: &Tag, unissued: Unissued) {
        if let Some(unissued) = unissued
            && self.settings.gives_back()
        {
            let give_back = (tag.clone(), unissued);
            self.inbox.lock().give_backs.push_back(give_back);
            self.inbox_filled.notify_one();
        }
    }

    /// Visits the tag that a client named, if it is in memory. No such name reaches a period.
    fn with_tag<T>(&self, name: &[u8], visit: impl FnOnce(&mut TagState) -> T) -> Option<T> {
        if name.starts_with(&[Tag::PERIOD_MARK as u8]) {
            None
        } else {
            self.registry.with(name, visit)
        }
    }

    /// Visits a tag, which is put in memory if need be.
    fn load<T>(&self, tag: &Tag, visit: impl FnOnce(&mut TagState) -> T) -> T {
        self.registry
            .with_or_insert(tag, || TagState::new(tag.clone(), self.uptime()), visit)
    }

    /// Visits a period, which is put in memory if need be, under its tag's latest options.
    fn load_period<T>(
        &self,
        counter: &Arc<PeriodCounter>,
        visit: impl FnOnce(&mut TagState) -> T,
    ) -> T {
        let site = self.settings.site;
        let new = || TagState::of_period(counter, self.uptime());
        self.registry.with_or_insert(counter.name(), new, |state| {
            self.give_back(counter.name(), state.follow_tag(counter, site));
            visit(state)
        })
    }

    fn uptime(&self) -> Uptime {
        Uptime(self.uptime.load(Ordering::Relaxed))
    }
}
