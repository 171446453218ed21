//! Counters that draw on segments leased from the store.
//!
//! [`Segments`] serves requests from memory. The [`Leaser`] is the one task that writes to the
//! store, so a lease, a change, a give-back and a repair never overlap on one node.

mod batch;
mod buffer;
mod change;
pub mod edit;
mod error;
mod inspect;
mod leaser;
mod registry;
mod settings;
mod state;
mod step;
mod want;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub use change::{Change, Outcome, Presence};
pub use error::SegmentError;
pub use inspect::{TagStats, TagStatus};
pub use leaser::{Leaser, POLL_INTERVAL};
use parking_lot::Mutex;
use registry::Registry;
pub use settings::{Rule, Settings};
use state::{Answer, Dated, TagState};
use step::Uptime;
use tokio::sync::{Notify, oneshot};
use tokio::time::{timeout, timeout_at};
pub use want::{Counters, DrawRequest, Fill, Redeemed, Render};

use crate::clock::{Clock, Monotonic};
use crate::model::{Run, Tag, TagKind, TagRow};
use crate::store::{DEADLINE, Health, Store};

pub struct Segments {
    store: Arc<dyn Store>,
    settings: Settings,
    clock: Clock,
    registry: Registry,
    health: Health,
    /// Kept by the leaser, so that a request reads no clock.
    uptime: AtomicU32,
    inbox: Mutex<Inbox>,
    inbox_filled: Notify,
}

/// The leaser's work.
#[derive(Default)]
struct Inbox {
    leases: VecDeque<Tag>,
    changes: VecDeque<ChangeRequest>,
}

struct ChangeRequest {
    tag: Tag,
    change: Change,
    answer: oneshot::Sender<Result<Outcome, SegmentError>>,
}

pub enum Drawn {
    Now(Counters),
    Later(PendingDraw),
}

/// A place in a tag's queue, to be redeemed with [`Segments::redeem`].
pub struct PendingDraw {
    tag: Tag,
    want: DrawRequest,
    deadline: Monotonic,
    answer: oneshot::Receiver<Answer>,
}

/// Whether a request may be served from the buffer while larger ones wait for a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queueing {
    Any,
    /// The caller holds a ticket, and needs its IDs in order.
    AfterWaiters,
    /// The caller cannot come back for more, so it waits even if the buffer has some.
    Last,
}

enum Found {
    Drawn(Drawn),
    Period(Dated, TagRow),
}

impl Segments {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    /// The usual case of [`Self::draw`], and much the quickest: up to `wanted` IDs that a plain tag
    /// has in its buffer.
    #[inline]
    pub fn try_take(&self, name: &[u8], wanted: u64) -> Option<Run> {
        self.registry.with(name, |state| {
            state
                .row()
                .filter(|row| matches!(row.options.form, TagKind::Plain))?;
            let run = state.issue_run(wanted, self.settings.site, self.uptime())?;
            self.lease_if_due(state);
            Some(run)
        })?
    }

    /// A hint that the tag is about to be drawn on. It changes nothing.
    pub fn prefetch(&self, name: &[u8]) {
        self.registry.prefetch(name);
    }

    /// Takes IDs from the tag's buffer, or else joins its queue. Never blocks.
    pub fn draw(
        &self,
        name: &[u8],
        want: DrawRequest,
        turn: Queueing,
    ) -> Result<Drawn, SegmentError> {
        let found = match self.with_tag(name, |state| self.draw_from(state, want, turn)) {
            Some(found) => found?,
            None => {
                let tag = Tag::parse(name)?;
                self.health.check()?;
                self.load(&tag, |state| self.draw_from(state, want, turn))?
            }
        };
        match found {
            Found::Drawn(drawn) => Ok(drawn),
            Found::Period(dated, parent) => self.load(&dated.counter.clone(), |state| {
                state.inherit(dated, parent, self.settings.site);
                self.issue_or_wait(state, want, turn)
            }),
        }
    }

