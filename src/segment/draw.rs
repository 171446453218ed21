//! Takes IDs from the buffers, and queues the requests that must wait for a lease.

use tokio::sync::oneshot;
use tokio::time::timeout_at;

use super::period::{CurrentPeriods, PeriodCache};
use super::request::Answer;
use super::state::TagState;
use super::{Counters, DrawRequest, SegmentError, Segments};
use crate::clock::Monotonic;
use crate::model::{Run, Tag, TagKind};
use crate::store::DEADLINE;

/// The IDs for a request, or its place in the queue for them.
pub enum Drawn {
    Now(Counters),
    Later(PendingDraw),
}

/// A place in a tag's queue, to be redeemed with [`Segments::redeem`].
pub struct PendingDraw {
    request: DrawRequest,
    deadline: Monotonic,
    answer: oneshot::Receiver<Answer<Counters>>,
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
        // A period has its tag's options, so it is never plain, and no name reaches it here.
        self.registry.with(name, |state| {
            if !matches!(state.row()?.options.form, TagKind::Plain) {
                return None;
            }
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
    pub async fn redeem(&self, mut pending: PendingDraw) -> Result<Counters, SegmentError> {
        loop {
            let Ok(Ok(answer)) = timeout_at(pending.deadline, &mut pending.answer).await else {
                return Err(self.timed_out(pending.deadline));
            };
            match answer {
                Answer::Done(counters) => return Ok(counters),
                Answer::Failed(error) => return Err(error),
                Answer::Redirect(formatted) => {
                    let periods = PeriodCache::new(*formatted)
                        .periods_for(pending.request.at, &self.clock)?;
                    // The caller cannot come back for more, so it waits even if there are some.
                    let wait = |state: &mut TagState| self.wait(state, pending.request);
                    pending.answer = self.load_period(&periods.current, wait)?.answer;
                    self.lease_ahead(&periods, pending.request.count);
                }
            }
        }
    }

    fn route(
        &self,
        state: &mut TagState,
        request: DrawRequest,
        queueing: Queueing,
    ) -> Result<Routed, SegmentError> {
        if let Some(row) = state.row() {
            request.check_kind(&row.options.form, self.settings.site)?;
        }
        let periods = state.periods_to_draw(request.at, &self.clock, self.uptime())?;
        Ok(match periods {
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
        if is_first_waiter && !state.is_idle() {
            self.inbox.lock().hasten(state.tag());
        }
        let answer = state.wait(request);
        self.lease_if_due(state);
        Ok(PendingDraw {
            request,
            deadline: Monotonic::now() + DEADLINE,
            answer,
            is_first_waiter,
        })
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
