//! What a seed does to the database itself: restarts, promotions and restores.

use idgen::failover::Replication;
use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::time::sleep;
use tracing::info;

use super::pick;
use crate::rig::{Backend, Cluster, Data, ms};

#[derive(Clone, Copy, Debug)]
enum Change {
    Restart,
    Promotion,
    /// A backup is restored under the running server.
    Restore,
    RestoreOnNewServer,
}

/// Takes copies of the database, and later goes back to them.
#[derive(Default)]
pub struct Copies {
    /// Kept across other changes, so it may be from a history that was itself lost.
    backup: Option<Data>,
}

impl Copies {
    /// Stalls the replica and perhaps takes a backup, unless the replica lags already.
    pub fn take(&mut self, cluster: &Cluster, rng: &mut SmallRng) {
        let mut store = cluster.store.lock();
        if store.replica().is_none() {
            store.stall_replica();
        }
        if self.backup.is_none() || rng.random() {
            self.backup = Some(store.data().clone());
        }
    }

    /// Changes the database, whatever the nodes are doing.
    pub fn change(&self, cluster: &Cluster, rng: &mut SmallRng) {
        use Change::*;
        let change = match cluster.setup.backend {
            Backend::File => Restore,
            _ => pick(
                rng,
                &[
                    Restart,
                    Promotion,
                    Promotion,
                    Promotion,
                    Restore,
                    RestoreOnNewServer,
                ],
            ),
        };
        let alive = cluster.living_nodes();
        let mut store = cluster.store.lock();
        let present = store.data().clone();
        let copy = match change {
            Promotion if cluster.setup.node.replication == Replication::Synchronous => None,
            Promotion | Restart => store.replica().cloned(),
            Restore | RestoreOnNewServer => self.backup.clone(),
        };
        // The one loss that the design leaves out is that of a node which no survivor saw.
        let copy = copy.filter(|copy| !store.losses.is_unnoticeable(copy, &alive));
        info!(loses_commits = copy.is_some(), "{change:?}");
        match change {
            Restart => store.restart(),
            Promotion => {
                if copy.is_none() {
                    store.catch_up_replica();
                }
                store.fail_over();
            }
            Restore => store.restore(copy.unwrap_or(present)),
            RestoreOnNewServer => {
                store.restart();
                store.restore(copy.unwrap_or(present));
            }
        }
    }

    /// Restarts the server from a snapshot of its disk, which keeps the origin. Only a running node
    /// that misses a commit of its own can notice that, so the nodes must be well.
    pub async fn go_back_unmarked(&self, cluster: &Cluster, rng: &mut SmallRng) {
        sleep(ms(rng.random_range(3000..3500))).await;
        let Some(copy) = self.backup.clone() else {
            return;
        };
        let mut serving = cluster.processes();
        serving.retain(|process| process.is_serving() && !process.is_stopping());
        let alive = cluster.living_nodes();
        {
            let mut store = cluster.store.lock();
            let commits = store.data().commits.clone();
            let mut tokens = serving.iter().filter_map(|process| process.token());
            let is_missed = tokens.any(|node| copy.commits.get(&node) < commits.get(&node));
            if !is_missed || store.losses.is_unnoticeable(&copy, &alive) {
                return;
            }
            info!("the disk goes back");
            store.restart();
            store.put_back(copy);
        }
        sleep(ms(2000)).await;
    }
}