    pub async fn redeem(&self, mut ticket: PendingDraw) -> Result<Redeemed, SegmentError> {
        loop {
            let Ok(Ok(answer)) = timeout_at(ticket.deadline, &mut ticket.answer).await else {
                return Err(self.health.record_timeout().into());
            };
            if let Some(redeemed) = answer? {
                return Ok(redeemed);
            }
            match self.draw(ticket.tag.as_bytes(), ticket.want, Queueing::Last)? {
                Drawn::Now(grant) => {
                    return Ok(Redeemed {
                        grant,
                        shortfall: None,
                    });
                }
                Drawn::Later(next) => ticket.answer = next.answer,
            }
        }
    }

    /// Stores a change. When this returns, this node's buffer already follows it.
    pub async fn change(&self, tag: Tag, change: Change) -> Result<Outcome, SegmentError> {
        self.health.check()?;
        let (answer, receiver) = oneshot::channel();
        self.inbox.lock().changes.push_back(ChangeRequest {
            tag,
            change,
            answer,
        });
        self.inbox_filled.notify_one();
        match timeout(DEADLINE, receiver).await {
            Ok(Ok(outcome)) => outcome,
            _ => Err(self.health.record_timeout().into()),
        }
    }

    fn draw_from(
        &self,
        state: &mut TagState,
        want: DrawRequest,
        turn: Queueing,
    ) -> Result<Found, SegmentError> {
        if let Some(row) = state.row() {
            want.check_kind(&row.options.form, self.settings.site)?;
        }
        if state.format().is_some()
            && let Some((dated, parent)) = state.period(self.clock.wall(), self.uptime())
        {
            return Ok(Found::Period(dated, parent));
        }
        self.issue_or_wait(state, want, turn).map(Found::Drawn)
    }

    fn issue_or_wait(
        &self,
        state: &mut TagState,
        want: DrawRequest,
        turn: Queueing,
    ) -> Result<Drawn, SegmentError> {
        let may_issue =
            turn == Queueing::Any || (turn == Queueing::AfterWaiters && !state.has_waiters());
        let drawn = match may_issue
            .then(|| state.issue(want, self.settings.site, self.uptime()))
            .flatten()
        {
            Some(grant) => Drawn::Now(grant),
            None => Drawn::Later(self.enqueue(state, want)?),
        };
        self.lease_if_due(state);
        Ok(drawn)
    }

    #[cold]
    fn enqueue(
        &self,
        state: &mut TagState,
        want: DrawRequest,
    ) -> Result<PendingDraw, SegmentError> {
        self.health.check()?;
        metrics::counter!("idgen_waits_total").increment(1);
        Ok(PendingDraw {
            tag: state.tag().clone(),
            want,
            deadline: Monotonic::now() + DEADLINE,
            answer: state.wait(want),
        })
    }

    #[inline]
    fn lease_if_due(&self, state: &mut TagState) {
        if state.claim_lease(self.uptime()) {
            self.queue_lease(state.tag());
        }
    }

    #[cold]
    fn queue_lease(&self, tag: &Tag) {
        self.inbox.lock().leases.push_back(tag.clone());
        self.inbox_filled.notify_one();
    }

    /// Visits the tag that a client named, if it is in memory. No such name reaches a period.
    fn with_tag<T>(&self, name: &[u8], visit: impl FnOnce(&mut TagState) -> T) -> Option<T> {
        if name.starts_with(&[Tag::PERIOD_MARK as u8]) {
            None
        } else {
            self.registry.with(name, visit)
        }
    }

    fn load<T>(&self, tag: &Tag, visit: impl FnOnce(&mut TagState) -> T) -> T {
        self.registry
            .with_or_insert(tag, || TagState::new(tag.clone(), self.uptime()), visit)
    }

    fn uptime(&self) -> Uptime {
        Uptime(self.uptime.load(Ordering::Relaxed))
    }
}
