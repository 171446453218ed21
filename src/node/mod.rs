//! One member of a deployment: its generators, and the loops that keep them supplied.
//!
//! Nodes never talk to each other. What one knows of the rest, it reads from the coordinator.

mod clocks;
mod confirmation;
mod deployment;
mod driver;
mod heartbeat;
pub mod identity;
pub mod report;
mod reporter;
mod settings;
pub mod slots;
mod transaction;
mod uuids;

use std::sync::Arc;

pub use confirmation::BegunChange;
use confirmation::Confirmations;
pub use deployment::Deployment;
pub use driver::{Driver, NodeError, Parts};
use identity::VerifiedCoordinator;
use parking_lot::Mutex;
use report::{Peer, Report, Unconfirmed};
pub use settings::Settings;
use slots::Slots;
use tokio::sync::Notify;
pub use uuids::{UuidVersion, Uuids};

use crate::clock::Clock;
use crate::failover::{Failover, Progress};
use crate::model::Token;
use crate::segment::{SegmentError, Segments};
use crate::snowflake::Snowflakes;
use crate::store::{FORMAT_VERSION, Store, StoreError};

/// The key of the entry that says that clients have written hashes of counters.
pub const HASHES_USED: &str = "usage/hashes";

/// One running member of a deployment, with everything that it can issue IDs from.
pub struct Node {
    pub segments: Arc<Segments>,
    pub snowflakes: Snowflakes,
    pub uuids: Uuids,
    pub clock: Clock,
    /// Set if the node has a cluster port.
    pub slots: Option<Arc<Slots>>,
    store: Arc<dyn Store>,
    coordinator: VerifiedCoordinator,
    failover: Arc<Failover>,
    /// Names both the node's report and its row in the store.
    token: Token,
    /// Differs between nodes that may create the same tag differently.
    rules_digest: String,
    host: String,
    address: String,
    /// Makes the next heartbeat come at once.
    beat_wanted: Notify,
    /// As of the last heartbeat.
    peers: Mutex<Vec<Peer>>,
    /// Requests list the nodes one at a time, so that the heartbeat waits behind at most one.
    listing_nodes: tokio::sync::Mutex<()>,
    confirmations: Confirmations,
}

/// Why a change to a tag failed, or may not have reached every node.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Segment(#[from] SegmentError),
    #[error(transparent)]
    Unconfirmed(#[from] Unconfirmed),
}

impl Node {
    /// Why the store is in doubt, with the remedy, if it is.
    pub fn doubt(&self) -> Option<StoreError> {
        self.failover.doubt()
    }

    pub fn token(&self) -> Token {
        self.token
    }

    /// This node, and then its peers as of the last heartbeat.
    pub fn nodes(&self) -> Vec<Peer> {
        let this = Peer {
            report: self.report(self.progress()),
            clock: Some(self.clock.now()),
        };
        std::iter::once(this)
            .chain(self.peers.lock().iter().cloned())
            .collect()
    }

    /// This node, and then its peers as the coordinator has them now, if it answers.
    pub async fn fresh_nodes(&self) -> Vec<Peer> {
        let _turn = self.listing_nodes.lock().await;
        if self.snowflakes.health().last_error().is_none()
            && let Ok(mut peers) = report::list_live(self.coordinator.coordinator()).await
        {
            peers.retain(|peer| peer.report.node != self.token);
            *self.peers.lock() = peers;
        }
        self.nodes()
    }

    fn progress(&self) -> Progress {
        self.failover.status.borrow().progress.clone()
    }

    /// Whether the report is of this node's predecessor, or of a twin with the same name.
    fn has_address_of(&self, report: &Report) -> bool {
        report.host == self.host && report.address == self.address
    }

    fn report(&self, progress: Progress) -> Report {
        let generators = self.snowflakes.generators().iter();
        let workers = generators
            .filter_map(|generator| Some((generator.layout().name().into(), generator.worker()?)));
        Report {
            node: self.token,
            host: self.host.clone(),
            address: self.address.clone(),
            clock: self.clock.wall(),
            clock_ok: self.snowflakes.clock_ok(),
            workers: workers.collect(),
            progress,
            format: FORMAT_VERSION,
            tag_rules: Some(self.rules_digest.clone()),
            cluster: self.slots.as_ref().and_then(|slots| slots.member()),
        }
    }
}
