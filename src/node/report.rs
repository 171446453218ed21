//! What nodes tell each other, through the coordinator.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::identity::VerifiedCoordinator;
use super::slots::Member;
use crate::clock::{Monotonic, Now, UnixMs};
use crate::failover::Progress;
use crate::model::{Token, WorkerId};
use crate::store::{Coordinator, DEADLINE, Snapshot, StoreError};

const PREFIX: &str = "node/";

/// A node is live until it leaves, or its report is this old.
pub const LIFETIME: Duration = Duration::from_secs(30);
pub const INTERVAL: Duration = Duration::from_secs(10);

/// What a node says about itself. It expires unless the node writes it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub node: Token,
    pub host: String,
    pub address: String,
    /// The node's wall time when it wrote this.
    pub clock: UnixMs,
    /// Whether the node trusts its own clock to make snowflakes.
    #[serde(rename = "serving")]
    pub clock_ok: bool,
    pub workers: BTreeMap<String, WorkerId>,
    /// The node has repaired this database server, and follows the changes up to this revision.
    pub progress: Progress,
    /// The highest format of a store that the node reads.
    #[serde(default = "first_format")]
    pub format: u64,
    /// A digest of the node's `auto_create` and `[[tags]]` rules, if it reports one.
    #[serde(default)]
    pub tag_rules: Option<String>,
    /// Its part in the map of slots, if it has a cluster port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Member>,
}

impl Report {
    /// Whether the node is known to have other rules than those with this digest.
    pub fn has_other_rules_than(&self, digest: &str) -> bool {
        self.tag_rules.as_ref().is_some_and(|rules| rules != digest)
    }
}

/// The format of the nodes whose reports name none.
pub const FIRST_FORMAT: u64 = 1;

fn first_format() -> u64 {
    FIRST_FORMAT
}

/// A live node.
#[derive(Clone, Debug)]
pub struct Peer {
    pub report: Report,
    /// Its wall time, as of when the report was listed, unless the report's age is unknown.
    pub clock: Option<Now>,
}

/// Why a stored change is not known to have reached every live node.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unconfirmed {
    #[error(
        "the change is stored, but node {} at {} on {} has not confirmed it",
        .0.node, .0.address, .0.host
    )]
    NodeLagging(Box<Report>),
    #[error("the change is stored, but the nodes' reports cannot be read ({0})")]
    ReportsUnreadable(StoreError),
}

pub fn key(node: Token) -> String {
    format!("{PREFIX}{node}")
}

/// The live nodes in a snapshot that has just been listed.
pub fn live(snapshot: &Snapshot) -> Result<Vec<Peer>, StoreError> {
    let (monotonic, mut peers) = (Monotonic::now(), Vec::new());
    for entry in snapshot.under::<Report>(PREFIX) {
        let (_, report) = entry?;
        if is_misdated(snapshot, report.node) {
            continue;
        }
        let clock = snapshot.expires_in(&key(report.node)).map(|left| Now {
            wall: report.clock.plus(LIFETIME.saturating_sub(left)),
            monotonic,
        });
        peers.push(Peer { report, clock });
    }
    Ok(peers)
}

/// Removes the reports that are dated far in the future. A living node writes its own again.
pub async fn remove_misdated(snapshot: &mut Snapshot) -> Result<(), StoreError> {
    let reports: Vec<_> = snapshot.under::<Report>(PREFIX).collect::<Result<_, _>>()?;
    let nodes: Vec<_> = reports.into_iter().map(|(_, report)| report.node).collect();
    for node in nodes {
        if is_misdated(snapshot, node) {
            snapshot.remove(&key(node)).await?;
        }
    }
    Ok(())
}

/// Whether a node's report is dated more than a lifetime ahead.
///
/// That happens when the clock that dates reports is set back, which in SQLite is the nodes' own.
/// Such a report would otherwise keep a dead node live for as long as that clock had been wrong.
fn is_misdated(snapshot: &Snapshot, node: Token) -> bool {
    let left = snapshot.expires_in(&key(node));
    left.is_some_and(|left| left > 2 * LIFETIME)
}

pub async fn list_live(coordinator: &Arc<dyn Coordinator>) -> Result<Vec<Peer>, StoreError> {
    live(&Snapshot::list(coordinator, PREFIX).await?)
}

pub async fn put(coordinator: &Arc<dyn Coordinator>, report: &Report) -> Result<(), StoreError> {
    let json = serde_json::to_string(report).expect("a report is plain data");
    coordinator.put(&key(report.node), &json, LIFETIME).await
}

/// Waits until every live node but `except` has reported `change`.
pub async fn confirm(
    coordinator: &VerifiedCoordinator,
    change: &Progress,
    except: Option<Token>,
) -> Result<(), Unconfirmed> {
    const PAUSE: Duration = Duration::from_millis(50);
    let follows = |Report { node, progress, .. }: &Report| {
        Some(*node) == except
            || (progress.server == change.server
                && progress.revision >= change.revision
                && (change.provisional || !progress.provisional))
    };
    // A node that is back in touch with etcd may have left an older report in the store.
    let find_lagging = |peers: Vec<Peer>| {
        let reports = peers.into_iter().map(|peer| peer.report);
        let (following, others): (Vec<_>, Vec<_>) = reports.partition(follows);
        let lags = |report: &Report| following.iter().all(|other| other.node != report.node);
        others.into_iter().find(lags)
    };
    let mut obstacle = Unconfirmed::ReportsUnreadable(StoreError::Unavailable("no answer".into()));
    let wait = async {
        loop {
            obstacle = match live_peers(coordinator, change).await {
                Ok(peers) => match find_lagging(peers) {
                    Some(report) => Unconfirmed::NodeLagging(report.into()),
                    None => return,
                },
                Err(error) => Unconfirmed::ReportsUnreadable(error),
            };
            sleep(PAUSE).await;
        }
    };
    timeout(DEADLINE, wait).await.map_err(|_| obstacle)
}

/// The live nodes, those that cannot reach etcd included.
///
/// Fails if the server that took `change` was replaced by one that may not know them all.
async fn live_peers(
    coordinator: &VerifiedCoordinator,
    change: &Progress,
) -> Result<Vec<Peer>, StoreError> {
    let mut peers = Vec::new();
    // A node writes to etcd before it withdraws from the store, so this order misses none.
    let store = coordinator.store_beside_etcd();
    for place in store.into_iter().chain([coordinator.coordinator()]) {
        let snapshot = Snapshot::list(place, PREFIX).await?;
        if snapshot.server().can_fail_over() && *snapshot.server() != change.server {
            return Err(StoreError::Unavailable(
                "the database server has changed".into(),
            ));
        }
        peers.extend(live(&snapshot)?);
    }
    Ok(peers)
}
