//! What one node remembers of its store, and what it must therefore write there.

use super::doubt::{self, adopt, origin_change};
use super::findings::Findings;
use super::unanswered::Unanswered;
use super::{Advice, Standing};
use crate::model::{Revision, Token};
use crate::store::{Doubt, StoreError, TxState};

/// What the operator promises about the database's replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replication {
    /// A promoted replica may lack commits.
    #[default]
    Asynchronous,
    /// A promoted replica has every commit.
    Synchronous,
}

/// Why a node cannot go on with the store that it sees.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The store is sealed, or is another one.
    Store(StoreError),
    /// The store has a commit of this node that this process never made.
    ProcessRestored,
}

/// One node's memory of its store. It compares each reading with the one before.
#[derive(Clone, Debug)]
pub struct Witness {
    node: Token,
    replication: Replication,
    /// The secret to give a store that has none.
    secret: Token,
    /// The highest commit number sent. It rises with every attempt, so none is used twice.
    attempted: u64,
    /// The highest commit number known to be in the store.
    acknowledged: u64,
    /// The store must keep this node's commits up to this one: the node could not repeat them.
    must_survive: u64,
    /// The store as last polled, without rows.
    last: TxState,
    /// No revision is used twice, so a store that has gone back is given this one again.
    highest_revision: Revision,
    findings: Findings,
    unanswered: Unanswered,
    has_registered: bool,
    /// The store in doubt had no row for this node, so the node did not see all that was lost.
    joined_late: bool,
    needs_repair: bool,
    has_stale_buffers: bool,
    generation: u64,
}

impl Witness {
    /// `first` is the node's first reading of the store.
    pub fn new(node: Token, replication: Replication, secret: Token, first: &TxState) -> Self {
        Self {
            node,
            replication,
            secret,
            attempted: 0,
            acknowledged: 0,
            must_survive: 0,
            last: first.clone(),
            highest_revision: first.meta.revision,
            findings: Findings::default(),
            unanswered: Unanswered::default(),
            has_registered: false,
            joined_late: false,
            needs_repair: false,
            has_stale_buffers: false,
            generation: 0,
        }
    }

    pub fn node(&self) -> Token {
        self.node
    }

    /// The number of the latest commit sent, whatever became of it.
    pub fn attempted(&self) -> u64 {
        self.attempted
    }

    /// The store as last polled.
    pub fn last(&self) -> &TxState {
        &self.last
    }

    /// Rises whenever the store may have gone back, so that what was checked is checked again.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether the node must write back its tags before it vouches or leases.
    pub fn needs_repair(&self) -> bool {
        self.needs_repair
    }

    pub fn repaired(&mut self) {
        self.needs_repair = false;
    }

    /// Returns true once, if another copy of this process may have issued what it has buffered.
    pub fn take_stale_buffers(&mut self) -> bool {
        std::mem::take(&mut self.has_stale_buffers)
    }

    /// Notes that the node has dropped a tag from memory, and so cannot write it back.
    pub fn forget_tags(&mut self) {
        self.forget_commit(self.acknowledged);
    }

    /// Notes that the node can no longer write back its commit with this number.
    pub fn forget_commit(&mut self, commit_number: u64) {
        self.must_survive = self.must_survive.max(commit_number);
    }

    /// Notes that the store has refused part of a repair, which only an operator can make up for.
    pub fn cannot_repair(&mut self, why: String) {
        if doubt::check(&self.last).is_err() {
            self.findings.add_uncovered(why);
        }
    }

    /// Notes that the latest commit sent had keys, and no answer.
    pub fn keys_unanswered(&mut self) {
        self.unanswered.begin(self.attempted);
    }

    /// Returns the number of that commit once, when it is known to have been applied.
    pub fn take_proven_commit(&mut self) -> Option<u64> {
        self.unanswered.take_proven()
    }

    /// Notes that keys are answered from `tx`, which has every node's row. Those answers rest on
    /// the peers' commits, even on those that no poll has seen.
    pub fn keys_answered(&mut self, tx: &TxState) {
        self.unanswered.answered(tx);
        for (&peer, &number) in &tx.peers {
            let seen = self.last.peers.entry(peer).or_default();
            *seen = number.max(*seen);
        }
        self.last.meta.trust.departures = tx.meta.trust.departures.clone();
    }

