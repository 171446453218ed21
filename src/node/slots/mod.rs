//! The map of slots, by which cluster clients send each tag to one node.
//!
//! Slots only route: no ID is unique because of them. What they give is order. Nodes agree on the
//! map through their reports, by these rules.
//!
//! 1. Each block of slots has an owner, which follows from the living nodes' addresses alone.
//! 2. The owner *claims* the block in its report. From then on, requests for it wait there.
//! 3. The node that serves the block goes on until it sees that claim. Then it makes new
//!    requests wait, answers those that it has begun, gives back its IDs, and reports the release.
//!    Once a listing shows that, it redirects its clients.
//! 4. The owner serves once one listing shows its claim and no other living node's hold. So two
//!    nodes serve a block at once only if one was wrongly taken for dead, or has no coordinator.
//! 5. It serves only IDs that it leased after that listing, which are above all issued before.

mod crc;
mod endpoint;
mod keeper;
mod map;
mod member;
mod roster;
mod slot;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use endpoint::Endpoint;
pub(super) use keeper::keep;
pub use map::{Route, Shard, SlotMap};
pub use member::Member;
use member::Members;
use roster::Roster;
pub use slot::{Block, Blocks, Slot};
use tokio::sync::watch;
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::report::Peer;
use crate::clock::Monotonic;
use crate::store::DEADLINE;

/// A node with a cluster port writes its report when it is this old, which is at every beat.
pub(super) const REPORT_INTERVAL: Duration = Duration::from_millis(800);

/// How long a stopping node waits for the others to take its slots.
const LONGEST_DEPARTURE: Duration = Duration::from_secs(4);

/// How long it then goes on redirecting, so that clients and peers learn the new map.
const REDIRECT_TIME: Duration = Duration::from_secs(2);

/// One node's part in the cluster.
pub struct Slots {
    /// The blocks that the map routes here, for requests to read without a lock.
    served: [AtomicBool; Block::COUNT],
    current: watch::Sender<CurrentMap>,
    /// What the next report will say.
    own: watch::Sender<Member>,
    listing: watch::Sender<Listing>,
    leaving: CancellationToken,
}

/// The map in use, and since when.
#[derive(Clone)]
pub struct CurrentMap {
    pub map: Arc<SlotMap>,
    since: Monotonic,
}

/// What the heartbeat has found in the coordinator.
struct Listing {
    roster: Roster,
    last_beat: Beat,
}

/// How a heartbeat went.
#[derive(Clone, Copy)]
enum Beat {
    Listed { own_version: Option<u64> },
    Failed { since: Monotonic },
}

impl Slots {
    pub(super) fn new(address: Endpoint) -> Self {
        let (own, now) = (Member::new(address.clone()), Monotonic::now());
        let map = SlotMap::of(&Members::new(&own, &[]), Blocks::default()).into();
        Self {
            served: std::array::from_fn(|_| AtomicBool::new(false)),
            current: watch::Sender::new(CurrentMap { map, since: now }),
            own: watch::Sender::new(own),
            listing: watch::Sender::new(Listing {
                roster: Roster::new(address, now),
                last_beat: Beat::Listed { own_version: None },
            }),
            leaving: CancellationToken::new(),
        }
    }

    /// The usual case of [`SlotMap::route`].
    #[inline]
    pub fn serves(&self, slot: Slot) -> bool {
        self.served[slot.block().index()].load(Ordering::Acquire)
    }

    pub fn current(&self) -> CurrentMap {
        self.current.borrow().clone()
    }

    /// Waits until the map is another than `old`, or that one is overdue.
    pub async fn changed_from(&self, old: CurrentMap) {
        let mut current = self.current.subscribe();
        let changed = current.wait_for(|new| !Arc::ptr_eq(&new.map, &old.map));
        drop(timeout_at(old.since + DEADLINE, changed).await);
    }

    /// Passes this node's slots to the others, and returns when its cluster port may close.
    pub async fn leave(&self) {
        self.leaving.cancel();
        let mut own = self.own.subscribe();
        let has_successor = || {
            let peers = self.listing.borrow().roster.living();
            peers.iter().any(|peer| !peer.leaving)
        };
        let departure = async {
            while has_successor() {
                if own.borrow_and_update().holds_nothing() {
                    return true;
                }
                let _ = timeout(REPORT_INTERVAL, own.changed()).await;
            }
            false
        };
        match timeout(LONGEST_DEPARTURE, departure).await {
            Ok(true) => sleep(REDIRECT_TIME).await,
            Ok(false) => {}
            Err(_) => warn!("stopping before the other nodes have taken this node's slots"),
        }
    }

    /// `None` until the node is ready to take slots.
    pub(super) fn member(&self) -> Option<Member> {
        let own = self.own.borrow();
        (own.version > 0).then(|| own.clone())
    }

    /// Takes in this node's own entry and its peers, as one listing had them.
    pub(super) fn note_listing(&self, own: Option<Member>, peers: &[Peer]) {
        self.listing.send_modify(|listing| {
            listing.roster.update(peers, Monotonic::now());
            let own_version = own.map(|own| own.version);
            listing.last_beat = Beat::Listed { own_version };
        });
    }

    /// Records the failure of a beat that began at `started`.
    pub(super) fn note_failure(&self, started: Monotonic) {
        self.listing.send_modify(|listing| {
            listing.roster.allow_for_outage();
            if let Beat::Listed { .. } = listing.last_beat {
                listing.last_beat = Beat::Failed { since: started };
            }
        });
    }

    fn publish(&self, map: SlotMap) {
        if *self.current.borrow().map == map {
            return;
        }
        for (block, served) in Block::all().zip(&self.served) {
            served.store(map.route(block) == Route::Serve, Ordering::Release);
        }
        self.current.send_replace(CurrentMap {
            map: map.into(),
            since: Monotonic::now(),
        });
    }
}

impl CurrentMap {
    /// Whether slots have been moving for longer than a request may wait.
    pub fn is_overdue(&self) -> bool {
        self.since.elapsed() >= DEADLINE
    }
}
