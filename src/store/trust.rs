//! What a store records about whether it may have forgotten commits. `failover` has the rules.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::Origin;
use crate::clock::UnixMs;
use crate::model::Token;

/// The store's own record of where it came from, who has left it, and whether it is in doubt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    /// Rises with every change to this record, so that a node notices an older one.
    pub version: u64,
    /// The origin at which the store was last known to be whole.
    pub origin: Option<Origin>,
    pub doubt: Option<Doubt>,
    pub departures: Departures,
    /// How many commits imports and raises have made. No node can write those back.
    pub tool_commits: u64,
    /// When an operator last said, with `idgen raise`, what had happened to the store.
    pub raised_at: Option<UnixMs>,
}

impl Trust {
    /// Ends any doubt on an operator's word, and takes the store for whole at its present origin.
    pub fn clear(&mut self, present: &Origin, now: UnixMs) {
        self.doubt = None;
        self.origin.get_or_insert_default().update(present);
        let after_last = self.raised_at.map_or(now, |last| UnixMs(last.0 + 1));
        self.raised_at = Some(now.max(after_last));
        self.version += 1;
    }
}

/// The store may have forgotten commits, and grants nothing until this is removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// Rises whenever every node must vouch again.
    pub round: u64,
    /// The origin at which the nodes are vouching.
    pub origin: Origin,
    /// What was noticed, in words for the operator.
    pub cause: String,
    /// Whether a commit is known to be missing.
    pub lost_commits: bool,
    /// The nodes that may have made a lost commit.
    pub awaited: BTreeSet<Token>,
    /// The nodes that have written back all that they hold.
    pub vouched: BTreeSet<Token>,
    /// Whether a node that the store still knows has run across the change.
    pub witnessed: bool,
    /// Why no vouching can be enough, if that is so.
    pub uncovered: Option<String>,
    /// The commits of keys that their nodes have not written back, for want of an answer.
    #[serde(default)]
    pub unanswered: BTreeSet<(Token, u64)>,
    /// The commits that the nodes saw when they last answered keys.
    #[serde(default)]
    pub relied_on: BTreeSet<(Token, u64)>,
}

/// The nodes that have stopped or been retired.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departures {
    /// How many there have ever been.
    pub count: u64,
    /// The latest few, newest first, each with its last commit number.
    pub latest: VecDeque<(Token, u64)>,
}
