//! One tag as one node holds it: its buffer, its queue of waiting requests, and its row as last read.
//!
//! IDs enter by [`TagState::land`], after their commit, and leave by [`TagState::issue_run`], once.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::buffer::Buffer;
use super::edit::{self, LeaseRequest};
use super::step::{self, Uptime, Usage};
use super::{Counters, DrawRequest, Fill, Redeemed, Render, SegmentError};
use crate::clock::UnixMs;
use crate::model::{Format, Options, Period, Revision, Run, Runs, Site, Tag, TagKind, TagRow};

/// `None` says that the tag turned out to be formatted: ask again, and the request finds its period.
pub type Answer = Result<Option<Redeemed>, SegmentError>;

struct Waiter {
    want: DrawRequest,
    answer: oneshot::Sender<Answer>,
}

pub struct TagState {
    tag: Tag,
    /// `None` until the tag is known to exist. A period has its formatted tag's options and stamp.
    row: Option<TagRow>,
    /// How many IDs the store had left when the row was read.
    room: u64,
    buffer: Buffer,
    usage: Usage,
    /// The last ID issued, or 0.
    last: u64,
    waiters: VecDeque<Waiter>,
    lease: Lease,
    /// Whether the store has had the row. A period has its options before that.
    stored: bool,
    /// For a formatted tag, its latest period; for a period, itself.
    period: Option<Box<Dated>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lease {
    None,
    /// Queued or in flight. There is never a second.
    Pending,
    /// The store refused the last one, so only a waiting request is worth another.
    Rejected,
}

/// A period, with the second in which it was last found to be the current one.
#[derive(Clone)]
pub struct Dated {
    second: i64,
    parent: Tag,
    pub counter: Tag,
    period: Arc<Period>,
}

impl TagState {
    pub fn new(tag: Tag, now: Uptime) -> Self {
        let (buffer, usage, waiters) = (Buffer::default(), Usage::new(now), VecDeque::new());
        Self {
            tag,
            row: None,
            room: 0,
            buffer,
            usage,
            last: 0,
            waiters,
            lease: Lease::None,
            stored: false,
            period: None,
        }
    }

    pub fn tag(&self) -> &Tag {
        &self.tag
    }

    pub fn row(&self) -> Option<&TagRow> {
        self.row.as_ref()
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    pub fn room(&self) -> u64 {
        self.room
    }

    pub fn buffered(&self) -> u64 {
        self.buffer.len()
    }

    pub fn last(&self) -> Option<u64> {
        (self.last > 0).then_some(self.last)
    }

    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.lease != Lease::Pending && !self.has_waiters()
    }

    /// The IDs for `want`, if the buffer has them.
    pub fn issue(&mut self, want: DrawRequest, site: Site, now: Uptime) -> Option<Counters> {
        let enough = match want.fill {
            Fill::Consecutive => self.buffer.skip_to_run_of(want.count),
            _ => self.buffer.len() >= want.min_count(),
        };
        if !enough {
            return None;
        }
        let (mut runs, mut left) = (Runs::new(), want.count);
        while left > 0
            && let Some(run) = self.issue_run(left, site, now)
        {
            left -= run.count;
            runs.push(run);
        }
        Some(Counters {
            runs,
            look: self.look(),
        })
    }

    /// Up to `wanted` IDs from the front of the buffer.
    #[inline]
    pub fn issue_run(&mut self, wanted: u64, site: Site, now: Uptime) -> Option<Run> {
        let ordinals = self.buffer.take(wanted)?;
        let run = Run {
            first: site.id(ordinals.start),
            count: ordinals.end - ordinals.start,
            stride: site.stride(),
        };
        assert!(run.first > self.last, "a tag's IDs must increase");
        self.last = run.last();
        self.usage.record(now, run.count);
        Some(run)
    }

    pub fn look(&self) -> Render {
        match (self.row.as_ref().map(|row| &row.options.form), &self.period) {
            (Some(TagKind::Scrambled(scramble)), _) => Render::Scrambled(scramble.clone()),
            (_, Some(dated)) => Render::Formatted(dated.period.clone()),
            _ => Render::Plain,
        }
    }

    pub fn wait(&mut self, want: DrawRequest) -> oneshot::Receiver<Answer> {
        let (answer, receiver) = oneshot::channel();
        self.waiters.push_back(Waiter { want, answer });
        receiver
    }

    /// Returns true if a lease is now pending that was not before; the caller queues it.
    #[inline]
    pub fn claim_lease(&mut self, now: Uptime) -> bool {
        let runs_low = |row: &TagRow| {
            !row.options.strict
                && step::is_due(
                    self.buffer.len(),
                    self.usage.recent(now),
                    row.options.step,
                    self.room,
                )
        };
        let wanted = match self.lease {
            Lease::Pending => false,
            Lease::Rejected => self.has_waiters(),
            Lease::None => {
                self.has_waiters() || (self.last > 0 && self.row.as_ref().is_some_and(runs_low))
            }
        };
        if wanted {
            self.lease = Lease::Pending;
        }
        wanted
    }

    /// Notes what the pending lease is for, as its transaction is about to begin.
    pub fn lease_request(&mut self, site: Site, now: Uptime) -> LeaseRequest {
        self.waiters.retain(|waiter| !waiter.answer.is_closed());
        LeaseRequest {
            waiting: self.waiters.iter().map(|waiter| waiter.want).collect(),
            buffered: self.buffer.len(),
            recent: self.usage.recent(now),
            issued_or_held: self.issued_or_held(site),
            inherited: self
                .row
                .as_ref()
                .filter(|_| self.tag.is_period())
                .map(|row| row.options.clone()),
            parent: self
                .period
                .as_ref()
                .filter(|_| self.tag.is_period())
                .map(|dated| dated.parent.clone()),
        }
    }