    /// Notes a revision that was read outside a poll.
    pub fn saw(&mut self, revision: Revision) {
        self.last.meta.revision = self.last.meta.revision.max(revision);
        self.highest_revision = self.highest_revision.max(revision);
    }

    pub fn standing(&self) -> Standing {
        match doubt::check(&self.last) {
            _ if self.findings.lost_commits => Standing::Unchecked,
            Err(error) if self.has_registered => Standing::InDoubt(error),
            Err(error) => Standing::Outside(error),
            Ok(()) if self.last.commit_number > 0 && !self.needs_repair => Standing::Trusted,
            Ok(()) => Standing::Unchecked,
        }
    }

    /// Whether `tx` is the store that was last polled, and has lost nothing that this node knows.
    pub fn is_unchanged(&self, tx: &TxState) -> bool {
        let (trust, last) = (&tx.meta.trust, &self.last);
        tx.server == last.server
            && tx.identity == last.identity
            && !tx.origin.differs_from(&last.origin)
            && !tx.meta.sealed
            && (self.acknowledged.max(1)..=self.attempted).contains(&tx.commit_number)
            && tx.meta.revision >= last.meta.revision
            && trust.version >= last.meta.trust.version
            && trust.raised_at == last.meta.trust.raised_at
    }

    /// Gives the transaction a commit number that has never been used.
    pub fn number(&mut self, tx: &mut TxState) {
        if self.unanswered.prove(tx.commit_number) {
            self.acknowledged = tx.commit_number;
        }
        self.attempted += 1;
        tx.commit_number = self.attempted;
    }

    /// Notes that a numbered transaction has committed.
    pub fn committed(&mut self, tx: &TxState) {
        self.acknowledged = tx.commit_number;
        self.saw(tx.meta.revision);
    }

    /// Takes in a reading of the store that has every node's row.
    pub fn observe(&mut self, tx: &TxState) -> Result<(), Refusal> {
        if tx.meta.sealed {
            return Err(Refusal::Store(StoreError::sealed()));
        }
        if tx.identity != self.last.identity {
            return Err(Refusal::Store(StoreError::replaced()));
        }
        let survived = self.last_surviving_commit(tx);
        if survived > self.attempted {
            return Err(Refusal::ProcessRestored);
        }
        self.has_registered |= survived > 0;
        if self.has_registered {
            self.compare(tx, survived);
        }
        self.unanswered.prove(survived);
        if let Some(doubt) = &tx.meta.trust.doubt {
            self.needs_repair |= self.unanswered.prove_by(doubt, self.node);
        }
        let round = |tx: &TxState| tx.meta.trust.doubt.as_ref().map(|doubt| doubt.round);
        if tx.server != self.last.server
            || tx.origin.differs_from(&self.last.origin)
            || round(tx) != round(&self.last)
        {
            self.generation += 1;
        }
        self.acknowledged = survived;
        self.highest_revision = self.highest_revision.max(tx.meta.revision);
        self.last = tx.clone();
        Ok(())
    }

    fn last_surviving_commit(&mut self, tx: &TxState) -> u64 {
        let departures = &tx.meta.trust.departures;
        if tx.commit_number > 0 {
            return tx.commit_number;
        }
        if let Some(number) = departures.commit_number_of(self.node) {
            return number;
        }
        if departures.overflowed_since(&self.last.meta.trust.departures) {
            // The node was retired so long ago that its number is no longer on record.
            (self.acknowledged, self.must_survive) = (0, 0);
            self.has_stale_buffers = true;
        }
        0
    }

    fn compare(&mut self, tx: &TxState, survived: u64) {
        let mut found = Findings::between(&self.last, tx);
        found.lost_commits |= survived < self.acknowledged;
        found.same_origin = found.lost_commits && !tx.origin.differs_from(&self.last.origin);
        if found.lost_commits {
            self.needs_repair = true;
            self.generation += 1;
            found.inherit(self.last.meta.trust.doubt.as_ref());
        }
        if tx.meta.trust.raised_at > self.last.meta.trust.raised_at {
            // The operator has accounted for everything that happened before the raise.
            found = Findings::default();
            self.findings = Findings::default();
            self.must_survive = 0;
        }

        if found.lost_commits || self.findings.lost_commits || doubt::check(tx).is_err() {
            if survived < self.must_survive {
                let node = self.node;
                found.add_uncovered(format!("node {node} no longer holds all that was lost"));
            }
            self.joined_late |= tx.commit_number == 0;
            self.findings.merge(found);
        } else {
            if !found.nodes.is_empty() {
                // A peer left without a record. Its commits last as long as this node's next one.
                self.must_survive = self.attempted + 1;
            }
            self.joined_late = false;
            self.findings = Findings::default();
        }
    }

