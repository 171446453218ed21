//! Which peers with a cluster port are alive.
//!
//! This only routes clients. For every rule that keeps IDs unique, a node is live until its report
//! expires.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::warn;

use super::{Endpoint, Member};
use crate::clock::{Monotonic, UnixMs};
use crate::model::Token;
use crate::node::report::Peer;
use crate::store::DEADLINE;

/// A peer whose report has not changed for this long is taken for dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

/// The most silence that one listing can show. If this node's own beats are slower, the cause may
/// be slowing its peers too.
const SILENCE_PER_LISTING: Duration = Duration::from_millis(1250);

/// The peers that one node has seen lately.
pub struct Roster {
    own_address: Endpoint,
    peers: BTreeMap<Token, Seen>,
    listed_at: Monotonic,
    has_warned_of_twin: bool,
}

struct Seen {
    member: Member,
    written: UnixMs,
    /// How much longer the peer may be silent.
    time_left: Duration,
}

impl Roster {
    pub fn new(own_address: Endpoint, now: Monotonic) -> Self {
        Self {
            own_address,
            peers: BTreeMap::new(),
            listed_at: now,
            has_warned_of_twin: false,
        }
    }

    /// Takes in a listing, from a beat in which this node could write its own report too.
    pub fn update(&mut self, listed: &[Peer], now: Monotonic) {
        let silence = (now - self.listed_at).min(SILENCE_PER_LISTING);
        self.listed_at = now;
        for seen in self.peers.values_mut() {
            seen.time_left = seen.time_left.saturating_sub(silence);
        }
        for peer in listed {
            self.note(peer);
        }
        // Reports expire during a long outage, so a missing one counts only as silence.
        self.peers.retain(|&node, seen| {
            let is_awaited = !seen.time_left.is_zero() && !seen.member.leaving;
            is_awaited || listed.iter().any(|peer| peer.report.node == node)
        });
    }

    /// After a failed beat. The peers may need longer than this node to reach the coordinator.
    pub fn allow_for_outage(&mut self) {
        for seen in self.peers.values_mut() {
            if !seen.time_left.is_zero() {
                seen.time_left = LONGEST_SILENCE + DEADLINE;
            }
        }
    }

    /// One member for each address but this node's own. A crashed node gives way to its successor.
    pub fn living(&self) -> Vec<Member> {
        let mut living: Vec<_> = self.peers.values().collect();
        living.retain(|seen| !seen.time_left.is_zero() && seen.member.address != self.own_address);
        living.sort_by_key(|seen| seen.time_left);
        let by_address = living
            .iter()
            .map(|seen| (&seen.member.address, &seen.member));
        BTreeMap::from_iter(by_address)
            .into_values()
            .cloned()
            .collect()
    }

    fn note(&mut self, Peer { report, clock }: &Peer) {
        let Some(member) = &report.cluster else {
            return;
        };
        let age = clock.map_or(Duration::ZERO, |clock| clock.wall.since(report.clock));
        let seen = self.peers.entry(report.node).or_insert_with(|| Seen {
            member: member.clone(),
            written: report.clock,
            time_left: LONGEST_SILENCE.saturating_sub(age),
        });
        if seen.written == report.clock && seen.member == *member {
            return;
        }
        (seen.member, seen.written) = (member.clone(), report.clock);
        seen.time_left = seen.time_left.max(LONGEST_SILENCE);
        if member.address == self.own_address && !self.has_warned_of_twin {
            self.has_warned_of_twin = true;
            warn!(
                host = report.host,
                "another node advertises {} too, so a tag's IDs may come out of order; give each \
                 node an address of its own with --advertise",
                member.address
            );
        }
    }
}
