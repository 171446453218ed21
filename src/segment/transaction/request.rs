//! One queued transaction, and how far its runs have come.

use std::sync::Arc;

use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::rows::{Interruption, Rows};
use super::{Committed, MAX_TRANSACTION_TAGS, Mode, Plan};
use crate::failover::Progress;
use crate::model::{Invalid, Revision, Tag};
use crate::segment::SegmentError;

/// A transaction that has not been answered. Its runs may be spread over several commits.
pub struct Request {
    plan: Plan,
    body: Box<dyn Body>,
    committed: Tally,
    store: Option<Arc<Progress>>,
    /// What the latest edit has made of `committed`. It counts only if that edit commits.
    edited: Tally,
    /// Why the latest edit could not finish the runs.
    shortfall: Option<SegmentError>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    runs: usize,
    issued: u64,
    revision: Revision,
}

/// Whether a run had the rows that it needed.
#[derive(PartialEq, Eq)]
pub enum Ran {
    InScope,
    /// It has no result, and the next commit will lock more rows for it.
    OutOfScope,
}

impl Request {
    pub fn new<T: Send + 'static, E: Send + 'static>(
        plan: Plan,
        code: impl FnMut(&mut Rows) -> Result<T, E> + Send + 'static,
        answer: oneshot::Sender<Committed<Result<T, E>>>,
    ) -> Self {
        let body = TypedBody {
            code,
            results: SmallVec::new(),
            answer,
        };
        Self {
            plan,
            body: Box::new(body),
            committed: Tally::default(),
            store: None,
            edited: Tally::default(),
            shortfall: None,
        }
    }

    pub fn tags(&self) -> &[Tag] {
        &self.plan.tags
    }

    pub fn mode(&self) -> Mode {
        self.plan.mode
    }

    /// See [`Committed::revision`].
    pub fn revision(&self) -> Revision {
        self.edited.revision
    }

    pub fn is_abandoned(&self) -> bool {
        self.body.is_abandoned()
    }

    /// Whether the latest edit has left no run to do.
    pub fn is_finished(&self) -> bool {
        self.edited.runs == self.plan.times || self.shortfall.is_some()
    }

    /// Whether the latest edit has any run of this request.
    pub fn is_in_edit(&self) -> bool {
        self.edited.runs > self.committed.runs
    }

    pub fn forget_edit(&mut self) {
        self.body.keep_results(self.committed.runs);
        self.edited = self.committed;
        self.shortfall = None;
    }

    pub fn run_once(&mut self, rows: &mut Rows) -> Ran {
        let mode = self.body.run(rows, self.plan.mode);
        match rows.end_run(mode) {
            Ok(effects) => {
                self.edited.runs += 1;
                self.edited.issued = self.edited.issued.saturating_add(effects.issued);
                self.edited.revision = self.edited.revision.max(effects.revision);
                return Ran::InScope;
            }
            Err(Interruption::Failed(error)) => self.shortfall = Some(error),
            Err(Interruption::NotLocked(tags)) => self.widen(tags),
        }
        self.body.keep_results(self.edited.runs);
        if self.is_finished() {
            Ran::InScope
        } else {
            Ran::OutOfScope
        }
    }

    /// Runs only to learn which rows the next commit must lock.
    pub fn rehearse(&mut self, rows: &mut Rows) {
        self.body.run(rows, Mode::Read);
        self.body.keep_results(self.edited.runs);
        if let Err(Interruption::NotLocked(tags)) = rows.end_run(Mode::Read) {
            self.widen(tags);
        }
    }

    fn widen(&mut self, tags: Vec<Tag>) {
        if self.plan.tags.len() + tags.len() <= MAX_TRANSACTION_TAGS {
            self.plan.tags.extend(tags);
        } else {
            let limit = format!("a transaction uses at most {MAX_TRANSACTION_TAGS} tags; split it");
            self.shortfall = Some(Invalid(limit).into());
        }
    }

    /// Notes that the latest edit has committed. Returns the request if it has runs left.
    pub fn commit(mut self, store: &Arc<Progress>) -> Option<Self> {
        self.committed = self.edited;
        self.store = Some(store.clone());
        if !self.is_finished() {
            return Some(self);
        }
        self.answer();
        None
    }

    /// Answers with the runs that have committed, and with `error` for the rest.
    pub fn fail(mut self, error: SegmentError) {
        self.forget_edit();
        self.shortfall = Some(error);
        self.answer();
    }

    fn answer(self) {
        self.body.answer(self.committed, self.store, self.shortfall);
    }
}

/// The part of a request that depends on the type of its results.
trait Body: Send {
    /// Adds a result. Returns `mode`, or [`Mode::Read`] if the run has failed.
    fn run(&mut self, rows: &mut Rows, mode: Mode) -> Mode;

    fn keep_results(&mut self, count: usize);

    fn is_abandoned(&self) -> bool;

    fn answer(
        self: Box<Self>,
        tally: Tally,
        store: Option<Arc<Progress>>,
        shortfall: Option<SegmentError>,
    );
}

struct TypedBody<F, R> {
    code: F,
    results: SmallVec<[R; 1]>,
    answer: oneshot::Sender<Committed<R>>,
}

impl<F, T: Send, E: Send> Body for TypedBody<F, Result<T, E>>
where
    F: FnMut(&mut Rows) -> Result<T, E> + Send,
{
    fn run(&mut self, rows: &mut Rows, mode: Mode) -> Mode {
        let result = (self.code)(rows);
        let mode = if result.is_ok() { mode } else { Mode::Read };
        self.results.push(result);
        mode
    }

    fn keep_results(&mut self, count: usize) {
        self.results.truncate(count);
    }

    fn is_abandoned(&self) -> bool {
        self.answer.is_closed()
    }

    fn answer(
        self: Box<Self>,
        tally: Tally,
        store: Option<Arc<Progress>>,
        shortfall: Option<SegmentError>,
    ) {
        let _ = self.answer.send(Committed {
            results: self.results,
            shortfall,
            issued: tally.issued,
            revision: tally.revision,
            store,
        });
    }
}
