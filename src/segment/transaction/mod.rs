//! Transactions: code that reads and writes several tags, as if it were alone in the deployment.
//!
//! 1. It runs in the leaser's commit, against locked rows. It never takes an ID from a buffer.
//! 2. A tag's value is its `max_id`, so every number above the value is nobody's.
//! 3. A value that it has read or written becomes the floor. Otherwise a node could give IDs back,
//!    and the value could fall and then return to a number that somebody has been given meanwhile.
//! 4. A run that fails changes nothing. A run may be repeated, and only the last one counts.
//! 5. Its result is handed out only after the commit, when the node holds its rows in memory.
//! 6. One caller's transactions take effect in the order in which they were sent.

mod batch;
mod queue;
mod request;
mod rows;
mod rules;
mod timer;

use std::sync::Arc;

pub(super) use batch::TransactionBatch;
pub use queue::Caller;
use request::Request;
pub use rows::Rows;
pub use rules::Rewrite;
use smallvec::SmallVec;
use tokio::sync::oneshot;
use tokio::time::timeout_at;

use super::{SegmentError, Segments};
use crate::clock::Monotonic;
use crate::failover::Progress;
use crate::model::{Revision, Tag};
use crate::store::DEADLINE;

/// The most tags that one transaction may use.
pub const MAX_TRANSACTION_TAGS: usize = super::batch::MAX_TAGS;

/// What is known of a transaction before it runs.
pub struct Plan {
    /// The tags that it is likely to use. If it uses others, it runs again with those locked too.
    pub tags: SmallVec<[Tag; 2]>,
    pub mode: Mode,
    /// How many times in a row it is to take effect, each time with a result of its own.
    pub times: usize,
}

/// Whether a transaction's changes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
}

/// A transaction in the queue, to be redeemed with [`Segments::outcome_of`].
pub struct PendingTransaction<T> {
    deadline: Monotonic,
    answer: oneshot::Receiver<Committed<T>>,
}

/// What became of a transaction's runs.
pub struct Committed<T> {
    /// One for each run that has committed.
    pub results: SmallVec<[T; 1]>,
    /// Why the other runs have no result. They may have taken effect, if the store failed.
    pub shortfall: Option<SegmentError>,
    /// How many IDs the runs took.
    pub issued: u64,
    /// Other nodes' buffers agree with the results only once those nodes follow this revision.
    pub revision: Revision,
    /// The server that took the latest commit, and the highest such revision in that commit.
    pub store: Option<Arc<Progress>>,
}

impl Segments {
    /// Queues a transaction. Never blocks. A run fails if `body` returns an error.
    pub fn transact<T: Send + 'static, E: Send + 'static>(
        &self,
        caller: &Caller,
        plan: Plan,
        body: impl FnMut(&mut Rows) -> Result<T, E> + Send + 'static,
    ) -> Result<PendingTransaction<Result<T, E>>, SegmentError> {
        self.health.check()?;
        let (sender, answer) = oneshot::channel();
        caller.push(Request::new(plan, body, sender), self);
        let deadline = Monotonic::now() + DEADLINE;
        Ok(PendingTransaction { deadline, answer })
    }

    pub async fn outcome_of<T>(
        &self,
        pending: PendingTransaction<T>,
    ) -> Result<Committed<T>, SegmentError> {
        if let Ok(Ok(committed)) = timeout_at(pending.deadline, pending.answer).await {
            return Ok(committed);
        }
        // Slow transactions can fill the time too, so this is not held against the store.
        Err(match self.health.last_error() {
            Some(cause) => cause.into(),
            None => SegmentError::TransactionTimedOut,
        })
    }
}
