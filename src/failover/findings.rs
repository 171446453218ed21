//! Compares a store with what a node saw there before.

use std::collections::BTreeSet;

use crate::model::Token;
use crate::store::{Doubt, TxState};

/// What a node has found missing from the store, and has yet to record there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Something that the node has seen or committed is gone.
    pub lost_commits: bool,
    /// The store went back while its origin stayed, so a doubt in it may be an old one.
    pub same_origin: bool,
    /// Nodes that may have made lost commits, whether or not the store still knows them.
    pub nodes: BTreeSet<Token>,
    /// Why no node can write back one of the lost commits.
    pub uncovered: Option<String>,
}

impl Findings {
    /// What `now` lacks of `before`, apart from the observing node's own commits.
    pub fn between(before: &TxState, now: &TxState) -> Self {
        let (old, new) = (&before.meta.trust, &now.meta.trust);
        let mut found = Self {
            lost_commits: now.meta.revision < before.meta.revision || new.version < old.version,
            ..Self::default()
        };

        for (&peer, &seen) in &before.peers {
            let row = now.peers.get(&peer).copied();
            match row.or_else(|| new.departures.commit_number_of(peer)) {
                Some(number) if number < seen => {
                    found.lost_commits = true;
                    found.nodes.insert(peer);
                }
                Some(_) => {}
                None if new.departures.overflowed_since(&old.departures) => {}
                // Its first commit is lost, or it is a node of format 1, which leaves no record.
                None => {
                    found.nodes.insert(peer);
                }
            }
        }

        let lost_departures = new.departures.missing_of(&old.departures);
        let lost_count = lost_departures.len();
        found.nodes.extend(lost_departures);
        found.lost_commits |= lost_count > 0;
        if lost_count == old.departures.latest.len() && old.departures.count > lost_count as u64 {
            found.add_uncovered("nodes that have stopped made some of the lost commits".into());
        }
        if new.tool_commits < old.tool_commits || new.raised_at < old.raised_at {
            found.add_uncovered("an import or a raise is among the lost commits".into());
        }
        found
    }

    /// Takes on what stood in the way of an earlier doubt, whose record may be lost as well.
    pub fn inherit(&mut self, earlier: Option<&Doubt>) {
        let Some(doubt) = earlier else { return };
        self.nodes.extend(doubt.silent_nodes());
        if let Some(why) = &doubt.uncovered {
            self.add_uncovered(why.clone());
        }
    }

    pub fn add_uncovered(&mut self, why: String) {
        self.lost_commits = true;
        self.uncovered.get_or_insert(why);
    }

    pub fn merge(&mut self, later: Self) {
        self.lost_commits |= later.lost_commits;
        self.same_origin |= later.same_origin;
        self.nodes.extend(later.nodes);
        self.uncovered = self.uncovered.take().or(later.uncovered);
    }
}
