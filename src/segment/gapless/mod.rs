//! Gapless tags, in which every number belongs to a key.
//!
//! 1. A counter moves only in a commit that also stores a key for each number that it passes.
//!    Before its first key it may be raised, which takes over a series.
//! 2. A key is looked up under the lock of its tag, so it gets one number in all periods.
//! 3. A key is answered only after a commit, even if it was stored before. So a node notices when
//!    the store loses what an answer rests on.
//! 4. A node holds the keys that it has lately numbered, and writes them back in a repair. Only
//!    they raise a counter there.

mod batch;
mod held;

use tokio::sync::oneshot;
use tokio::time::timeout_at;

pub(super) use self::batch::{Edited, KeyBatch};
pub(super) use self::held::HeldKeys;
use super::{SegmentError, Segments};
use crate::clock::Monotonic;
use crate::model::{DocumentTime, Key, KeyRow, Tag};
use crate::store::DEADLINE;

/// The most keys in one commit.
const MOST_KEYS: usize = 4096;

/// A key's number, as a request is told of it.
pub struct Numbered {
    pub row: KeyRow,
    pub is_formatted: bool,
    /// Whether it was this request that used the number.
    pub is_new: bool,
}

/// A key in the queue, to be redeemed with [`Segments::number_of`].
pub struct PendingKey {
    deadline: Monotonic,
    answer: oneshot::Receiver<Result<Numbered, SegmentError>>,
}

/// A key that waits for its number.
pub struct KeyRequest {
    tag: Tag,
    key: Key,
    at: Option<DocumentTime>,
    answer: oneshot::Sender<Result<Numbered, SegmentError>>,
}

impl Segments {
    /// Queues a key. If it is new, `at` or else the clock picks its period. Never blocks.
    pub fn queue_key(
        &self,
        tag: Tag,
        key: Key,
        at: Option<DocumentTime>,
    ) -> Result<PendingKey, SegmentError> {
        self.health.check()?;
        let (sender, answer) = oneshot::channel();
        let mut inbox = self.inbox.lock();
        inbox.keys.check_room()?;
        inbox.keys.push(KeyRequest {
            tag,
            key,
            at,
            answer: sender,
        });
        drop(inbox);
        self.inbox_filled.notify_one();
        let deadline = Monotonic::now() + DEADLINE;
        Ok(PendingKey { deadline, answer })
    }

    /// After a failure that will pass, the key may have its number, and a repeat finds that.
    pub async fn number_of(&self, pending: PendingKey) -> Result<Numbered, SegmentError> {
        match timeout_at(pending.deadline, pending.answer).await {
            Ok(Ok(answer)) => answer,
            _ => Err(self.timed_out(pending.deadline)),
        }
    }
}

impl KeyRequest {
    fn fail(self, error: SegmentError) {
        let _ = self.answer.send(Err(error));
    }
}
