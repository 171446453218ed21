//! The transactions that share one commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::request::{Ran, Request};
use super::timer::Timer;
use super::{Caller, MAX_TRANSACTION_TAGS, Mode, Rows};
use crate::failover::Progress;
use crate::model::Tag;
use crate::segment::record::Stored;
use crate::segment::{SegmentError, Segments};
use crate::store::{StoreError, TxState};

/// Some callers' next transactions, and the rows that they need.
pub struct TransactionBatch {
    segments: Arc<Segments>,
    turns: Vec<Turn>,
    tags: Vec<Tag>,
    rows: Rows,
    /// How many of the turns the latest edit reached in its time.
    turns_begun: usize,
    in_slow_runs: Duration,
}

/// One caller's part of a batch, in order.
struct Turn {
    caller: Caller,
    requests: Vec<Request>,
}

impl TransactionBatch {
    /// Takes up to `most` requests from the inbox, if it has any.
    pub fn gather(segments: &Arc<Segments>, most: usize) -> Option<Self> {
        let mut turns = Vec::new();
        let mut tags = BTreeSet::new();
        let mut count = 0;
        let has_room =
            |count, tags: &BTreeSet<_>| count < most && tags.len() < MAX_TRANSACTION_TAGS;
        while has_room(count, &tags) {
            let Some(caller) = segments.inbox.lock().callers.pop_front() else {
                break;
            };
            let mut requests = Vec::new();
            while has_room(count, &tags)
                && let Some(request) = caller.pop()
            {
                tags.extend(request.tags().iter().cloned());
                requests.push(request);
                count += 1;
            }
            turns.push(Turn { caller, requests });
        }
        if turns.is_empty() {
            return None;
        }
        Some(Self {
            segments: segments.clone(),
            turns,
            tags: tags.into_iter().collect(),
            rows: Rows::new(segments.clone()),
            turns_begun: 0,
            in_slow_runs: Duration::ZERO,
        })
    }

    pub fn tags(&self) -> Vec<Tag> {
        self.tags.clone()
    }

    pub fn requests(&self) -> usize {
        self.turns.iter().map(|turn| turn.requests.len()).sum()
    }

    pub fn writes(&self) -> bool {
        let mut requests = self.turns.iter().flat_map(|turn| &turn.requests);
        requests.any(|request| request.mode() == Mode::Write)
    }

    /// How long slow runs have kept the rows locked.
    pub fn in_slow_runs(&self) -> Duration {
        self.in_slow_runs
    }

    pub fn edit(&mut self, tx: &mut TxState) {
        for request in self.turns.iter_mut().flat_map(|turn| &mut turn.requests) {
            request.forget_edit();
        }
        self.rows.load(&self.tags, tx);
        self.turns_begun = 0;
        let mut timer = Timer::start();
        for turn in &mut self.turns {
            self.turns_begun += 1;
            turn.run(&mut self.rows, &mut timer);
            if timer.is_up() {
                break;
            }
        }
        self.in_slow_runs += timer.in_slow_runs();
        self.rows.save(tx);
    }

    /// Hands out the results of the latest edit, which has committed as `tx`.
    pub fn apply_commit(self, tx: &TxState) {
        self.rows.apply_commit();
        let requests = self.turns.iter().flat_map(|turn| &turn.requests);
        let store = Arc::new(Progress {
            server: tx.server.clone(),
            revision: requests.map(Request::revision).max().unwrap_or_default(),
            provisional: false,
        });
        self.end_turns(|request| request.commit(&store));
    }

    /// Fails the requests that need a row that another session has locked, and queues the rest.
    pub fn reject_locked(self, locked: &[Tag]) {
        self.fail_or_requeue(|request| {
            let tag = request.tags().iter().find(|tag| locked.contains(tag))?;
            Some(StoreError::Locked(vec![tag.clone()]).into())
        });
    }

    /// Fails every request.
    pub fn reject(self, error: &StoreError) {
        self.fail_or_requeue(|_| Some(error.clone().into()));
    }

    /// Queues every request again, after a commit that surely wrote nothing.
    pub fn requeue(self) {
        self.fail_or_requeue(|_| None);
    }

    /// Fails the requests that a commit of unknown outcome may have applied, and queues the rest.
    pub fn abandon(self, error: &StoreError) {
        self.rows.record.log(Stored::Perhaps);
        self.fail_or_requeue(|request| request.is_in_edit().then(|| error.clone().into()));
    }

    fn fail_or_requeue(mut self, error_for: impl Fn(&Request) -> Option<SegmentError>) {
        self.turns_begun = 0;
        self.end_turns(|mut request| match error_for(&request) {
            Some(error) => {
                request.fail(error);
                None
            }
            None => {
                request.forget_edit();
                Some(request)
            }
        });
    }

    /// `settle` returns a request that must run again. The callers that had no time go first.
    fn end_turns(self, settle: impl Fn(Request) -> Option<Request>) {
        let mut served = Vec::new();
        let mut unserved = Vec::new();
        for (index, turn) in self.turns.into_iter().enumerate() {
            let unfinished = turn.requests.into_iter().filter_map(&settle).collect();
            let caller = turn.caller.end_turn(unfinished);
            if index < self.turns_begun {
                served.extend(caller);
            } else {
                unserved.extend(caller);
            }
        }
        let callers = &mut self.segments.inbox.lock().callers;
        callers.extend(served);
        for caller in unserved.into_iter().rev() {
            callers.push_front(caller);
        }
    }
}

impl Turn {
    /// The first run always begins, so that every commit makes progress.
    fn run(&mut self, rows: &mut Rows, timer: &mut Timer) {
        let mut requests = self.requests.iter_mut();
        'in_order: for request in &mut requests {
            while !request.is_finished() {
                let ran = request.run_once(rows);
                timer.note_run();
                if ran == Ran::OutOfScope || timer.is_up() {
                    break 'in_order;
                }
            }
        }
        // These must wait for an earlier request, but can then share its commit.
        for request in requests {
            if timer.is_up() {
                return;
            }
            request.rehearse(rows);
            timer.note_run();
        }
    }
}
