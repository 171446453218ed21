//! The limit on open connections, which all the ports that issue IDs share.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::clock::Monotonic;

/// How many connections are open, and how many may be. Clones share one count.
#[derive(Clone)]
pub struct ConnectionLimit {
    slots: Arc<Semaphore>,
    max: usize,
    latest_refusal: Arc<Mutex<Option<Monotonic>>>,
}

/// One connection's place under the limit, until it is dropped.
pub type ConnectionSlot = OwnedSemaphorePermit;

impl ConnectionLimit {
    pub fn new(max: usize) -> Self {
        Self {
            slots: Arc::new(Semaphore::new(max)),
            max,
            latest_refusal: Arc::default(),
        }
    }

    /// `None` if every place is taken.
    pub fn admit(&self) -> Option<ConnectionSlot> {
        let slot = self.slots.clone().try_acquire_owned().ok();
        if slot.is_none() {
            *self.latest_refusal.lock() = Some(Monotonic::now());
        }
        slot
    }

    /// When a client last found every place taken.
    pub fn latest_refusal(&self) -> Option<Monotonic> {
        *self.latest_refusal.lock()
    }

    pub fn open(&self) -> usize {
        self.max - self.slots.available_permits()
    }

    pub fn max(&self) -> usize {
        self.max
    }
}
