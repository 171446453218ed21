//! Waits until the other nodes follow a change. All that wait on one node share one wait.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::timeout_at;

use super::report::{self, Unconfirmed};
use super::{ChangeError, Node};
use crate::access::Actor;
use crate::clock::Monotonic;
use crate::failover::{Progress, Standing, StoreStatus};
use crate::model::{Revision, Tag};
use crate::segment::{Change, Outcome, PendingChange};
use crate::store::{DEADLINE, Scope, ServerId, StoreError};

/// What the other nodes are to follow, and what they are known to.
#[derive(Default)]
pub(super) struct Confirmations {
    /// The latest change that a request waits for.
    wanted: Mutex<Progress>,
    /// What every live node is known to follow.
    confirmed: Mutex<Progress>,
    /// Locked by the one request that reads the reports for all.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
}

struct Failure {
    change: Progress,
    at: Monotonic,
    cause: Unconfirmed,
}

/// A change in the queue, to be redeemed with [`Node::finish_change`].
pub struct BegunChange {
    pending: PendingChange,
    server: ServerId,
    began: Monotonic,
}

impl Node {
    /// Queues a change. Never blocks.
    pub fn begin_change(
        &self,
        actor: &Arc<Actor>,
        tag: Tag,
        change: Change,
    ) -> Result<BegunChange, ChangeError> {
        Ok(BegunChange {
            server: self.progress().server,
            began: Monotonic::now(),
            pending: self.segments.change(actor, tag, change)?,
        })
    }

    /// Waits until a change is stored, and every live node follows it. Returns whether its
    /// condition held.
    pub async fn finish_change(&self, begun: BegunChange) -> Result<bool, ChangeError> {
        let outcome = self.segments.outcome_of_change(begun.pending).await?;
        if let Outcome::Revised(revision) | Outcome::Refused(revision, _) = outcome
            && !self.is_confirmed(&begun.server, revision)
        {
            let change = Progress {
                server: begun.server,
                revision,
                provisional: false,
            };
            Box::pin(self.confirm(&change, begun.began)).await?;
        }
        if let Outcome::Refused(_, refusal) = outcome {
            return Err(refusal.into());
        }
        Ok(outcome != Outcome::Skipped)
    }

    pub(super) fn is_confirmed(&self, server: &ServerId, revision: Revision) -> bool {
        let confirmed = self.confirmations.confirmed.lock();
        confirmed.server == *server && confirmed.revision >= revision
    }

    /// Waits until every other live node follows `change`, which was asked for at `began`.
    pub(super) async fn confirm(
        &self,
        change: &Progress,
        began: Monotonic,
    ) -> Result<(), Unconfirmed> {
        let (shared, deadline) = (&self.confirmations, Monotonic::now() + DEADLINE);
        shared.want(change);
        let mut last_failure = shared.last_failure.lock().await;
        if self.is_confirmed(&change.server, change.revision) {
            return Ok(());
        }
        let meanwhile = last_failure.as_ref().filter(|failure| failure.at > began);
        let latest = shared.want(change);
        let outcome = match meanwhile {
            Some(failure) if covers(&failure.change, change) => return Err(failure.cause.clone()),
            // That wait has used up part of this request's time.
            Some(failure) => match timeout_at(deadline, self.wait_for_peers(&latest)).await {
                Ok(outcome) => outcome,
                Err(_) => return Err(failure.cause.clone()),
            },
            None => self.wait_for_peers(&latest).await,
        };
        match &outcome {
            Ok(()) => *shared.confirmed.lock() = latest,
            Err(cause) => {
                *last_failure = Some(Failure {
                    change: latest,
                    at: Monotonic::now(),
                    cause: cause.clone(),
                });
            }
        }
        outcome
    }

    async fn wait_for_peers(&self, change: &Progress) -> Result<(), Unconfirmed> {
        let coordinator_health = self.snowflakes.health().check();
        coordinator_health.map_err(Unconfirmed::ReportsUnreadable)?;
        let before = self.failover.status.borrow().clone();
        report::confirm(&self.coordinator, change, Some(self.token)).await?;
        let unchanged = self.check_not_restored(&before).await;
        unchanged.map_err(Unconfirmed::ReportsUnreadable)
    }

    /// A restored store lacks the latest reports, and so can make a lagging node seem gone.
    async fn check_not_restored(&self, before: &StoreStatus) -> Result<(), StoreError> {
        let mut is_same = before.standing == Standing::Trusted
            && before.generation == self.failover.status.borrow().generation;
        if is_same && !before.peers.is_empty() {
            let tx = self.store.transact(Scope::default(), &mut |_| {}).await?;
            is_same = !tx.origin.differs_from(&before.origin);
        }
        if !is_same {
            return Err(StoreError::Unavailable(
                "the store may have gone back".into(),
            ));
        }
        Ok(())
    }
}

impl Confirmations {
    /// Notes that a request waits for `change`. Returns the latest change that any waits for.
    fn want(&self, change: &Progress) -> Progress {
        let mut wanted = self.wanted.lock();
        if !covers(&wanted, change) {
            *wanted = change.clone();
        }
        wanted.clone()
    }
}

/// Whether a node that follows `later` follows `change` too.
fn covers(later: &Progress, change: &Progress) -> bool {
    later.server == change.server && later.revision >= change.revision
}
