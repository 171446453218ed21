//! One layout's sequencer, as requests share it.

use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::SmallRng;
use tokio::sync::Notify;
use tokio::time::{sleep_until, timeout};
use tracing::warn;

use super::sequencer::{Blocked, RequestSize, Sequencer, TickRange};
use super::{OnRollback, Shared, SnowflakeError};
use crate::clock::{Monotonic, Now, UnixMs};
use crate::model::{Layout, Run, Runs, WorkerId};
use crate::store::{DEADLINE, StoreError};

/// Hands out one layout's snowflakes on this node.
pub struct Generator {
    layout: Arc<Layout>,
    shared: Arc<Shared>,
    state: Mutex<State>,
    /// Requests that must wait do so in order, but a small one never waits behind a large one.
    small_queue: tokio::sync::Mutex<()>,
    large_queue: tokio::sync::Mutex<()>,
    /// Fires when the tick range or the obstacle may have changed.
    renewed: Notify,
}

struct State {
    sequencer: Sequencer,
    /// Whether a worker ID is worth holding.
    in_use: bool,
    obstacle: Option<Obstacle>,
    free_workers: Option<u64>,
}

/// Why the latest renewal brought no new ceiling.
pub(super) enum Obstacle {
    /// Waiting would not help.
    Refused(SnowflakeError),
    /// The permit may come at any moment, so requests wait for it.
    NoPermit(StoreError),
}

/// What one try for IDs came to.
enum Attempt {
    Issued(Run),
    WaitUntil(Monotonic),
    WaitForCeiling,
}

