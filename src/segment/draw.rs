//! Takes IDs from the buffers, and queues the requests that must wait for a lease.

use tokio::sync::oneshot;
use tokio::time::timeout_at;

use super::period::CurrentPeriods;
use super::state::TagState;
use super::step::Uptime;
use super::waiters::Waiter;
use super::{Counters, DrawRequest, SegmentError, Segments, TagHash};
use crate::clock::Monotonic;
use crate::model::{Run, Site, Tag, TagKind, TagRow};
use crate::store::DEADLINE;

/// The IDs for a request, or its place in the queue for them.
pub enum Drawn {
    Now(Counters),
    Later(PendingDraw),
}

/// A place in a tag's queue, to be redeemed with [`Segments::redeem`].
pub struct PendingDraw {
    deadline: Monotonic,
    answer: oneshot::Receiver<Result<Counters, SegmentError>>,
    is_first_waiter: bool,
}

impl PendingDraw {
    /// How many rows it adds to a commit.
    pub fn rows(&self) -> usize {
        self.is_first_waiter.into()
    }
}

/// Whether a request may be served from the buffer while larger ones wait for a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queueing {
    Any,
    /// The caller has a pending draw, and needs its IDs in order.
    AfterWaiters,
}

/// What a tag's own state does with a request.
enum Routed {
    Drawn(Drawn),
    ToPeriod(CurrentPeriods),
}

impl Segments {
    /// The usual case of [`Self::draw`], and much the quickest: up to `wanted` IDs that a plain tag
    /// has in its buffer.
    #[inline]
    pub fn try_take(&self, name: &[u8], wanted: u64) -> Option<Run> {
        self.try_issue(name, |state, site, now| state.issue_run(wanted, site, now))
    }

    /// As [`Self::try_take`], for exactly `count` consecutive IDs.
    #[inline]
    pub fn try_take_block(&self, name: &[u8], count: u64) -> Option<Run> {
        if self.settings.site != Site::ONLY {
            return None;
        }
        self.try_issue(name, |state, site, now| state.issue_block(count, site, now))
    }

    #[inline]
    fn try_issue(
        &self,
        name: &[u8],
        issue: impl FnOnce(&mut TagState, Site, Uptime) -> Option<Run>,
    ) -> Option<Run> {
        // A period has its tag's options, so it is never plain, and no name reaches it here.
        self.registry.with(name, |state| {
            if !matches!(state.row()?.options.form, TagKind::Plain) {
                return None;
            }
            let run = issue(state, self.settings.site, self.uptime())?;
            self.lease_if_due(state);
            Some(run)
        })?
    }

    #[inline]
    pub fn hash(&self, name: &[u8]) -> TagHash {
        self.registry.hash(name)
    }

    /// A hint that these tags are about to be drawn on. It changes nothing.
    pub fn prefetch(&self, hashes: &[TagHash]) {
        self.registry.prefetch(hashes);
    }

    /// Takes IDs from the tag's buffer, or else joins its queue. Never blocks.
    pub fn draw(
        &self,
        name: &[u8],
        request: DrawRequest,
        queueing: Queueing,
    ) -> Result<Drawn, SegmentError> {
        let route = |state: &mut TagState| self.route(state, request, queueing);
        let routed = match self.with_tag(name, route) {
            Some(routed) => routed?,
            None => {
                let tag = Tag::parse(name)?;
                self.health.check()?;
                self.inbox.lock().first_leases.check_room()?;
                self.load(&tag, route)?
            }
        };
        match routed {
            Routed::Drawn(drawn) => Ok(drawn),
            Routed::ToPeriod(periods) => {
                let drawn = self.load_period(&periods.current, |state| {
                    self.issue_or_wait(state, request, queueing)
                })?;
                let count = match &drawn {
                    Drawn::Now(counters) => counters.count(),
                    Drawn::Later(_) => request.count,
                };
                self.lease_ahead(&periods, count);
                Ok(drawn)
            }
        }
    }

