//! The store's side of the rules: when it is in doubt, why, and who has left it.

use std::collections::BTreeSet;

use crate::model::Token;
use crate::store::{Departures, Doubt, StoreError, TxState};

/// How many departures a store remembers by name. Every transaction reads them all.
const DEPARTURES_KEPT: usize = 32;

/// Fails, with the remedy, if the store may have forgotten commits.
pub fn check(tx: &TxState) -> Result<(), StoreError> {
    match (&tx.meta.trust.doubt, origin_change(tx)) {
        (Some(doubt), _) => Err(doubt.error()),
        (None, Some(cause)) => Err(Doubt::open(tx, cause).error()),
        (None, None) => Ok(()),
    }
}

/// Records the origin and the secret of a store that has none yet. The meta must be locked.
pub fn adopt(tx: &mut TxState, secret: Token) {
    tx.meta.secret.get_or_insert(secret);
    if tx.meta.trust.origin.is_none() {
        tx.meta.trust.origin = Some(tx.origin.clone());
        tx.meta.trust.version += 1;
    }
}

/// Records the doubt that a changed origin causes, so that nodes of format 1 stop as well. The
/// meta must be locked, and every node's row read.
pub fn record_doubt(tx: &mut TxState) {
    if tx.meta.trust.doubt.is_none()
        && let Some(cause) = origin_change(tx)
    {
        tx.meta.trust.doubt = Some(Doubt::open(tx, cause));
        tx.meta.trust.version += 1;
    }
}

/// Says how the store's origin differs from the recorded one, if it does.
pub(super) fn origin_change(tx: &TxState) -> Option<String> {
    let facts = tx.meta.trust.origin.as_ref()?.changed_facts(&tx.origin);
    if facts.is_empty() {
        return None;
    }
    Some(format!(
        "it was restored, copied or promoted (its {} changed)",
        facts.join(" and ")
    ))
}

impl Doubt {
    /// A new doubt, which awaits every other node that the store has a row for.
    pub(super) fn open(tx: &TxState, cause: String) -> Self {
        Self {
            round: tx.meta.trust.version + 1,
            origin: tx.origin.clone(),
            cause,
            lost_commits: false,
            awaited: tx.peers.keys().copied().collect(),
            vouched: BTreeSet::new(),
            witnessed: false,
            uncovered: None,
            unanswered: BTreeSet::new(),
            relied_on: BTreeSet::new(),
        }
    }

    /// Asks every node to vouch again, since the store may have gone back once more.
    pub(super) fn restart(&mut self, tx: &TxState) {
        self.round = tx.meta.trust.version + 1;
        self.origin = tx.origin.clone();
        self.vouched.clear();
        self.witnessed = false;
    }

    /// Whether the nodes that have vouched cover every commit that can have been lost.
    pub(super) fn is_covered(&self) -> bool {
        self.uncovered.is_none() && self.witnessed && self.silent_nodes().is_empty()
    }

    /// The nodes that have yet to vouch, or to write back a commit that a peer has relied on.
    pub fn silent_nodes(&self) -> BTreeSet<Token> {
        let mut silent = &self.awaited - &self.vouched;
        let relied_on = self.unanswered.intersection(&self.relied_on);
        silent.extend(relied_on.map(|(node, _)| node));
        silent
    }

    /// The cause, what stands in the way, and the remedy.
    pub(super) fn error(&self) -> StoreError {
        let silent = self.silent_nodes();
        let obstacle = match (&self.uncovered, silent.first()) {
            (Some(why), _) => why.clone(),
            (None, Some(node)) if !self.vouched.is_empty() => match silent.len() {
                1 => format!("node {node} has not vouched for it"),
                count => format!("{count} nodes, such as {node}, have not vouched for it"),
            },
            (None, _) => "no node that ran across the change has vouched for it".into(),
        };
        let unless_whole = if self.lost_commits {
            ""
        } else {
            ", or `idgen raise --nothing-lost` if you are sure that it has every commit"
        };
        StoreError::Unavailable(format!(
            "the store is in doubt, and could repeat IDs: {}, and {obstacle}; if this lasts, run \
             `idgen raise --ids N` to skip past what it may have forgotten{unless_whole}",
            self.cause
        ))
    }
}

impl Departures {
    pub(super) fn add(&mut self, node: Token, commit_number: u64) {
        self.count += 1;
        self.latest.push_front((node, commit_number));
        self.latest.truncate(DEPARTURES_KEPT);
    }

    /// The commit number with which the node last left, if that is still remembered.
    pub(super) fn commit_number_of(&self, node: Token) -> Option<u64> {
        let entry = self.latest.iter().find(|(departed, _)| *departed == node);
        entry.map(|(_, commit_number)| *commit_number)
    }

    /// The nodes whose departures `earlier` remembers, and this record does not have.
    pub(super) fn missing_of(&self, earlier: &Self) -> Vec<Token> {
        let mut missing = Vec::new();
        for (age, entry) in (0..).zip(&earlier.latest) {
            // Each departure since then has moved the entry one place back.
            let is_missing = match (self.count + age).checked_sub(earlier.count) {
                Some(place) => self
                    .latest
                    .get(place as usize)
                    .is_some_and(|ours| ours != entry),
                None => true,
            };
            if is_missing {
                missing.push(entry.0);
            }
        }
        missing
    }

    /// Whether more nodes have left since `earlier` than are remembered by name.
    pub(super) fn overflowed_since(&self, earlier: &Self) -> bool {
        self.count > earlier.count + DEPARTURES_KEPT as u64
    }
}