impl Generator {
    pub(super) fn new(layout: Arc<Layout>, shared: Arc<Shared>, rng: SmallRng) -> Self {
        let state = State {
            sequencer: Sequencer::new(Layout::clone(&layout), rng),
            in_use: false,
            obstacle: None,
            free_workers: None,
        };
        Self {
            layout,
            shared,
            state: Mutex::new(state),
            small_queue: tokio::sync::Mutex::new(()),
            large_queue: tokio::sync::Mutex::new(()),
            renewed: Notify::new(),
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn worker(&self) -> Option<WorkerId> {
        Some(self.state.lock().sequencer.range()?.worker)
    }

    /// How many worker IDs could have been claimed at the last poll.
    pub fn free_workers(&self) -> Option<u64> {
        self.state.lock().free_workers
    }

    /// How long this layout can serve without the coordinator; `None` without a worker ID.
    pub fn runway_seconds(&self) -> Option<f64> {
        let ceiling = self.state.lock().sequencer.range()?.ceiling;
        let ends = self.layout.start_of(ceiling).plus(self.layout.tick());
        Some(ends.since(self.shared.clock.wall()).as_secs_f64())
    }

    /// The most IDs that one request is sure to get within the deadline.
    pub fn max_count(&self) -> u64 {
        let ticks = (DEADLINE.as_millis() * 9 / 10 / self.layout.tick().as_millis()) as u64;
        self.layout
            .ids_per_tick()
            .saturating_mul(ticks)
            .max(self.layout.ids_per_tick() / 2)
    }

    /// Up to `wanted` IDs, if there are any at this instant.
    pub fn try_take(&self, wanted: u64) -> Result<Option<Run>, SnowflakeError> {
        let size = RequestSize::of(wanted, &self.layout);
        Ok(match self.attempt(wanted, size)? {
            Attempt::Issued(run) => Some(run),
            Attempt::WaitUntil(_) | Attempt::WaitForCeiling => None,
        })
    }

    /// Exactly `wanted` IDs within the deadline, for a request that may have some already.
    pub async fn take(&self, wanted: u64, size: RequestSize) -> Result<Runs, SnowflakeError> {
        let queue = match size {
            RequestSize::Small => &self.small_queue,
            RequestSize::Large => &self.large_queue,
        };
        let mut needs_ceiling = false;
        let gather = async {
            let _first_in_queue = queue.lock().await;
            let (mut runs, mut left) = (Runs::new(), wanted);
            while left > 0 {
                let renewed = self.renewed.notified();
                let attempt = self.attempt(left, size)?;
                needs_ceiling = matches!(attempt, Attempt::WaitForCeiling);
                match attempt {
                    Attempt::Issued(run) => {
                        runs.push(run);
                        left -= run.count;
                    }
                    Attempt::WaitUntil(time) => sleep_until(time).await,
                    Attempt::WaitForCeiling => renewed.await,
                }
            }
            Ok(runs)
        };
        if let Ok(outcome) = timeout(DEADLINE, gather).await {
            return outcome;
        }
        if !needs_ceiling && self.runway_seconds().is_some_and(|runway| runway > 0.0) {
            return Err(SnowflakeError::Overloaded(self.layout.name().into()));
        }
        let health = &self.shared.health;
        if let Some(reason) = self.state.lock().missing_permit() {
            health.failed(Monotonic::now(), &reason);
        }
        Err(health.record_timeout().into())
    }

    fn attempt(&self, wanted: u64, size: RequestSize) -> Result<Attempt, SnowflakeError> {
        let mut state = self.state.lock();
        // Read under the lock, so that no thread brings an older time than the one before it.
        let now = self.shared.clock.now();
        self.shared.clock.check(now)?;
        let blocked = match state.sequencer.take(now, wanted, size) {
            Ok(run) => return Ok(Attempt::Issued(run)),
            Err(blocked) => blocked,
        };
        if now.wall < self.layout.epoch() {
            return Err(SnowflakeError::BeforeEpoch(self.layout.epoch()));
        }
        match blocked {
            Blocked::Until(time) => Ok(Attempt::WaitUntil(time)),
            Blocked::Expired => Err(SnowflakeError::Expired {
                layout: self.layout.name().into(),
                at: self.layout.runs_out(),
            }),
            Blocked::ClockBehind(gap) if self.shared.on_rollback == OnRollback::Refuse => {
                Err(SnowflakeError::ClockBehind(gap))
            }
            Blocked::ClockBehind(_) | Blocked::Ceiling => {
                state.in_use = true;
                if let Some(Obstacle::Refused(refusal)) = &state.obstacle {
                    return Err(refusal.clone());
                }
                if let Err(outage) = self.shared.health.check() {
                    return Err(state.missing_permit().unwrap_or(outage).into());
                }
                self.shared.renewal_wanted.notify_one();
                Ok(Attempt::WaitForCeiling)
            }
        }
    }
}

/// What the layout's claim does to its generator.
impl Generator {
    /// Makes a worker ID worth holding before any request has asked for one.
    pub(super) fn mark_in_use(&self) {
        self.state.lock().in_use = true;
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.state.lock().in_use
    }

    /// Whether the clock is fit to make snowflakes.
    pub(super) fn check_clock(&self, now: Now) -> Result<(), SnowflakeError> {
        self.shared.clock.check(now)?;
        match self.state.lock().sequencer.behind(now.wall) {
            Some(gap) => Err(SnowflakeError::ClockBehind(gap)),
            None => Ok(()),
        }
    }

    /// When the last tick used began.
    pub(super) fn reached(&self) -> UnixMs {
        self.state.lock().sequencer.reached()
    }

    /// Takes up a new or an extended range of ticks.
    pub(super) fn accept(&self, range: TickRange) {
        self.state.lock().sequencer.accept(range);
    }

    /// Stops issuing, and returns when the last tick used began.
    pub(super) fn revoke(&self) -> UnixMs {
        self.state.lock().sequencer.revoke()
    }

    /// Lets the next range begin below the ticks already used, which gives up order once.
    pub(super) fn rewind(&self) {
        self.state.lock().sequencer.rewind();
    }

    /// Records what a renewal came to, and wakes the requests that wait for it.
    pub(super) fn finish_renewal(&self, obstacle: Option<Obstacle>, free_workers: u64) {
        let mut state = self.state.lock();
        let was_refused = matches!(state.obstacle, Some(Obstacle::Refused(_)));
        if let Some(Obstacle::Refused(refusal)) = &obstacle
            && state.in_use
            && !was_refused
        {
            warn!(layout = self.layout.name(), "{refusal}");
        }
        state.obstacle = obstacle;
        state.free_workers = Some(free_workers);
        drop(state);
        self.renewed.notify_waiters();
    }
}

impl State {
    /// Why the node may not write a ceiling now, as an error that tells the client to try again.
    fn missing_permit(&self) -> Option<StoreError> {
        match &self.obstacle {
            Some(Obstacle::NoPermit(reason)) => Some(StoreError::Unavailable(reason.to_string())),
            _ => None,
        }
    }
}