    /// Edits the store that was just observed, as the invariants require. Returns whether there is
    /// anything to commit.
    pub fn reconcile(&self, tx: &mut TxState, advice: &Advice) -> bool {
        if !self.has_registered && doubt::check(tx).is_err() {
            return false;
        }
        let before = tx.meta.clone();
        tx.meta.revision = tx.meta.revision.max(self.highest_revision);
        tx.meta.trust.doubt = self.doubt(tx, advice);
        if tx.meta.trust.doubt.is_none() {
            adopt(tx, self.secret);
            let recorded = tx.meta.trust.origin.get_or_insert_default();
            recorded.update(&tx.origin);
            if before.trust.doubt.is_none() && advice.has_settled(&tx.server) {
                retire(tx, advice);
            }
        }
        if tx.meta.trust != before.trust {
            tx.meta.trust.version = before.trust.version + 1;
        }
        tx.meta != before
            || self.findings.lost_commits
            || tx.commit_number < self.must_survive.max(1)
    }

    /// Notes that the edit of [`Self::reconcile`] has committed.
    pub fn reconciled(&mut self, tx: &TxState) {
        self.has_registered = true;
        self.findings = Findings::default();
        self.last = tx.clone();
        self.committed(tx);
    }

    /// The doubt that remains once this node has added what it knows.
    fn doubt(&self, tx: &TxState, advice: &Advice) -> Option<Doubt> {
        let found = &self.findings;
        let mut doubt = match (tx.meta.trust.doubt.clone(), origin_change(tx)) {
            (Some(mut doubt), _) => {
                if found.same_origin || doubt.origin.differs_from(&tx.origin) {
                    doubt.restart(tx);
                }
                doubt
            }
            (None, Some(cause)) => Doubt::open(tx, cause),
            (None, None) if found.lost_commits => Doubt::open(tx, "it has lost commits".into()),
            (None, None) => return None,
        };
        doubt.lost_commits |= found.lost_commits;
        doubt.uncovered = doubt.uncovered.or(found.uncovered.clone());
        doubt.awaited.extend(tx.peers.keys().chain(&found.nodes));
        doubt.awaited.insert(self.node);

        if self.needs_repair || !advice.has_repaired_ceilings(self.generation) {
            return Some(doubt);
        }
        doubt.vouched.insert(self.node);
        self.unanswered.vouch(&mut doubt, self.node);
        doubt.witnessed |= !self.joined_late;
        if doubt.is_covered() || self.is_synchronous_failover(&doubt, tx, advice) {
            return None;
        }
        Some(doubt)
    }

    /// Whether the operator's promise of synchronous replication excuses the silent nodes.
    fn is_synchronous_failover(&self, doubt: &Doubt, tx: &TxState, advice: &Advice) -> bool {
        let recorded = tx.meta.trust.origin.as_ref();
        self.replication == Replication::Synchronous
            && !self.joined_late
            && !doubt.lost_commits
            && recorded.is_some_and(|recorded| recorded.was_promoted_to(&tx.origin))
            && advice.has_settled(&tx.server)
    }

    /// Removes this node's row, and records its departure.
    pub fn depart(&self, tx: &mut TxState) {
        tx.meta.trust.departures.add(self.node, tx.commit_number);
        tx.meta.trust.version += 1;
        tx.commit_number = 0;
    }
}

/// Removes the rows of the nodes that have stopped reporting, so that no later doubt awaits them.
fn retire(tx: &mut TxState, advice: &Advice) {
    for &node in &advice.silent_nodes {
        if let Some(commit_number) = tx.peers.remove(&node) {
            tx.meta.trust.departures.add(node, commit_number);
        }
    }
}