    /// Takes in a committed lease, and answers the requests that it lets through, in order.
    pub fn land(
        &mut self,
        row: &TagRow,
        leased: Range<u64>,
        lease_request: &LeaseRequest,
        site: Site,
        now: Uptime,
    ) {
        self.lease = Lease::None;
        self.read(row, site);
        self.buffer.add(leased);
        self.trim(site);
        let options = self.row.as_ref().expect("just read").options.clone();
        // A later request may follow an ID from another node that is above this lease.
        let eligible = if options.strict {
            lease_request.waiting.len()
        } else {
            self.waiters.len()
        };
        for _ in 0..eligible {
            let Some(answer) = self.answer(self.waiters[0].want, &options, site, now) else {
                break;
            };
            // If the client has gone, its IDs are skipped.
            let _ = self
                .waiters
                .pop_front()
                .expect("counted")
                .answer
                .send(answer);
        }
        if self.waiters.is_empty() {
            self.waiters = VecDeque::new();
        }
        self.follow_row(site);
    }

    /// `None` if the request must wait for another lease.
    fn answer(
        &mut self,
        want: DrawRequest,
        options: &Options,
        site: Site,
        now: Uptime,
    ) -> Option<Answer> {
        if let Err(unsuited) = want.check_kind(&options.form, site) {
            return Some(Err(unsuited.into()));
        }
        if self.format().is_some() {
            return Some(Ok(None));
        }
        let hopeless = self.room == 0 || want.min_count() > self.buffer.len() + self.room;
        let grant = if hopeless || self.buffer.len() >= want.count {
            self.issue(want, site, now)
        } else {
            None
        };
        let Some(grant) = grant else {
            return hopeless.then(|| Err(SegmentError::exhausted(options)));
        };
        let shortfall = (grant.count() < want.count).then(|| SegmentError::exhausted(options));
        Some(Ok(Some(Redeemed { grant, shortfall })))
    }

    /// Ends the pending lease with an error for every request that was waiting when it began.
    pub fn reject(&mut self, lease_request: &LeaseRequest, error: &SegmentError) {
        self.lease = Lease::Rejected;
        for waiter in self.waiters.drain(..lease_request.waiting.len()) {
            let _ = waiter.answer.send(Err(error.clone()));
        }
    }

    /// Takes in the row as committed, and drops the buffered IDs that it rules out.
    pub fn read(&mut self, stored: &TagRow, site: Site) {
        self.stored = true;
        let row = self.row.get_or_insert_with(|| stored.clone());
        row.max_id = stored.max_id;
        row.raise(row.floor.max(stored.floor));
        if !self.tag.is_period() && stored.revision >= row.revision {
            (row.revision, row.options) = (stored.revision, stored.options.clone());
        }
        self.follow_row(site);
    }

    fn follow_row(&mut self, site: Site) {
        self.trim(site);
        if self.row.as_ref().is_some_and(|row| row.options.strict) {
            self.buffer = Buffer::default();
        }
    }

    fn trim(&mut self, site: Site) {
        let Some(row) = &self.row else { return };
        self.room = edit::room(row.max_id, &row.options, site);
        self.buffer
            .keep_within(site.ordinal(row.floor) + 1..site.ordinal(row.options.last_id()) + 1);
    }

    fn issued_or_held(&self, site: Site) -> u64 {
        self.last.max(site.id(self.buffer.highest()))
    }

    /// Stops issuing what is buffered, and returns the part that may go back to the store.
    pub fn surrender(&mut self) -> Option<Range<u64>> {
        self.buffer.surrender()
    }

    /// What to write back if the store has forgotten this tag.
    pub fn remembered(&self, site: Site) -> Option<TagRow> {
        let mut row = self.row.clone().filter(|_| self.stored)?;
        row.max_id = row.max_id.max(self.issued_or_held(site));
        Some(if self.tag.is_period() {
            TagRow {
                revision: Revision(0),
                options: Options::default(),
                ..row
            }
        } else {
            row
        })
    }

    /// Set for a formatted tag, which issues nothing itself: its periods do.
    pub fn format(&self) -> Option<&Arc<Format>> {
        match &self.row.as_ref()?.options.form {
            TagKind::Formatted(format) if !self.tag.is_period() => Some(format),
            _ => None,
        }
    }

    /// The current period of a formatted tag, with the row that the period inherits from.
    pub fn period(&mut self, wall: UnixMs, now: Uptime) -> Option<(Dated, TagRow)> {
        let second = wall.0.div_euclid(1000);
        if self
            .period
            .as_ref()
            .is_none_or(|dated| dated.second != second)
        {
            let period = self.format()?.period(wall);
            self.period = Some(Box::new(Dated {
                second,
                parent: self.tag.clone(),
                counter: self.tag.period(&period),
                period: period.into(),
            }));
            self.usage.record(now, 0);
        }
        self.period.as_deref().cloned().zip(self.row.clone())
    }

    /// Makes this the counter of `dated`, under the formatted tag's latest options.
    pub fn inherit(&mut self, dated: Dated, parent: TagRow, site: Site) {
        if self.period.is_none()
            || self
                .row
                .as_ref()
                .is_none_or(|row| row.revision < parent.revision)
        {
            let row = self
                .row
                .get_or_insert_with(|| TagRow::new(parent.options.clone()));
            (row.revision, row.options) = (parent.revision, parent.options);
            self.period = Some(dated.into());
            self.follow_row(site);
        }
    }
}
