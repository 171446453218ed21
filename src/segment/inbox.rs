//! The leaser's work, in a queue for each kind.
//!
//! 1. Every commit takes from every queue, so no kind of work waits behind a flood of another.
//! 2. A queue that clients fill with any names they like is a [`Queue`], which refuses what it
//!    cannot serve in time. The others hold only tags that are in memory, and connections.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use super::gapless::KeyRequest;
use super::state::TagState;
use super::{Caller, ChangeRequest, SegmentError};
use crate::clock::Monotonic;
use crate::model::Tag;

/// The most requests that wait in one queue.
pub const MOST_QUEUED: usize = 16_384;

/// A request that has waited for longer has little of its deadline left for a commit.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// What waits for the leaser.
#[derive(Default)]
pub struct Inbox {
    /// Leases that requests wait for, of tags that were in memory.
    pub awaited: VecDeque<Tag>,
    pub refills: Refills,
    /// The first leases of tags that were not in memory.
    pub first_leases: Queue<Tag>,
    pub changes: Queue<ChangeRequest>,
    pub keys: Queue<KeyRequest>,
    /// Those that have transactions queued.
    pub callers: VecDeque<Caller>,
    pub give_backs: VecDeque<(Tag, Range<u64>)>,
}

/// Leases that nobody waits for yet. They are taken in key order, which is the store's quickest.
#[derive(Default)]
pub struct Refills {
    tags: BTreeSet<Tag>,
    /// The next commit goes on after this one, so that every tag has its turn.
    last_taken: Option<Tag>,
}

/// Requests in order of arrival, each with its time.
pub struct Queue<T>(VecDeque<(Monotonic, T)>);

/// What one commit takes from a [`Queue`].
pub struct Taken<T> {
    pub to_serve: Vec<T>,
    pub to_refuse: Vec<T>,
}

impl Inbox {
    pub fn add_lease(&mut self, state: &TagState) {
        let tag = state.tag().clone();
        if state.row().is_none() {
            self.first_leases.push(tag);
        } else if state.has_waiters() {
            self.awaited.push_back(tag);
        } else {
            self.refills.tags.insert(tag);
        }
    }

    /// Notes that a request now waits for the tag's refill, if one is queued.
    pub fn hasten(&mut self, tag: &Tag) {
        self.awaited.extend(self.refills.tags.take(tag));
    }

    /// Whether there is anything for a [`Batch`](super::batch::Batch).
    pub fn has_batch_work(&self) -> bool {
        !(self.awaited.is_empty()
            && self.refills.tags.is_empty()
            && self.first_leases.is_empty()
            && self.changes.is_empty()
            && self.give_backs.is_empty())
    }
}

impl Refills {
    pub fn take(&mut self, most: usize) -> Vec<Tag> {
        let taken: Vec<_> = match &self.last_taken {
            Some(last) => {
                let in_turn = self.tags.range(last..).chain(self.tags.range(..last));
                in_turn.take(most).cloned().collect()
            }
            None => self.tags.iter().take(most).cloned().collect(),
        };
        for tag in &taken {
            self.tags.remove(tag);
        }
        self.last_taken = taken.last().cloned();
        taken
    }
}

impl<T> Queue<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check_room(&self) -> Result<(), SegmentError> {
        if self.len() >= MOST_QUEUED {
            return Err(SegmentError::Overloaded);
        }
        Ok(())
    }

    pub fn push(&mut self, request: T) {
        self.0.push_back((Monotonic::now(), request));
    }

    /// Puts requests back ahead of those that came later.
    pub fn put_back(&mut self, requests: Vec<T>) {
        let now = Monotonic::now();
        for request in requests.into_iter().rev() {
            self.0.push_front((now, request));
        }
    }

    /// Takes up to `most` requests to serve. If more wait, the oldest may be refused: to serve
    /// them too late would only make the next ones late as well.
    pub fn take(&mut self, most: usize) -> Taken<T> {
        let surplus = self.0.iter().take(self.len().saturating_sub(most));
        let late = surplus.take_while(|(since, _)| since.elapsed() > LONGEST_WAIT);
        let late = late.count();
        let to_refuse = take_some(&mut self.0, late);
        let to_serve = take_some(&mut self.0, most);
        Taken {
            to_serve: to_serve.into_iter().map(|(_, request)| request).collect(),
            to_refuse: to_refuse.into_iter().map(|(_, request)| request).collect(),
        }
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

pub fn take_some<T>(queue: &mut VecDeque<T>, most: usize) -> Vec<T> {
    queue.drain(..queue.len().min(most)).collect()
}
