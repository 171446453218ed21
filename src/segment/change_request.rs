//! Queues a change for the leaser, and waits for its commit.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::timeout_at;

use super::period::{FormattedTag, PeriodCounter};
use super::{Change, Outcome, SegmentError, Segments};
use crate::access::Actor;
use crate::clock::{Clock, Monotonic};
use crate::model::Tag;
use crate::store::DEADLINE;

/// A change in the leaser's inbox.
pub(super) struct ChangeRequest {
    /// The name of the row.
    pub tag: Tag,
    /// Set if the row is a period's.
    pub period: Option<Arc<PeriodCounter>>,
    pub change: Change,
    pub actor: Arc<Actor>,
    answer: oneshot::Sender<Result<Outcome, SegmentError>>,
}

/// A change in the queue, to be redeemed with [`Segments::outcome_of_change`].
pub struct PendingChange {
    deadline: Monotonic,
    answer: oneshot::Receiver<Result<Outcome, SegmentError>>,
}

impl Segments {
    /// Queues a change. Never blocks. Changes to one tag are stored in the order of these calls.
    pub fn change(
        &self,
        actor: &Arc<Actor>,
        tag: Tag,
        change: Change,
    ) -> Result<PendingChange, SegmentError> {
        self.health.check()?;
        let (sender, answer) = oneshot::channel();
        let mut inbox = self.inbox.lock();
        inbox.changes.check_room()?;
        inbox.changes.push(ChangeRequest {
            tag,
            period: None,
            change,
            actor: actor.clone(),
            answer: sender,
        });
        drop(inbox);
        self.inbox_filled.notify_one();
        let deadline = Monotonic::now() + DEADLINE;
        Ok(PendingChange { deadline, answer })
    }

    /// When this returns, this node's buffer already follows the change.
    pub async fn outcome_of_change(&self, pending: PendingChange) -> Result<Outcome, SegmentError> {
        match timeout_at(pending.deadline, pending.answer).await {
            Ok(Ok(outcome)) => outcome,
            _ => Err(self.timed_out(pending.deadline)),
        }
    }
}

impl ChangeRequest {
    pub fn is_abandoned(&self) -> bool {
        self.answer.is_closed()
    }

    pub fn answer(self, outcome: Result<Outcome, SegmentError>) {
        let _ = self.answer.send(outcome);
    }

    /// The same request for the period that it concerns, or else `None` once it has been refused.
    pub fn redirect(self, formatted: &FormattedTag, clock: &Clock) -> Option<Self> {
        match formatted.counter_for(self.change.at(), clock) {
            Ok(counter) => Some(Self {
                tag: counter.name().clone(),
                period: Some(counter),
                ..self
            }),
            Err(error) => {
                self.answer(Err(error));
                None
            }
        }
    }
}
