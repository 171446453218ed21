//! One tag as one node holds it: its buffer, its waiting requests, and its row as last read.
//!
//! IDs enter by [`TagState::apply_lease`], after their commit. Each leaves once: it is issued,
//! skipped, or returned to the caller as [`Unissued`].

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;
use super::edit::{self, LeaseRequest};
use super::known_row::KnownRow;
use super::period::{CurrentPeriods, FormattedTag, PeriodCache, PeriodCounter};
use super::step::{self, Uptime, Usage};
use super::waiters::{Waiter, Waiters};
use super::{Counters, DrawRequest, Fill, Render, SegmentError};
use crate::clock::Clock;
use crate::model::{DocumentTime, Options, Revision, Run, Runs, Site, Tag, TagKind, TagRow};

/// Ordinals that have left the buffer without being issued, and may go back to the store.
pub type Unissued = Option<Range<u64>>;

/// What a node has in memory for one row of the store.
pub struct TagState {
    tag: Tag,
    /// `None` until the tag is known to exist. A period has its tag's options and revision.
    row: Option<KnownRow>,
    buffer: Buffer,
    usage: Usage,
    /// `None` while all of it has its default, as it has for most tags.
    rare: Option<Box<Rare>>,
}

// A node holds up to a million of these, and a request for a cold one fetches all of it.
const _: () = assert!(size_of::<TagState>() <= 96);

/// The part of a tag's state that few tags need at any one time.
#[derive(Default)]
struct Rare {
    waiters: Waiters,
    lease: Lease,
    role: Role,
}

