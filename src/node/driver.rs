//! Starts a node, and runs its background tasks until it stops.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::confirmation::Confirmations;
use super::heartbeat::Heartbeat;
use super::slots::{self, Endpoint, Slots};
use super::{Deployment, Node, Settings, Uuids, identity, report};
use crate::clock::{Clock, Monotonic};
use crate::failover::{self, CommitError, CommitGuard, Failover, Standing};
use crate::model::{Invalid, Token};
use crate::segment::{Leaser, POLL_INTERVAL, Reader};
use crate::snowflake::WorkerClaims;
use crate::store::{Scope, StoreError};

/// The longest that a node takes to stop, whatever its store does.
const STOP_TIME: Duration = Duration::from_secs(13);

/// What a node is made from. Whoever starts it chooses each part, a test included.
pub struct Parts {
    pub deployment: Deployment,
    pub settings: Settings,
    pub clock: Clock,
    pub rng: StdRng,
    pub host: String,
    pub address: String,
    /// Where clients reach the cluster port, if there is one.
    pub advertised: Option<Endpoint>,
}

/// A node's background work. Dropping it, or its future, is a crash.
pub struct Driver {
    node: Arc<Node>,
    leaser: Leaser,
    reader: Reader,
    heartbeat: Heartbeat,
    crash: CrashGuard,
}

/// Why a node refused to start, or stopped by itself.
#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Node {
    /// Returns once the node may serve. It serves only while its driver runs.
    pub async fn start(parts: Parts) -> Result<(Arc<Self>, Driver), NodeError> {
        let Parts {
            deployment,
            settings,
            clock,
            mut rng,
            host,
            address,
            advertised,
        } = parts;
        settings.validate()?;
        let (site, table) = (settings.segments.site, settings.segments.table);
        identity::check_settings(deployment.identity().await?, site, table)?;
        let (claims, snowflakes) =
            WorkerClaims::new(settings.snowflakes, site, clock.clone(), &mut rng)?;
        let coordinator = deployment.pair(Token::random(&mut rng)).await?;

        let rules_digest = settings.segments.rules_digest();
        let (token, secret) = (Token::random(&mut rng), Token::random(&mut rng));
        let store = deployment.store.clone();
        let guard = CommitGuard::open(store, token, settings.replication, secret).await?;
        let failover = Arc::new(Failover::new(coordinator.ceilings()));
        let (mut leaser, reader) =
            Leaser::new(guard, &failover, settings.segments, clock.clone(), &mut rng);
        let node = Arc::new(Self {
            segments: leaser.segments().clone(),
            snowflakes,
            uuids: Uuids::new(clock.clone()),
            clock,
            slots: advertised.map(|address| Arc::new(Slots::new(address))),
            store: deployment.store.clone(),
            coordinator,
            failover,
            token,
            rules_digest,
            host,
            address,
            beat_wanted: Notify::new(),
            peers: Mutex::default(),
            listing_nodes: Default::default(),
            confirmations: Confirmations::default(),
        });

        register(&node, &mut leaser, &deployment).await?;
        let mut heartbeat = Heartbeat::new(node.clone(), claims);
        let joined = CancellationToken::new();
        let join = async {
            let outcome = heartbeat.join().await;
            joined.cancel();
            outcome
        };
        let (join, polled) = tokio::join!(biased; join, leaser.run(&joined));
        if let Err(refusal) = join {
            // A row that stays is retired by the next node, so this failure changes nothing.
            let _ = leaser.leave().await;
            return Err(refusal.into());
        }
        polled.map_err(StoreError::from)?;
        let crash = CrashGuard(Some(node.clone()));
        let driver = Driver {
            node: node.clone(),
            leaser,
            reader,
            heartbeat,
            crash,
        };
        Ok((node, driver))
    }
}