    /// Waits for the IDs of a request that joined a queue.
    pub async fn redeem(&self, pending: PendingDraw) -> Result<Counters, SegmentError> {
        match timeout_at(pending.deadline, pending.answer).await {
            Ok(Ok(counters)) => counters,
            _ => Err(self.timed_out(pending.deadline)),
        }
    }

    /// Passes the requests for a tag that has turned out to be formatted on to its periods.
    pub(super) fn redirect_waiters(&self, tag: &Tag, row: &TagRow) {
        let waiters = self.load(tag, |state| {
            self.give_back(tag, state.update_row(row, self.settings.site));
            state.take_waiters()
        });
        for waiter in waiters {
            let request = waiter.request;
            match self.load(tag, |state| self.periods_for(state, request)) {
                Ok(Some(periods)) => {
                    // The caller cannot come back for more, so it waits even if there are some.
                    self.load_period(&periods.current, |state| self.join_queue(state, waiter));
                    self.lease_ahead(&periods, request.count);
                }
                Ok(None) => self.load(tag, |state| state.wait(waiter)),
                Err(error) => drop(waiter.answer.send(Err(error))),
            }
        }
    }

    /// The periods that take the request, if the tag is formatted.
    #[inline]
    fn periods_for(
        &self,
        state: &mut TagState,
        request: DrawRequest,
    ) -> Result<Option<CurrentPeriods>, SegmentError> {
        if let Some(row) = state.row() {
            request.check_kind(&row.options, self.settings.site)?;
        }
        state.periods_to_draw(request.at, &self.clock, self.uptime())
    }

    fn route(
        &self,
        state: &mut TagState,
        request: DrawRequest,
        queueing: Queueing,
    ) -> Result<Routed, SegmentError> {
        Ok(match self.periods_for(state, request)? {
            // The caller's earlier requests may not have reached their periods yet.
            Some(_) if queueing == Queueing::AfterWaiters && !state.is_idle() => {
                Routed::Drawn(Drawn::Later(self.wait(state, request)?))
            }
            Some(periods) => Routed::ToPeriod(periods),
            None => Routed::Drawn(self.issue_or_wait(state, request, queueing)?),
        })
    }

    fn issue_or_wait(
        &self,
        state: &mut TagState,
        request: DrawRequest,
        queueing: Queueing,
    ) -> Result<Drawn, SegmentError> {
        let may_issue = queueing == Queueing::Any || !state.has_waiters();
        if may_issue && let Some(counters) = state.issue(request, self.settings.site, self.uptime())
        {
            self.lease_if_due(state);
            return Ok(Drawn::Now(counters));
        }
        self.wait(state, request).map(Drawn::Later)
    }

    #[cold]
    fn wait(
        &self,
        state: &mut TagState,
        request: DrawRequest,
    ) -> Result<PendingDraw, SegmentError> {
        self.health.check()?;
        metrics::counter!("idgen_waits_total").increment(1);
        let is_first_waiter = !state.has_waiters();
        let (sender, answer) = oneshot::channel();
        self.join_queue(
            state,
            Waiter {
                request,
                answer: sender,
            },
        );
        Ok(PendingDraw {
            deadline: Monotonic::now() + DEADLINE,
            answer,
            is_first_waiter,
        })
    }

    fn join_queue(&self, state: &mut TagState, waiter: Waiter) {
        if !state.has_waiters() && !state.is_idle() {
            self.inbox.lock().hasten(state.tag());
        }
        state.wait(waiter);
        self.lease_if_due(state);
    }

    /// Counts a period's last draws towards the next, so that its buffer is full when it begins.
    fn lease_ahead(&self, periods: &CurrentPeriods, count: u64) {
        if let Some(next) = &periods.next {
            self.load_period(next, |state| {
                state.expect(count, self.uptime());
                self.lease_if_due(state);
            });
        }
    }
}
