//! What a node's two background tasks tell each other about the store.
//!
//! The leaser polls the store, and the heartbeat reads the coordinator. Each needs what the other
//! has found before the node may lease, claim or vouch.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tracing::{info, warn};

use super::{Ceilings, Witness};
use crate::model::{Revision, Token};
use crate::store::{Origin, ServerId, StoreError};

/// The latest word of each task, which the other can read or wait for.
pub struct Failover {
    pub status: watch::Sender<StoreStatus>,
    pub advice: watch::Sender<Advice>,
}

/// How far a node has read its store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub server: ServerId,
    pub revision: Revision,
    /// The store may have gone back, and peers may yet write back changes below this revision.
    /// A change that is itself provisional, such as a raise, may be confirmed all the same.
    #[serde(default)]
    pub provisional: bool,
}

/// Where a node stands with its store.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standing {
    /// The node has yet to register, or to write back what it holds.
    #[default]
    Unchecked,
    Trusted,
    /// The store is in doubt, and this node is one of those that vouch for it.
    InDoubt(StoreError),
    /// The store was in doubt when this node started, so the node has not registered.
    Outside(StoreError),
}

/// The store as the leaser last polled it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoreStatus {
    pub standing: Standing,
    /// The node has written back its tags to this server, and follows the changes this far.
    pub progress: Progress,
    pub origin: Origin,
    /// See [`Witness::generation`].
    pub generation: u64,
    /// The other nodes that have a row in the store.
    pub peers: BTreeSet<Token>,
    /// Why no worker ID may be claimed, while an import may still bring ceilings.
    pub unfinished_import: Option<StoreError>,
}

/// What the heartbeat has concluded from the coordinator.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub ceilings: Ceilings,
    /// The generation at which the node's ceilings were last found whole.
    pub ceilings_repaired: Option<u64>,
    /// The database server that every node has had its chance to check.
    pub settled: Option<ServerId>,
    /// Registered nodes that have stopped reporting, and are to be retired.
    pub silent_nodes: BTreeSet<Token>,
}

impl Failover {
    pub fn new(ceilings: Ceilings) -> Self {
        let advice = Advice {
            ceilings,
            ceilings_repaired: None,
            settled: None,
            silent_nodes: BTreeSet::new(),
        };
        Self {
            status: watch::Sender::default(),
            advice: watch::Sender::new(advice),
        }
    }

    /// Publishes what the leaser has found. The node follows every change up to `revision`, as it
    /// read them in this `generation` of the witness.
    pub fn publish(&self, witness: &Witness, revision: Revision, generation: u64) {
        let tx = witness.last();
        let import = tx.meta.imports.unfinished_for_workers();
        let status = StoreStatus {
            standing: witness.standing(),
            progress: Progress {
                server: tx.server.clone(),
                revision,
                provisional: generation != witness.generation(),
            },
            origin: tx.origin.clone(),
            generation: witness.generation(),
            peers: tx.peers.keys().copied().collect(),
            unfinished_import: import.map(|import| StoreError::Unavailable(import.refusal())),
        };
        let before = self.doubt();
        replace_if_changed(&self.status, status);
        match (before, self.doubt()) {
            (before, Some(doubt)) if before.as_ref() != Some(&doubt) => warn!("{doubt}"),
            (Some(_), None) if witness.standing() == Standing::Trusted => {
                info!("the store is no longer in doubt");
            }
            _ => {}
        }
    }

    pub fn advise(&self, advice: Advice) {
        replace_if_changed(&self.advice, advice);
    }

    /// Why the store is in doubt, with the remedy, if it is.
    pub fn doubt(&self) -> Option<StoreError> {
        match &self.status.borrow().standing {
            Standing::InDoubt(error) | Standing::Outside(error) => Some(error.clone()),
            Standing::Trusted | Standing::Unchecked => None,
        }
    }
}

impl Advice {
    pub fn has_settled(&self, server: &ServerId) -> bool {
        self.settled.as_ref() == Some(server)
    }

    /// Whether the store has every ceiling of this node that it should have.
    pub(super) fn has_repaired_ceilings(&self, generation: u64) -> bool {
        self.ceilings == Ceilings::InEtcd || self.ceilings_repaired == Some(generation)
    }
}

fn replace_if_changed<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|old| {
        let differs = *old != value;
        *old = value;
        differs
    });
}
