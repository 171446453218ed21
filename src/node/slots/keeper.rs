//! The task that acts on each listing: it claims, releases and begins to serve blocks.

use std::time::Duration;

use tokio::time::sleep;
use tracing::info;

use super::member::{Hold, Members};
use super::{Beat, Blocks, Member, Route, Slot, SlotMap, Slots};
use crate::node::Node;

/// The pause before the next beat, while blocks are moving.
const PAUSE_WHILE_MOVING: Duration = Duration::from_millis(30);

/// After this long without the coordinator, a move cannot be expected to end. It is shorter than
/// a request's wait.
const LONGEST_OUTAGE_IN_A_MOVE: Duration = Duration::from_secs(2);

/// Keeps the node's map up to date, if it has a cluster port.
pub async fn keep(node: &Node) {
    let Some(slots) = &node.slots else {
        return;
    };
    let mut listings = slots.listing.subscribe();
    // The members as they were when nothing was left to do, which is nearly always.
    let mut settled = None;
    loop {
        let (peers, last_beat) = {
            let listing = listings.borrow_and_update();
            (listing.roster.living(), listing.last_beat)
        };
        let mut own = slots.own.borrow().clone();
        let is_leaving = slots.leaving.is_cancelled();
        own.leaving = is_leaving;
        let members = (own, peers);
        if settled.as_ref() != Some(&members) {
            let (own, peers) = members;
            let next = decide(&own, &peers, last_beat);
            apply(node, slots, &next, &peers).await;
            if Members::new(&next, &peers).are_settled() {
                settled = Some((next, peers));
            } else {
                settled = None;
                sleep(PAUSE_WHILE_MOVING).await;
                node.beat_wanted.notify_one();
            }
        }
        tokio::select! {
            biased;
            _ = listings.changed() => {}
            () = slots.leaving.cancelled(), if !is_leaving => {}
        }
    }
}

fn decide(own: &Member, peers: &[Member], last_beat: Beat) -> Member {
    let members = Members::new(own, peers);
    match last_beat {
        Beat::Listed { own_version } => members.decide(own_version),
        Beat::Failed { since } if since.elapsed() < LONGEST_OUTAGE_IN_A_MOVE => own.clone(),
        // Tags do not need the coordinator, so no request may wait until it is back.
        Beat::Failed { .. } => {
            let map = SlotMap::of(&members);
            own.with_holds(|block| match map.route(block) {
                Route::Serve | Route::Wait => Hold::Served,
                Route::Redirect(_) => Hold::None,
            })
        }
    }
}

/// Brings the buffers, the map and the report in line with `next`, each at its time.
async fn apply(node: &Node, slots: &Slots, next: &Member, peers: &[Member]) {
    let old = slots.own.borrow().clone();
    let (gained, lost) = (
        next.served.without(old.served),
        old.served.without(next.served),
    );
    if !gained.is_empty() {
        node.segments.take_over(is_in(gained)).await;
    }
    slots.publish(SlotMap::of(&Members::new(next, peers)));
    if !lost.is_empty() {
        node.segments.hand_over(is_in(lost)).await;
    }
    if next.served != old.served {
        info!(
            slots = next.served.slots(),
            "the cluster's slots have moved"
        );
    }
    if *next != old || old.version == 0 {
        slots.own.send_replace(Member {
            version: old.version + 1,
            ..next.clone()
        });
        node.beat_wanted.notify_one();
    }
}

fn is_in(blocks: Blocks) -> impl Fn(&[u8]) -> bool {
    move |key| blocks.contains(Slot::of(key).block())
}