/// What a row stands for.
#[derive(Default)]
pub enum Role {
    /// A plain or scrambled tag, or one whose row has not been read yet.
    #[default]
    Counter,
    /// A formatted tag, which passes requests on to its periods.
    Formatted(Box<PeriodCache>),
    /// One period of a formatted tag.
    Period {
        counter: Arc<PeriodCounter>,
        /// Whether the store has had its row.
        stored: bool,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Lease {
    #[default]
    None,
    /// Queued or in flight. There is never a second.
    Pending,
    /// The store refused the last one, so only a waiting request is worth another.
    Rejected,
    /// Pending, but it may be older than IDs that another node has issued since.
    Outdated,
    /// The tag has moved between nodes, and is leased again only for a waiting request.
    HandedOver,
}

impl TagState {
    pub fn new(tag: Tag, now: Uptime) -> Self {
        Self {
            tag,
            row: None,
            buffer: Buffer::default(),
            usage: Usage::new(now),
            rare: None,
        }
    }

    pub fn of_period(counter: &Arc<PeriodCounter>, now: Uptime) -> Self {
        let mut state = Self::new(counter.name().clone(), now);
        state.row = Some(KnownRow::new(TagRow {
            revision: counter.revision(),
            ..TagRow::new(counter.options().clone())
        }));
        state.rare().role = Role::Period {
            counter: counter.clone(),
            stored: false,
        };
        state
    }

    #[inline]
    pub fn tag(&self) -> &Tag {
        &self.tag
    }

    #[inline]
    pub fn row(&self) -> Option<&KnownRow> {
        self.row.as_ref()
    }

    pub fn role(&self) -> &Role {
        self.rare.as_ref().map_or(&Role::Counter, |rare| &rare.role)
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// How many IDs the store had left when the row was read.
    pub fn remaining(&self, site: Site) -> u64 {
        let left = |row: &KnownRow| edit::remaining(row.max_id, &row.options, site);
        self.row().map_or(0, left)
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The last ID issued.
    #[inline]
    pub fn last(&self, site: Site) -> Option<u64> {
        let ordinal = self.buffer.last_taken();
        (ordinal > 0).then(|| site.id(ordinal))
    }

    pub fn has_waiters(&self) -> bool {
        self.rare
            .as_ref()
            .is_some_and(|rare| rare.waiters.len() > 0)
    }

    pub fn is_idle(&self) -> bool {
        !matches!(self.lease(), Lease::Pending | Lease::Outdated) && !self.has_waiters()
    }

    /// Whether the last ID issued here may no longer be the tag's latest.
    pub fn is_handed_over(&self) -> bool {
        matches!(self.lease(), Lease::Outdated | Lease::HandedOver)
    }

    #[inline]
    fn lease(&self) -> Lease {
        self.rare.as_ref().map_or(Lease::None, |rare| rare.lease)
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    fn shrink(&mut self) {
        if self.lease() == Lease::None && self.is_idle() && matches!(self.role(), Role::Counter) {
            self.rare = None;
        }
    }

    /// The periods that this node's clock is in, if the tag is formatted.
    pub fn periods(&mut self, clock: &Clock, now: Uptime) -> Option<CurrentPeriods> {
        Some(self.use_periods(now)?.periods_at(clock.wall()))
    }

    /// The periods that take a request with this time, if the tag is formatted.
    pub fn periods_to_draw(
        &mut self,
        at: Option<DocumentTime>,
        clock: &Clock,
        now: Uptime,
    ) -> Result<Option<CurrentPeriods>, SegmentError> {
        let Some(cache) = self.use_periods(now) else {
            return Ok(None);
        };
        Ok(Some(cache.periods_for(at, clock)?))
    }

    fn use_periods(&mut self, now: Uptime) -> Option<&mut PeriodCache> {
        let Role::Formatted(cache) = &mut self.rare.as_mut()?.role else {
            return None;
        };
        // This keeps the tag from being evicted as unused.
        self.usage.record(now, 0);
        Some(cache)
    }

    /// The IDs for `request`, if the buffer has them.
    pub fn issue(&mut self, request: DrawRequest, site: Site, now: Uptime) -> Option<Counters> {
        let mut runs = Runs::new();
        if request.fill == Fill::Consecutive {
            runs.push(self.issue_block(request.count, site, now)?);
        } else if self.buffer.len() >= request.min_count() {
            let mut left = request.count;
            while left > 0
                && let Some(run) = self.issue_run(left, site, now)
            {
                left -= run.count;
                runs.push(run);
            }
        } else {
            return None;
        }
        Some(Counters {
            runs,
            render: self.render(),
            shortfall: None,
        })
    }

    /// Up to `wanted` IDs from the front of the buffer.
    #[inline]
    pub fn issue_run(&mut self, wanted: u64, site: Site, now: Uptime) -> Option<Run> {
        let ordinals = self.buffer.take(wanted)?;
        let run = run_of(ordinals, site);
        self.usage.record(now, run.count);
        Some(run)
    }

    /// Exactly `count` consecutive IDs, if the buffer has them.
    #[inline]
    pub fn issue_block(&mut self, count: u64, site: Site, now: Uptime) -> Option<Run> {
        let step = self.row()?.options.step;
        let ordinals = self.buffer.take_consecutive(count)?;
        self.usage.record_block(now, count, step);
        Some(run_of(ordinals, site))
    }

    /// Leases from now on as if `count` more IDs had been issued.
    pub fn expect(&mut self, count: u64, now: Uptime) {
        if self.lease() == Lease::HandedOver {
            self.rare().lease = Lease::None;
        }
        self.usage.record(now, count);
    }

    pub fn render(&self) -> Render {
        if let Role::Period { counter, .. } = self.role() {
            return Render::Formatted(counter.period().clone());
        }
        match self.row.as_ref().map(|row| &row.options.form) {
            Some(TagKind::Scrambled(scramble)) => Render::Scrambled(scramble.clone()),
            _ => Render::Plain,
        }
    }

    pub fn wait(&mut self, waiter: Waiter) {
        self.rare().waiters.push(waiter);
    }

    pub fn take_waiters(&mut self) -> VecDeque<Waiter> {
        self.rare().waiters.take_all()
    }

    #[inline]
    pub fn is_lease_due(&self, site: Site, now: Uptime) -> bool {
        match self.lease() {
            Lease::Pending | Lease::Outdated => false,
            Lease::Rejected | Lease::HandedOver => self.has_waiters(),
            Lease::None => self.has_waiters() || self.runs_low(site, now),
        }
    }

    #[inline]
    fn runs_low(&self, site: Site, now: Uptime) -> bool {
        let Some(row) = &self.row else {
            return false;
        };
        let (buffered, recent) = (self.buffer.len(), self.usage.recent(now));
        let is_used = self.buffer.last_taken() > 0 || recent > 0;
        step::is_due(buffered, recent, row.options.step, || self.remaining(site))
            && is_used
            && !row.options.strict
    }

    /// Notes that the caller queues a lease.
    pub fn begin_lease(&mut self) {
        self.rare().lease = Lease::Pending;
    }

    /// Notes what the pending lease is for, as its transaction is about to begin.
    pub fn lease_request(&mut self, site: Site, now: Uptime) -> LeaseRequest {
        self.rare().waiters.remove_abandoned();
        LeaseRequest {
            waiting: self.rare().waiters.requests().collect(),
            buffered: self.buffer.len(),
            recent: self.usage.recent(now),
            issued_or_held: self.issued_or_held(site),
        }
    }

    /// Takes in a committed lease, and answers the requests that it lets through, in order. The
    /// caller has already passed the committed row to [`Self::update_row`].
    pub fn apply_lease(
        &mut self,
        leased: Range<u64>,
        lease_request: &LeaseRequest,
        site: Site,
        now: Uptime,
    ) -> Unissued {
        if self.lease() == Lease::Outdated {
            self.rare().lease = Lease::HandedOver;
            return (!leased.is_empty()).then_some(leased);
        }
        self.rare().lease = Lease::None;
        self.buffer.add(leased);
        let above_max = self.trim(site);
        let options = self.row.as_ref().expect("just read").options.clone();
        // A later request may follow an ID from another node that is above this lease.
        let eligible = if options.strict {
            lease_request.waiting.len()
        } else {
            self.rare().waiters.len()
        };
        for _ in 0..eligible {
            let Some(request) = self.rare().waiters.first_if_awaited() else {
                self.rare().waiters.remove_first();
                continue;
            };
            let Some(answer) = self.answer(request, &options, site, now) else {
                break;
            };
            self.rare().waiters.answer_first(answer);
        }
        self.shrink();
        above_max.or(self.empty_if_strict())
    }

    /// `None` if the request must wait for another lease.
    fn answer(
        &mut self,
        request: DrawRequest,
        options: &Options,
        site: Site,
        now: Uptime,
    ) -> Option<Result<Counters, SegmentError>> {
        if let Err(refusal) = request.check_kind(options, site) {
            return Some(Err(refusal));
        }
        if matches!(self.role(), Role::Formatted(_)) {
            return None;
        }
        let (buffered, remaining) = (self.buffer.len(), self.remaining(site));
        let no_lease_can_help = remaining == 0 || request.min_count() > buffered + remaining;
        if buffered < request.count && !no_lease_can_help {
            return None;
        }
        let exhausted = SegmentError::exhausted(options);
        match self.issue(request, site, now) {
            Some(mut counters) => {
                if counters.count() < request.count {
                    counters.shortfall = Some(exhausted.into());
                }
                Some(Ok(counters))
            }
            None if no_lease_can_help => Some(Err(exhausted)),
            None => None,
        }
    }

    /// Ends the pending lease with an error for every request that was waiting when it began.
    pub fn reject(&mut self, lease_request: &LeaseRequest, error: &SegmentError) {
        self.rare().lease = Lease::Rejected;
        for _ in &lease_request.waiting {
            self.rare().waiters.answer_first(Err(error.clone()));
        }
    }

    /// Takes in the row as committed, and removes the buffered IDs that it rules out.
    pub fn update_row(&mut self, committed: &TagRow, site: Site) -> Unissued {
        let mut row = self
            .row()
            .map_or_else(|| committed.clone(), KnownRow::to_row);
        row.max_id = committed.max_id;
        row.raise(row.floor.max(committed.floor));
        if let Some(Role::Period { stored, .. }) = self.rare.as_mut().map(|rare| &mut rare.role) {
            *stored = true;
        } else if committed.revision >= row.revision {
            (row.revision, row.options) = (committed.revision, committed.options.clone());
            if let Some(formatted) = FormattedTag::of(&self.tag, &row) {
                self.rare().role = Role::Formatted(PeriodCache::new(formatted).into());
            } else if let Some(rare) = &mut self.rare {
                rare.role = Role::Counter;
            }
        }
        self.row = Some(KnownRow::new(row));
        self.enforce_row(site)
    }

    /// Gives up the highest segment, if it can go back and is more than one node's share of what
    /// `committed` leaves. After a lower `MAX`, it may be all that is left for any node.
    pub fn surrender_excess(&mut self, committed: &TagRow, site: Site) -> Unissued {
        let top = self.buffer.highest_segment();
        if top.end != site.ordinal(committed.max_id) + 1 {
            return None;
        }
        let left = edit::remaining(site.id(top.start - 1), &committed.options, site);
        if top.end - top.start > step::fair_share(left) {
            self.buffer.pop()
        } else {
            None
        }
    }

    /// Gives up the highest segment, if nobody has leased past it in the locked row.
    pub fn surrender_top(&mut self, locked: &TagRow, site: Site) -> Unissued {
        if self.buffer.highest_segment().end == site.ordinal(locked.max_id) + 1 {
            self.buffer.pop()
        } else {
            None
        }
    }

    /// Mends a locked row that was deleted or put back older, so that no number above its `max_id`
    /// is known to have been issued.
    pub fn correct(&self, locked: &mut Option<TagRow>, site: Site) {
        let Some(remembered) = self.row_to_restore(site) else {
            return;
        };
        match locked {
            Some(row) if row.revision >= remembered.revision => {
                row.raise(remembered.floor);
                row.max_id = row.max_id.max(self.issued_or_held(site));
            }
            _ => edit::restore(locked, &remembered),
        }
    }

    /// Gives a period the options of `counter`, if they are later than its own.
    pub fn follow_tag(&mut self, latest: &Arc<PeriodCounter>, site: Site) -> Unissued {
        let (role, row) = (&mut self.rare.as_mut()?.role, self.row.as_mut()?);
        let Role::Period { counter, .. } = role else {
            return None;
        };
        if latest.revision() <= row.revision {
            return None;
        }
        *row = KnownRow::new(TagRow {
            revision: latest.revision(),
            options: latest.options().clone(),
            ..row.to_row()
        });
        *counter = latest.clone();
        self.enforce_row(site)
    }

    fn enforce_row(&mut self, site: Site) -> Unissued {
        let all = self.empty_if_strict();
        all.or(self.trim(site))
    }

    fn empty_if_strict(&mut self) -> Unissued {
        if self.row.as_ref()?.options.strict {
            self.surrender()
        } else {
            None
        }
    }

    /// Keeps only the IDs above the floor and up to the maximum.
    fn trim(&mut self, site: Site) -> Unissued {
        let row = self.row.as_ref()?;
        self.buffer
            .keep_within(site.ordinal(row.floor) + 1..site.ordinal(row.options.last_id()) + 1)
    }

    fn issued_or_held(&self, site: Site) -> u64 {
        let highest = self.buffer.highest_segment().end.saturating_sub(1);
        site.id(highest.max(self.buffer.last_taken()))
    }

    /// Empties the buffer.
    pub fn surrender(&mut self) -> Unissued {
        // Other nodes hold what lies between the segments, so only the highest can go back.
        let highest = self.buffer.pop();
        self.buffer.clear();
        highest
    }

    /// Empties the buffer, and keeps out a lease that is on its way.
    pub fn hand_over(&mut self) -> Unissued {
        self.rare().lease = match self.lease() {
            Lease::Pending | Lease::Outdated => Lease::Outdated,
            Lease::None | Lease::Rejected | Lease::HandedOver => Lease::HandedOver,
        };
        self.surrender()
    }

    /// What to write back if the store has forgotten this tag.
    pub fn row_to_restore(&self, site: Site) -> Option<TagRow> {
        let mut row = self.row()?.to_row();
        row.max_id = if row.options.gapless {
            // Only its keys take it higher, or it could have numbers that belong to none.
            row.floor
        } else {
            row.max_id.max(self.issued_or_held(site))
        };
        match self.role() {
            Role::Counter | Role::Formatted(_) => Some(row),
            Role::Period { stored: false, .. } => None,
            Role::Period { stored: true, .. } => Some(TagRow {
                revision: Revision(0),
                options: row.options.of_period(),
                ..row
            }),
        }
    }
}

#[inline]
fn run_of(ordinals: Range<u64>, site: Site) -> Run {
    Run {
        first: site.id(ordinals.start),
        count: ordinals.end - ordinals.start,
        stride: site.stride(),
    }
}
