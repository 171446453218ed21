//! Learns whether a commit of keys was applied, when its answer never came.
//!
//! A node may skip the IDs of such a commit, but not its keys: a peer may have answered one of
//! them, or given out the next number. It must not write them back on a guess either, since a
//! peer may have given the same numbers to other keys. So it needs proof:
//!
//! 1. No commit number is used twice, so to find that number in the store is proof.
//! 2. A node that answers keys notes its peers' commit numbers in the same transaction. If the
//!    store then loses those commits, the node writes the numbers into the doubt, as proof.
//! 3. A doubt does not end while it has proof of a commit that its node has not written back.
//!
//! Nobody has relied on a lost commit without proof, so it counts as never made.

use std::collections::BTreeSet;

use crate::model::Token;
use crate::store::{Doubt, TxState};

/// One node's commit of keys that had no answer, and what it can prove of its peers' commits.
#[derive(Clone, Debug, Default)]
pub(super) struct Unanswered {
    own: Own,
    relied_on: BTreeSet<(Token, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Own {
    #[default]
    None,
    Unproven(u64),
    Proven(u64),
}

impl Unanswered {
    /// Notes that the commit with this number had no answer.
    pub fn begin(&mut self, commit_number: u64) {
        self.own = Own::Unproven(commit_number);
    }

    /// Notes that `tx` has answered keys. It read the node's row, so no proof can come later.
    pub fn answered(&mut self, tx: &TxState) {
        let departed = tx.meta.trust.departures.latest.iter().copied();
        self.relied_on = tx.peers.clone().into_iter().chain(departed).collect();
        self.own = Own::None;
    }

    /// Takes a commit number that is known to have been applied. Returns whether it is the proof.
    pub fn prove(&mut self, commit_number: u64) -> bool {
        let is_proof = self.own == Own::Unproven(commit_number);
        if is_proof {
            self.own = Own::Proven(commit_number);
        }
        is_proof
    }

    /// As [`Self::prove`], with what the peers of `node` have written into a doubt.
    pub fn prove_by(&mut self, doubt: &Doubt, node: Token) -> bool {
        match self.own {
            Own::Unproven(number) if doubt.relied_on.contains(&(node, number)) => {
                self.prove(number)
            }
            _ => false,
        }
    }

    /// Returns the commit's number once, when it has been proven.
    pub fn take_proven(&mut self) -> Option<u64> {
        let Own::Proven(number) = self.own else {
            return None;
        };
        self.own = Own::None;
        Some(number)
    }

    /// Adds to a doubt what `node` must say as it vouches.
    pub fn vouch(&self, doubt: &mut Doubt, node: Token) {
        doubt.relied_on.extend(&self.relied_on);
        doubt.unanswered.retain(|(other, _)| *other != node);
        if let Own::Unproven(number) = self.own {
            doubt.unanswered.insert((node, number));
        }
    }
}
