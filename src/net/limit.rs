//! The limit on open connections, which all the ports that issue IDs share.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many connections are open, and how many may be. Clones share one count.
#[derive(Clone)]
pub struct ConnectionLimit {
    slots: Arc<Semaphore>,
    max: usize,
}

/// One connection's place under the limit, until it is dropped.
pub type ConnectionSlot = OwnedSemaphorePermit;

impl ConnectionLimit {
    pub fn new(max: usize) -> Self {
        Self {
            slots: Arc::new(Semaphore::new(max)),
            max,
        }
    }

    /// `None` if every place is taken.
    pub fn admit(&self) -> Option<ConnectionSlot> {
        self.slots.clone().try_acquire_owned().ok()
    }

    pub fn open(&self) -> usize {
        self.max - self.slots.available_permits()
    }

    pub fn max(&self) -> usize {
        self.max
    }
}