/// Gives the node its row in the store.
///
/// While the store is in doubt, this waits for as long as other nodes live. They may yet vouch for
/// it, and a rollout must not replace them with a node that knows nothing.
async fn register(
    node: &Node,
    leaser: &mut Leaser,
    deployment: &Deployment,
) -> Result<(), StoreError> {
    leaser.poll().await?;
    let began = Monotonic::now();
    let mut has_warned = false;
    loop {
        let standing = node.failover.status.borrow().standing.clone();
        let Standing::Outside(doubt) = standing else {
            return Ok(());
        };
        let has_peers = match report::list_live(node.coordinator.coordinator()).await {
            Ok(peers) => peers.iter().any(|peer| !node.has_address_of(&peer.report)),
            Err(StoreError::Unavailable(_)) => true,
            Err(refusal) => return Err(refusal),
        };
        // Running nodes need a moment to find a new server, and to report there.
        if !has_peers && began.elapsed() >= failover::PAUSE {
            let scope = Scope {
                lock_meta: true,
                all_nodes: true,
                ..Scope::default()
            };
            let recorded = deployment
                .store
                .transact(scope, &mut failover::record_doubt)
                .await?;
            if failover::check(&recorded).is_err() {
                return Err(doubt);
            }
        }
        if has_peers && !has_warned {
            warn!("not ready while other nodes may still vouch for the store");
            has_warned = true;
        }
        sleep(POLL_INTERVAL).await;
        if let Err(CommitError::Store(refusal @ StoreError::Rejected(_))) = leaser.poll().await {
            return Err(refusal);
        }
    }
}

impl Driver {
    /// Runs until `stop`, then gives back what the node holds and leaves.
    ///
    /// It ends early, with an error, if the node must not issue another ID.
    pub async fn run(mut self, stop: CancellationToken) -> Result<(), NodeError> {
        let too_late = async {
            stop.cancelled().await;
            sleep(STOP_TIME).await;
        };
        tokio::select! {
            biased;
            outcome = self.serve_and_leave(&stop) => outcome.map_err(StoreError::from)?,
            () = too_late => warn!("stopped waiting for the store, so unissued IDs are skipped"),
        }
        Ok(())
    }

    async fn serve_and_leave(&mut self, stop: &CancellationToken) -> Result<(), CommitError> {
        let (leaser, heartbeat) = (&mut self.leaser, &mut self.heartbeat);
        let leaser_done = CancellationToken::new();
        let lease = async {
            leaser.run(stop).await?;
            let given_back = leaser.give_back().await;
            leaser_done.cancel();
            match given_back {
                Err(error @ CommitError::ProcessRestored) => Err(error),
                given_back => Ok(given_back),
            }
        };
        let beat = async {
            let keep_slots = stop.run_until_cancelled(slots::keep(&self.node));
            tokio::join!(biased; heartbeat.run(stop), keep_slots);
            // The worker IDs wait for no tag, since the next node may need one to start.
            heartbeat.begin_to_leave().await;
            heartbeat.run(&leaser_done).await;
            Ok(())
        };
        let (given_back, ()) = tokio::select! {
            biased;
            ended = async { tokio::try_join!(biased; lease, beat) } => ended?,
            () = self.reader.run() => unreachable!("the node keeps the reader's queue open"),
        };

        heartbeat.leave().await;
        // A store that has just failed is not asked again, since the stop would wait for it.
        if !matches!(given_back, Err(CommitError::Store(_)))
            && let Err(error) = leaser.leave().await
        {
            warn!(cause = ?error.to_string(), "could not record this node's stop in the store");
        }
        self.crash.0 = None;
        Ok(())
    }
}

/// Makes requests that need the store or the coordinator fail at once if the driver has died.
struct CrashGuard(Option<Arc<Node>>);

impl Drop for CrashGuard {
    fn drop(&mut self) {
        let Some(node) = &self.0 else { return };
        let cause = StoreError::stopped();
        for health in [node.segments.health(), node.snowflakes.health()] {
            health.failed(Monotonic::now(), &cause);
            health.record_timeout();
        }
    }
}
