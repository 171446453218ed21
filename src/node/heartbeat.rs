//! A node's dealings with its coordinator, about once a second: compare clocks, repair, decide
//! whether the store is trusted, tend worker IDs, report.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Node;
use super::report::{self, Peer, Report};
use super::settling::FailoverWait;
use crate::clock::{Monotonic, Now};
use crate::segment::{POLL_INTERVAL, Progress};
use crate::snowflake::{ClaimPermit, WorkerClaims};
use crate::store::{Snapshot, StoreError};

/// Between beats that something asks for early.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A clock that has stepped this far is reported at once.
const CLOCK_STEP_MS: i64 = 1000;

pub struct Heartbeat {
    node: Arc<Node>,
    claims: WorkerClaims,
    settling: FailoverWait,
    /// The last progress at which both the tags and the ceilings were repaired.
    repaired: Progress,
    reported_at: Option<Monotonic>,
}

impl Heartbeat {
    pub fn new(node: Arc<Node>, claims: WorkerClaims) -> Self {
        let repaired = node.segments.progress();
        let settling = FailoverWait::at_start(repaired.server.clone(), Monotonic::now());
        Self {
            node,
            claims,
            settling,
            repaired,
            reported_at: None,
        }
    }

    /// Beats until the store is trusted. A coordinator that cannot be reached does not stop the
    /// start, since tags do not need it; one that refuses this node does.
    pub async fn join(&mut self) -> Result<(), StoreError> {
        loop {
            let started = Monotonic::now();
            match self.beat().await {
                Err(refusal @ StoreError::Rejected(_)) => return Err(refusal),
                Ok(Beat::Stale) => continue,
                _ if started >= self.settling.pause_ends() => return Ok(()),
                _ => sleep_until(self.settling.pause_ends()).await,
            }
        }
    }

    pub async fn run(&mut self, stop: &CancellationToken) {
        let mut outcome = Ok(Beat::Current);
        loop {
            let next = Monotonic::now() + POLL_INTERVAL;
            let pause_ends = self.settling.pause_ends();
            sleep(if outcome.is_ok() {
                SHORTEST_INTERVAL
            } else {
                RETRY_PAUSE
            })
            .await;
            tokio::select! {
                biased;
                () = stop.cancelled() => return,
                () = async {}, if outcome != Ok(Beat::Current) => {}
                () = self.node.snowflakes.renewal_wanted() => {}
                () = self.node.segments.progressed() => {}
                () = sleep_until(pause_ends), if pause_ends + POLL_INTERVAL > next => {}
                () = sleep_until(next) => {}
            }
            outcome = self.beat().await;
        }
    }

    /// Frees the worker IDs and withdraws the report.
    pub async fn leave(mut self) {
        let leave = async {
            let mut snapshot = self.node.coordinator.snapshot().await?;
            self.claims.repair(&mut snapshot).await?;
            self.claims.release(&mut snapshot).await?;
            snapshot.remove(&report::key(self.node.token)).await
        };
        if let Err(error) = leave.await {
            warn!(cause = ?error.to_string(), "could not free the worker IDs; they lapse within 15 minutes");
        }
    }

    async fn beat(&mut self) -> Result<Beat, StoreError> {
        let started = Monotonic::now();
        let outcome = self.exchange().await;
        if let Err(error) = &outcome {
            self.node.snowflakes.health().failed(started, error);
            self.settle(&self.node.segments.progress(), None);
        }
        outcome
    }

    async fn exchange(&mut self) -> Result<Beat, StoreError> {
        // Read first, so that the view is never older than the progress that it vouches for.
        let progress = self.node.segments.progress();
        let mut snapshot = self.node.coordinator.snapshot().await?;
        if !self.claims.pin(&mut snapshot).await? {
            return Ok(Beat::Stale);
        }
        let peers = self.read_peers(&mut snapshot).await?;
        let clocks: Vec<_> = peers
            .iter()
            .filter(|peer| peer.report.clock_ok)
            .map(|peer| peer.clock)
            .collect();
        self.claims.compare_clocks(&clocks);

        let repaired = self.claims.repair(&mut snapshot).await?;
        let in_step = !snapshot.server().can_fail_over() || *snapshot.server() == progress.server;
        let trusted = self.settle(&progress, Some(&peers));
        if repaired && in_step {
            self.repaired = progress;
        }
        let tends = repaired && in_step && (trusted || !snapshot.server().can_fail_over());
        if tends {
            self.claims
                .renew(&mut snapshot, &ClaimPermit::ClaimAndExtend)
                .await?;
        }
        self.report(&snapshot).await?;
        *self.node.peers.lock() = peers;
        if tends {
            self.node.snowflakes.health().succeeded();
        }
        Ok(if snapshot.is_stale() {
            Beat::Stale
        } else {
            Beat::Current
        })
    }

    /// The other live nodes. A starting node deletes reports with its own host and address, which
    /// a crashed predecessor left; a living twin writes its report again.
    async fn read_peers(&self, snapshot: &mut Snapshot) -> Result<Vec<Peer>, StoreError> {
        let (node, mut peers) = (&self.node, Vec::new());
        for peer in report::live(snapshot)?
            .into_iter()
            .filter(|peer| peer.report.node != node.token)
        {
            if self.reported_at.is_none()
                && (&peer.report.host, &peer.report.address) == (&node.host, &node.address)
            {
                snapshot.remove(&report::key(peer.report.node)).await?;
            } else {
                peers.push(peer);
            }
        }
        Ok(peers)
    }

    fn settle(&mut self, progress: &Progress, peers: Option<&[Peer]>) -> bool {
        let reported = peers.map(|peers| peers.iter().map(|peer| &peer.report.progress.server));
        let trusted = self
            .settling
            .trusts(&progress.server, reported, Monotonic::now());
        self.node
            .segments
            .trust(trusted.then_some(&progress.server));
        trusted
    }

    async fn report(&mut self, snapshot: &Snapshot) -> Result<(), StoreError> {
        let (key, now) = (report::key(self.node.token), self.node.clock.now());
        let report = Report {
            progress: self.repaired.clone(),
            ..self.node.report()
        };
        let still_true = |(stored, at): (Report, Monotonic)| {
            let (age, stepped) = (
                now.monotonic - at,
                now.ahead_of(Now {
                    wall: stored.clock,
                    monotonic: at,
                }),
            );
            age < report::INTERVAL
                && stepped.abs() < CLOCK_STEP_MS
                && Report {
                    clock: report.clock,
                    ..stored
                } == report
        };
        if !snapshot
            .get(&key)?
            .zip(self.reported_at)
            .is_some_and(still_true)
        {
            snapshot.put(&key, &report, report::LIFETIME).await?;
            self.reported_at = Some(now.monotonic);
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Beat {
    Current,
    /// Another node wrote first, so the next beat is due at once.
    Stale,
}
