//! What outlasts a node's restarts: its address, its wall clock and its links.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use idgen::clock::{Clock, UnixMs};
use tokio::time::Instant;

use super::{Link, Weather};

/// True time at the start: 2027-01-02T11:59:45Z, so that an hourly period soon ends.
pub const START: UnixMs = UnixMs(1_798_891_185_000);

pub struct Machine {
    pub index: usize,
    pub store: Arc<Link>,
    /// A link of its own even where the store coordinates, as a pool has several connections.
    pub coordinator: Arc<Link>,
    began: Instant,
    error_ms: AtomicI64,
    stepped_back: AtomicBool,
}

impl Machine {
    pub fn new(
        index: usize,
        store: Arc<Link>,
        coordinator: Arc<Link>,
        began: Instant,
    ) -> Arc<Self> {
        Arc::new(Self {
            index,
            store,
            coordinator,
            began,
            error_ms: 0.into(),
            stepped_back: false.into(),
        })
    }

    pub fn wall(&self) -> UnixMs {
        UnixMs(START.0 + self.began.elapsed().as_millis() as i64 + self.error_ms.load(Relaxed))
    }

    pub fn clock(self: &Arc<Self>) -> Clock {
        let machine = self.clone();
        Clock::with_wall(move || machine.wall())
    }

    /// Steps the clock, so that it is this far ahead of true time.
    pub fn set_clock(&self, error_ms: i64) {
        self.stepped_back
            .fetch_or(self.error_ms.swap(error_ms, Relaxed) > error_ms, Relaxed);
    }

    pub fn has_stepped_back(&self) -> bool {
        self.stepped_back.load(Relaxed)
    }

    pub fn set_weather(&self, weather: Weather) {
        self.store.set(weather);
        self.coordinator.set(weather);
    }
}
