//! Gathers the votes by which a node's clock is judged: its peers' clocks and the database's.

use std::sync::Arc;

use tracing::{info, warn};

use super::Node;
use super::report::Peer;
use crate::clock::{Now, Vote};
use crate::store::{IDENTITY_KEY, Snapshot};

/// Compares a node's clock with the others at every heartbeat.
pub struct ClockComparison {
    node: Arc<Node>,
    /// The latest reading of the database server's clock.
    database: Option<Now>,
    /// The last verdict, or `None` before the first.
    was_right: Option<bool>,
}

impl ClockComparison {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            node,
            database: None,
            was_right: None,
        }
    }

    /// Judges the clock by these peers and the database.
    pub async fn compare(&mut self, snapshot: &Snapshot, peers: &[Peer]) {
        self.read_database_clock(snapshot).await;
        let database = self.database.map(|clock| Vote {
            clock,
            serving: true,
        });
        let peers = peers.iter().filter_map(|peer| {
            Some(Vote {
                clock: peer.clock?,
                serving: peer.report.clock_ok,
            })
        });
        let clock = &self.node.clock;
        clock.compare(peers.chain(database).collect());

        let verdict = clock.check(clock.now());
        match (self.was_right, verdict) {
            (None | Some(true), Err(disagreement)) => warn!("{disagreement}"),
            (Some(false), Ok(())) => info!("the clock agrees with the others again"),
            _ => {}
        }
        self.was_right = Some(verdict.is_ok());
    }

    /// Where etcd coordinates, the heartbeat must not wait for a store that may be down. So the
    /// store is asked only at the start and while the verdict is against this node.
    async fn read_database_clock(&mut self, snapshot: &Snapshot) {
        let Some(store) = self.node.coordinator.store_beside_etcd() else {
            self.database = snapshot.clock();
            return;
        };
        if self.was_right != Some(true) {
            // A store that does not answer has no vote, since its old reading may be wrong.
            let listed = Snapshot::list(store, IDENTITY_KEY).await;
            self.database = listed.ok().and_then(|snapshot| snapshot.clock());
        }
    }
}
