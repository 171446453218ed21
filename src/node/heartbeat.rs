//! A node's dealings with its coordinator, about once a second: compare clocks, write back lost
//! ceilings, renew worker IDs, and report.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::clocks::ClockComparison;
use super::report::{self, Peer, Report};
use super::reporter::Reporter;
use super::{HASHES_USED, Node};
use crate::clock::Monotonic;
use crate::failover::{
    self, Advice, FailoverWait, Observed, Progress, Silence, Standing, StoreStatus,
};
use crate::model::Token;
use crate::segment::POLL_INTERVAL;
use crate::snowflake::WorkerClaims;
use crate::store::{Snapshot, StoreError};

/// Between beats that something asks for early.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The task that reads and writes the coordinator for one node.
pub struct Heartbeat {
    node: Arc<Node>,
    claims: WorkerClaims,
    clocks: ClockComparison,
    reporter: Reporter,
    status: watch::Receiver<StoreStatus>,
    wait: FailoverWait,
    silence: Silence,
    /// The last progress at which both the tags and the ceilings were whole.
    checked: Progress,
    /// The peers that create tags by other rules, and have been logged.
    with_other_rules: BTreeSet<Token>,
    is_leaving: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Current,
    /// Another node wrote first, so the next beat is due at once.
    Stale,
}

impl Heartbeat {
    /// For a node that has just registered.
    pub fn new(node: Arc<Node>, claims: WorkerClaims) -> Self {
        let status = node.failover.status.subscribe();
        let checked = status.borrow().progress.clone();
        Self {
            wait: FailoverWait::at_start(checked.server.clone(), Monotonic::now()),
            clocks: ClockComparison::new(node.clone()),
            reporter: Reporter::new(node.clone()),
            silence: Silence::default(),
            node,
            claims,
            status,
            checked,
            with_other_rules: BTreeSet::new(),
            is_leaving: false,
        }
    }

    /// Beats until the node may serve. A coordinator that cannot be reached does not stop the
    /// start, since tags do not need it; one that refuses this node does.
    pub async fn join(&mut self) -> Result<(), StoreError> {
        loop {
            let started = Monotonic::now();
            let outcome = self.beat().await;
            let is_trusted = self.status.borrow().standing == Standing::Trusted;
            match outcome {
                Err(refusal @ StoreError::Rejected(_)) => return Err(refusal),
                Ok(Outcome::Stale) => sleep(SHORTEST_INTERVAL).await,
                _ if is_trusted && started >= self.wait.pause_ends() => return Ok(()),
                _ => self.until_due(started, &outcome).await,
            }
        }
    }

