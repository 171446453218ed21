//! The task that acts on each listing: it claims, releases and begins to serve blocks.

use std::time::Duration;

use tokio::time::sleep;
use tracing::info;

use super::member::{Hold, Members};
use super::{Beat, Blocks, Member, Route, Slot, SlotMap, Slots};
use crate::clock::Monotonic;
use crate::node::Node;

/// The pause before the next beat, while blocks are moving.
const PAUSE_WHILE_MOVING: Duration = Duration::from_millis(30);

/// A new node takes no block from a peer until every peer has had a beat in which to see it.
/// Lettuce closes its connection to a node that is missing from the map that it happens to read.
const INTRODUCTION: Duration = Duration::from_millis(1500);

/// After this long without the coordinator, a move cannot be expected to end. It is shorter than
/// a request's wait.
const LONGEST_OUTAGE_IN_A_MOVE: Duration = Duration::from_secs(2);

/// Keeps the node's map up to date, if it has a cluster port.
pub async fn keep(node: &Node) {
    if let Some(slots) = &node.slots {
        let keeper = Keeper {
            node,
            slots,
            started: Monotonic::now(),
            releasing: Blocks::default(),
        };
        keeper.run().await;
    }
}

struct Keeper<'a> {
    node: &'a Node,
    slots: &'a Slots,
    started: Monotonic,
    /// The blocks that the node has let go of, and that its peers may still see it hold.
    releasing: Blocks,
}

impl Keeper<'_> {
    async fn run(mut self) {
        let mut listings = self.slots.listing.subscribe();
        // The members as they were when nothing was left to do, which is nearly always.
        let mut settled = None;
        loop {
            let (peers, last_beat) = {
                let listing = listings.borrow_and_update();
                (listing.roster.living(), listing.last_beat)
            };
            let mut own = self.slots.own.borrow().clone();
            let is_leaving = self.slots.leaving.is_cancelled();
            own.leaving = is_leaving;
            let members = (own, peers);
            if settled.as_ref() != Some(&members) {
                let (own, peers) = members;
                let next = self.decide(&own, &peers, last_beat);
                self.apply(&next, &peers).await;
                if self.releasing.is_empty() && Members::new(&next, &peers).are_settled() {
                    settled = Some((next, peers));
                } else {
                    settled = None;
                    sleep(PAUSE_WHILE_MOVING).await;
                    self.node.beat_wanted.notify_one();
                }
            }
            tokio::select! {
                biased;
                _ = listings.changed() => {}
                () = self.slots.leaving.cancelled(), if !is_leaving => {}
            }
        }
    }

    fn decide(&mut self, own: &Member, peers: &[Member], last_beat: Beat) -> Member {
        let members = Members::new(own, peers);
        match last_beat {
            Beat::Listed { own_version } => {
                if own_version == Some(own.version) {
                    self.releasing = Blocks::default();
                }
                let mut next = members.decide(own_version);
                if self.started.elapsed() < INTRODUCTION {
                    next = without_contested_claims(&next, own, peers);
                }
                self.releasing = Blocks::filter(|block| {
                    let was_held = own.hold(block) != Hold::None || self.releasing.contains(block);
                    was_held && next.hold(block) == Hold::None
                });
                next
            }
            Beat::Failed { since } if since.elapsed() < LONGEST_OUTAGE_IN_A_MOVE => own.clone(),
            // Tags do not need the coordinator, so no request may wait until it is back.
            Beat::Failed { .. } => {
                self.releasing = Blocks::default();
                let map = SlotMap::of(&members, self.releasing);
                own.with_holds(|block| match map.route(block) {
                    Route::Serve | Route::Wait => Hold::Served,
                    Route::Redirect(_) => Hold::None,
                })
            }
        }
    }

    /// Brings the buffers, the map and the report in line with `next`, each at its time.
    async fn apply(&self, next: &Member, peers: &[Member]) {
        let Self { node, slots, .. } = self;
        let old = slots.own.borrow().clone();
        let gained = next.served.without(old.served);
        if !gained.is_empty() {
            node.segments.take_over(is_in(gained)).await;
        }
        slots.publish(SlotMap::of(&Members::new(next, peers), self.releasing));
        let lost = old.served.without(next.served);
        if !lost.is_empty() {
            node.segments.hand_over(is_in(lost)).await;
        }
        if next.served != old.served {
            let served = next.served.slots();
            info!(served, "the cluster's slots have moved");
        }
        if *next != old || old.version == 0 {
            slots.own.send_replace(Member {
                version: old.version + 1,
                ..next.clone()
            });
            node.beat_wanted.notify_one();
        }
    }
}

/// Leaves out the new claims on blocks that a peer holds.
fn without_contested_claims(next: &Member, own: &Member, peers: &[Member]) -> Member {
    next.with_holds(|block| {
        let is_contested = peers.iter().any(|peer| peer.hold(block) != Hold::None);
        if is_contested && own.hold(block) == Hold::None {
            Hold::None
        } else {
            next.hold(block)
        }
    })
}

fn is_in(blocks: Blocks) -> impl Fn(&[u8]) -> bool {
    move |key| blocks.contains(Slot::of(key).block())
}
