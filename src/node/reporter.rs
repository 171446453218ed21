//! Keeps one node's report up to date, and reads those of its peers.

use std::sync::Arc;
use std::time::Duration;

use super::report::{self, Peer, Report};
use super::{Node, slots};
use crate::clock::{Monotonic, Now};
use crate::failover::Progress;
use crate::store::{Snapshot, StoreError};

/// A clock that has stepped this far is reported at once.
const CLOCK_STEP_MS: i64 = 1000;

/// Writes a node's report to its coordinator, or to the store while etcd cannot be reached.
pub struct Reporter {
    node: Arc<Node>,
    /// When the coordinator last took a report.
    reported_at: Option<Monotonic>,
    /// What was last reported to the store in place of etcd, and when.
    in_store: Option<(Progress, Monotonic)>,
}

impl Reporter {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            node,
            reported_at: None,
            in_store: None,
        }
    }

    /// The other live nodes. A starting node deletes reports with its own host and address, which
    /// a crashed predecessor left; a living twin writes its report again.
    pub async fn read_peers(&self, snapshot: &mut Snapshot) -> Result<Vec<Peer>, StoreError> {
        report::remove_misdated(snapshot).await?;
        let mut peers = Vec::new();
        for peer in report::live(snapshot)? {
            if peer.report.node == self.node.token {
                continue;
            }
            if self.reported_at.is_none() && self.node.has_address_of(&peer.report) {
                snapshot.remove(&report::key(peer.report.node)).await?;
            } else {
                peers.push(peer);
            }
        }
        Ok(peers)
    }

    /// Writes the report, unless the one in the coordinator is recent and still true.
    pub async fn report(
        &mut self,
        snapshot: &Snapshot,
        progress: Progress,
    ) -> Result<(), StoreError> {
        let (key, now) = (report::key(self.node.token), self.node.clock.now());
        let report = self.node.report(progress);
        let interval = match report.cluster {
            Some(_) => slots::REPORT_INTERVAL,
            None => report::INTERVAL,
        };
        let is_current = match (snapshot.get::<Report>(&key)?, self.reported_at) {
            (Some(stored), Some(at)) => {
                let then = Now {
                    wall: stored.clock,
                    monotonic: at,
                };
                let retimed = Report {
                    clock: report.clock,
                    ..stored
                };
                now.monotonic - at < interval
                    && now.ahead_of(then).abs() < CLOCK_STEP_MS
                    && retimed == report
            }
            _ => false,
        };
        if !is_current {
            snapshot.put(&key, &report, report::LIFETIME).await?;
            self.reported_at = Some(now.monotonic);
        }
        self.withdraw_from_store().await;
        Ok(())
    }

    pub async fn withdraw(&mut self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        snapshot.remove(&report::key(self.node.token)).await?;
        self.withdraw_from_store().await;
        Ok(())
    }

    /// A node without its etcd still serves tags, so its peers must know to wait for it.
    ///
    /// A failure is left to the leaser, which reads the same store and reports its health.
    pub async fn report_to_store(&mut self, progress: Progress) {
        let Some(store) = self.node.coordinator.store_beside_etcd() else {
            return;
        };
        if let Some((reported, at)) = &self.in_store
            && *reported == progress
            && at.elapsed() < report::INTERVAL
        {
            return;
        }
        let (began, report) = (Monotonic::now(), self.node.report(progress));
        if report::put(store, &report).await.is_ok() {
            self.in_store = Some((report.progress, began));
        }
    }

    /// The reports of the peers that cannot reach etcd, as far as they can be read.
    pub async fn reports_in_store(&self) -> Vec<Report> {
        let Some(store) = self.node.coordinator.store_beside_etcd() else {
            return Vec::new();
        };
        let peers = report::list_live(store).await.unwrap_or_default();
        let reports = peers.into_iter().map(|peer| peer.report);
        reports
            .filter(|report| report.node != self.node.token)
            .collect()
    }

    /// If this fails, the report expires by itself.
    async fn withdraw_from_store(&mut self) {
        if let Some(store) = self.node.coordinator.store_beside_etcd()
            && self.in_store.take().is_some()
        {
            let _ = store
                .put(&report::key(self.node.token), "", Duration::ZERO)
                .await;
        }
    }
}
