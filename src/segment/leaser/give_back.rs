//! Gives back what a stopping node has not issued, for as long as the stop can wait.

use std::time::Duration;

use tracing::warn;

use super::Leaser;
use crate::clock::Monotonic;
use crate::failover::CommitError;
use crate::segment::batch::Batch;

/// No commit begins later than this.
const TIME_LIMIT: Duration = Duration::from_secs(10);

impl Leaser {
    /// Gives back what was not issued, if the store is trusted.
    pub async fn give_back(&mut self) -> Result<(), CommitError> {
        let outcome = self.give_back_until(Monotonic::now() + TIME_LIMIT).await;
        let tags_left = self.segments.inbox.lock().give_backs.len();
        if let Err(error) = &outcome {
            warn!(
                cause = ?error.to_string(),
                "could not give back the unissued IDs, so they are skipped"
            );
        } else if tags_left > 0 {
            warn!(
                tags = tags_left,
                "there was no time to give back every tag's unissued IDs, so the rest are skipped"
            );
        }
        outcome
    }

    async fn give_back_until(&mut self, deadline: Monotonic) -> Result<(), CommitError> {
        self.poll_and_trust().await?;
        self.resolve().await?;
        self.evict_all();
        while Monotonic::now() < deadline {
            // Other nodes' changes still wait for this node.
            if Monotonic::now() >= self.next_poll {
                self.poll_and_trust().await?;
            }
            let batch = Batch::of_give_backs(&self.segments);
            if batch.is_empty() {
                break;
            }
            self.commit(batch).await?;
        }
        Ok(())
    }

    async fn poll_and_trust(&mut self) -> Result<(), CommitError> {
        self.poll().await?;
        self.check_trust().map_err(|_| CommitError::StoreChanged)
    }
}
