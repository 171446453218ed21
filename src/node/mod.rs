//! One member of a deployment: its generators, and the two loops that keep them supplied.
//!
//! Nodes never talk to each other. What one knows of the rest, it reads from the coordinator.

mod deployment;
mod heartbeat;
pub mod identity;
pub mod report;
mod settling;
mod uuids;

use std::sync::Arc;

pub use deployment::Deployment;
use heartbeat::Heartbeat;
use identity::VerifiedCoordinator;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use report::{Peer, Report, Unconfirmed};
use tokio_util::sync::CancellationToken;
pub use uuids::{UuidVersion, Uuids};

use crate::clock::Clock;
use crate::model::{Invalid, Tag, Token};
use crate::segment::{self, Change, Leaser, Outcome, Progress, SegmentError, Segments};
use crate::snowflake::{self, Snowflakes, WorkerClaims};
use crate::store::{Store, StoreError};

/// What a node is made from. Whoever starts it chooses each part, a test included.
pub struct Parts {
    pub store: Arc<dyn Store>,
    pub coordinator: VerifiedCoordinator,
    pub clock: Clock,
    pub rng: StdRng,
    pub host: String,
    pub address: String,
    pub segments: segment::Settings,
    pub snowflakes: snowflake::Settings,
}

pub struct Node {
    pub segments: Arc<Segments>,
    pub snowflakes: Snowflakes,
    pub uuids: Uuids,
    pub clock: Clock,
    coordinator: VerifiedCoordinator,
    token: Token,
    host: String,
    address: String,
    /// As of the last heartbeat.
    peers: Mutex<Vec<Peer>>,
}

/// A node's background work. Dropping it, or its future, is a crash.
pub struct Driver {
    leaser: Leaser,
    heartbeat: Heartbeat,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Segment(#[from] SegmentError),
    #[error(transparent)]
    Unconfirmed(#[from] Unconfirmed),
}

impl Node {
    /// Returns once the node may serve. It serves only while its driver runs.
    pub async fn start(parts: Parts) -> Result<(Arc<Self>, Driver), StartError> {
        let Parts {
            store,
            coordinator,
            clock,
            mut rng,
            host,
            address,
            segments,
            snowflakes,
        } = parts;
        let (claims, snowflakes) =
            WorkerClaims::new(snowflakes, segments.site, clock.clone(), &mut rng)?;
        let leaser = Leaser::open(store, segments, clock.clone(), &mut rng).await?;
        let node = Arc::new(Self {
            segments: leaser.segments().clone(),
            snowflakes,
            uuids: Uuids::new(clock.clone()),
            clock,
            coordinator,
            token: Token::random(&mut rng),
            host,
            address,
            peers: Mutex::default(),
        });
        let mut heartbeat = Heartbeat::new(node.clone(), claims);
        heartbeat.join().await?;
        Ok((node, Driver { leaser, heartbeat }))
    }

    pub fn token(&self) -> Token {
        self.token
    }

    /// Stores a change, and waits until every live node follows it. Returns whether its condition held.
    pub async fn change(&self, tag: Tag, change: Change) -> Result<bool, ChangeError> {
        let server = self.segments.progress().server;
        let outcome = self.segments.change(tag, change).await?;
        if let Outcome::Stamped(revision) = outcome {
            self.snowflakes
                .health()
                .check()
                .map_err(Unconfirmed::ReportsUnreadable)?;
            report::confirm(
                self.coordinator.coordinator(),
                &Progress { server, revision },
                Some(self.token),
            )
            .await?;
        }
        Ok(outcome != Outcome::Skipped)
    }

    /// This node, and then its peers as of the last heartbeat.
    pub fn nodes(&self) -> Vec<Peer> {
        let this = Peer {
            report: self.report(),
            clock: self.clock.now(),
        };
        std::iter::once(this)
            .chain(self.peers.lock().iter().cloned())
            .collect()
    }

    /// This node, and then its peers as the coordinator has them now, if it answers.
    pub async fn fresh_nodes(&self) -> Vec<Peer> {
        if self.snowflakes.health().last_error().is_none()
            && let Ok(mut peers) = report::list_live(self.coordinator.coordinator()).await
        {
            peers.retain(|peer| peer.report.node != self.token);
            *self.peers.lock() = peers;
        }
        self.nodes()
    }

    fn report(&self) -> Report {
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
            progress: self.segments.progress(),
        }
    }
}

impl Driver {
    /// Runs until `stop`, then gives back what the node holds and leaves.
    pub async fn run(self, stop: CancellationToken) {
        let Self {
            leaser,
            mut heartbeat,
        } = self;
        let leaser_done = CancellationToken::new();
        let lease = async {
            leaser.run(&stop).await;
            leaser_done.cancel();
        };
        tokio::join!(biased; lease, heartbeat.run(&leaser_done));
        heartbeat.leave().await;
    }
}
