//! Divides the store's time among the callers that wait for it.
//!
//! A request that needs a row of its own holds a [`Place`] until it is answered. A caller with a
//! pipeline begins more requests only while it holds less than its share of the places. So a flood
//! waits in its own connections, where it costs no memory and delays no other caller.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Issuer;

/// The places of all callers.
#[derive(Default)]
pub(super) struct Places {
    held: AtomicUsize,
    /// How many callers hold any.
    callers: AtomicUsize,
}

/// The places of one caller.
pub(super) struct Share {
    held: AtomicUsize,
    all: Arc<Places>,
}

/// The rows that one request waits for.
pub(super) struct Place {
    rows: usize,
    share: Arc<Share>,
}

impl Issuer {
    /// Whether this caller may begin another request while its earlier ones wait for the store.
    pub fn has_room(&self) -> bool {
        let Some(share) = self.share.get() else {
            return true;
        };
        let held = share.held.load(Relaxed);
        // One commit in flight, and the next.
        let places = 2 * self.node().segments.rows_per_commit();
        // Those who came first hold more than their share until they are answered.
        let is_overfull = share.all.held.load(Relaxed) >= places + places / 4;
        held == 0 || (held * share.all.callers.load(Relaxed) < places && !is_overfull)
    }

    pub(super) fn take_place(&self, rows: usize) -> Place {
        let share = self.share.get_or_init(|| {
            Arc::new(Share {
                held: AtomicUsize::new(0),
                all: self.shared.places.clone(),
            })
        });
        share.all.held.fetch_add(rows, Relaxed);
        if share.held.fetch_add(rows, Relaxed) == 0 && rows > 0 {
            share.all.callers.fetch_add(1, Relaxed);
        }
        Place {
            rows,
            share: share.clone(),
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Self { rows, ref share } = *self;
        share.all.held.fetch_sub(rows, Relaxed);
        if share.held.fetch_sub(rows, Relaxed) == rows && rows > 0 {
            share.all.callers.fetch_sub(1, Relaxed);
        }
    }
}