    pub async fn run(&mut self, stop: &CancellationToken) {
        let (mut started, mut outcome) = (Monotonic::now(), Ok(Outcome::Current));
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => return,
                () = self.until_due(started, &outcome) => {}
            }
            started = Monotonic::now();
            outcome = self.beat().await;
        }
    }

    /// Frees the worker IDs, and claims no more. If this fails, [`Self::leave`] tries again.
    pub async fn begin_to_leave(&mut self) {
        self.is_leaving = true;
        let _ = self.free_workers().await;
    }

    /// Frees the worker IDs and withdraws the report.
    pub async fn leave(&mut self) {
        let leave = async {
            let mut snapshot = self.free_workers().await?;
            self.record_hash_use(&mut snapshot).await?;
            self.reporter.withdraw(&mut snapshot).await
        };
        if let Err(error) = leave.await {
            warn!(
                cause = ?error.to_string(),
                "could not free the worker IDs; they lapse within 15 minutes"
            );
        }
    }

    async fn free_workers(&mut self) -> Result<Snapshot, StoreError> {
        let status = self.status.borrow().clone();
        let mut snapshot = self.node.coordinator.snapshot().await?;
        self.check_ceilings(&status, &mut snapshot).await?;
        self.claims.release(&mut snapshot).await?;
        Ok(snapshot)
    }

    /// Waits until the beat after the one that began at `started` is due.
    async fn until_due(&mut self, started: Monotonic, outcome: &Result<Outcome, StoreError>) {
        let mut due = Monotonic::now() + POLL_INTERVAL;
        if started < self.wait.pause_ends() {
            due = due.min(self.wait.pause_ends());
        }
        match outcome {
            Err(_) => return sleep(RETRY_PAUSE).await,
            Ok(Outcome::Stale) => return sleep(SHORTEST_INTERVAL).await,
            Ok(Outcome::Current) => sleep(SHORTEST_INTERVAL).await,
        }
        tokio::select! {
            biased;
            () = self.node.snowflakes.renewal_wanted() => {}
            () = self.node.beat_wanted.notified() => {}
            _ = self.status.changed() => {}
            () = sleep_until(due) => {}
        }
    }

    async fn beat(&mut self) -> Result<Outcome, StoreError> {
        let started = Monotonic::now();
        // Read first, so that the listing is never older than the progress that it vouches for.
        let status = self.status.borrow_and_update().clone();
        self.wait.see_server(&status.progress.server, started);
        let outcome = self.sync(&status).await;
        if let Err(error) = &outcome {
            self.node.snowflakes.health().failed(started, error);
            self.advise(|advice| advice.silent_nodes.clear());
            if let Some(slots) = &self.node.slots {
                slots.note_failure(started);
            }
            if status.standing != Standing::Unchecked {
                self.reporter.report_to_store(status.progress).await;
            }
        }
        outcome
    }

    async fn sync(&mut self, status: &StoreStatus) -> Result<Outcome, StoreError> {
        let mut snapshot = self.node.coordinator.snapshot().await?;
        if !self.claims.register_layouts(&mut snapshot).await? {
            return Ok(Outcome::Stale);
        }
        let peers = self.reporter.read_peers(&mut snapshot).await?;
        self.clocks.compare(&snapshot, &peers).await;
        self.follow_peers(status, &peers).await;
        self.compare_rules(&peers);

        let permit = self.check_ceilings(status, &mut snapshot).await?;
        if let Some(permit) = &permit
            && !self.is_leaving
        {
            self.claims.renew(&mut snapshot, permit).await?;
        }
        self.reporter
            .report(&snapshot, self.checked.clone())
            .await?;
        self.record_hash_use(&mut snapshot).await?;
        if let Some(slots) = &self.node.slots {
            let own = snapshot.get::<Report>(&report::key(self.node.token))?;
            slots.note_listing(own.and_then(|own| own.cluster), &peers);
        }
        *self.node.peers.lock() = peers;
        if permit.is_some() {
            self.node.snowflakes.health().succeeded();
        }
        Ok(if snapshot.is_stale() {
            Outcome::Stale
        } else {
            Outcome::Current
        })
    }

    /// Writes back lost ceilings, and returns what may then be done about worker IDs.
    async fn check_ceilings(
        &mut self,
        status: &StoreStatus,
        snapshot: &mut Snapshot,
    ) -> Result<Option<failover::ClaimPermit>, StoreError> {
        let ceilings_are_whole = self.claims.repair(snapshot).await?;
        let ceilings = self.node.coordinator.ceilings();
        let decision = failover::decide(&Observed {
            store: status,
            ceilings,
            listed_on: snapshot.server(),
            ceilings_are_whole,
            settled: self.wait.settled(Monotonic::now()).as_ref(),
        });
        if decision.has_checked {
            self.checked = status.progress.clone();
            self.advise(|advice| advice.ceilings_repaired = Some(status.generation));
        }
        if ceilings == failover::Ceilings::InStore {
            snapshot.require(self.node.token, status.origin.clone());
        }
        Ok(decision.permit)
    }

    /// Notes which registered nodes have checked the database server, and which are silent.
    async fn follow_peers(&mut self, status: &StoreStatus, peers: &[Peer]) {
        let mut reports: Vec<Report> = peers.iter().map(|peer| peer.report.clone()).collect();
        let unreported = |reports: &[Report]| {
            let mut nodes = status.peers.clone();
            for report in reports {
                // The row of a node of format 1 is not named after its report, so it may be any.
                if report.format == report::FIRST_FORMAT {
                    nodes.clear();
                }
                nodes.remove(&report.node);
            }
            nodes
        };
        if !unreported(&reports).is_empty() {
            reports.extend(self.reporter.reports_in_store().await);
        }

        let (unreported, now) = (unreported(&reports), Monotonic::now());
        let has_checked = |report: &Report| report.progress.server == status.progress.server;
        if unreported.is_empty() && reports.iter().all(has_checked) {
            self.wait.peers_have_checked(now);
        }
        let silent_nodes = self.silence.update(&unreported, now);
        self.advise(|advice| advice.silent_nodes = silent_nodes);
    }

    /// Rules differ during every rolling change of them, so that is no reason to stop serving.
    fn compare_rules(&mut self, peers: &[Peer]) {
        let digest = &self.node.rules_digest;
        let logged = std::mem::take(&mut self.with_other_rules);
        for Peer { report, .. } in peers {
            if !report.has_other_rules_than(digest) {
                continue;
            }
            self.with_other_rules.insert(report.node);
            if !logged.contains(&report.node) {
                warn!(
                    host = report.host,
                    address = report.address,
                    "a node has other [[tags]] rules or another auto_create, so a new tag's \
                     options depend on the node that creates it; give every node the same"
                );
            }
        }
    }

    async fn record_hash_use(&self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        if self.node.segments.has_hash_fields() && snapshot.get::<bool>(HASHES_USED)?.is_none() {
            snapshot.swap(HASHES_USED, &true).await?;
        }
        Ok(())
    }

    /// Tells the leaser what `edit` says, and which server has settled by now.
    fn advise(&self, edit: impl FnOnce(&mut Advice)) {
        let mut advice = self.node.failover.advice.borrow().clone();
        advice.settled = self.wait.settled(Monotonic::now());
        edit(&mut advice);
        self.node.failover.advise(advice);
    }
}
