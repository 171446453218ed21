//! One layout's sequencer, as requests share it.

use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::SmallRng;
use tokio::sync::Notify;
use tokio::time::{sleep_until, timeout};

use super::clock_check::ClockCheck;
use super::sequencer::{Blocked, Sequencer};
use super::{OnRollback, Shared, SnowflakeError};
use crate::clock::{Monotonic, Now};
use crate::model::{Layout, Run, Runs, WorkerId};
use crate::store::DEADLINE;

pub struct Generator {
    layout: Arc<Layout>,
    shared: Arc<Shared>,
    pub(super) state: Mutex<State>,
    /// Requests that must wait do so in order.
    queue: tokio::sync::Mutex<()>,
    /// Fires when the grant or the refusal may have changed.
    pub(super) renewed: Notify,
}

pub(super) struct State {
    pub sequencer: Sequencer,
    pub clock_check: ClockCheck,
    /// Whether a worker ID is worth holding.
    pub in_use: bool,
    /// Why the latest attempt to claim one came to nothing.
    pub refusal: Option<SnowflakeError>,
    pub free_workers: Option<u64>,
}

/// Why a request has no IDs yet.
enum Wait {
    Until(Monotonic),
    ForGrant,
}

impl Generator {
    pub(super) fn new(
        layout: Arc<Layout>,
        shared: Arc<Shared>,
        in_use: bool,
        rng: SmallRng,
    ) -> Self {
        let sequencer = Sequencer::new(Layout::clone(&layout), rng);
        let state = State {
            sequencer,
            clock_check: ClockCheck::default(),
            in_use,
            refusal: None,
            free_workers: None,
        };
        Self {
            layout,
            shared,
            state: state.into(),
            queue: ().into(),
            renewed: Notify::new(),
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn worker(&self) -> Option<WorkerId> {
        self.state
            .lock()
            .sequencer
            .grant()
            .map(|grant| grant.worker)
    }

    /// How many worker IDs could have been claimed at the last poll.
    pub fn free_workers(&self) -> Option<u64> {
        self.state.lock().free_workers
    }

    /// How long this layout can serve without the coordinator; `None` without a worker ID.
    pub fn runway_seconds(&self) -> Option<f64> {
        let ceiling = self.state.lock().sequencer.grant()?.ceiling;
        Some(
            self.layout
                .start_of(ceiling)
                .plus(self.layout.tick())
                .since(self.shared.clock.wall())
                .as_secs_f64(),
        )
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
        Ok(self.attempt(wanted)?.ok())
    }

    /// Exactly `wanted` IDs, within the deadline.
    pub async fn take(&self, wanted: u64) -> Result<Runs, SnowflakeError> {
        let mut needs_grant = false;
        let gather = async {
            let _turn = self.queue.lock().await;
            let (mut runs, mut left) = (Runs::new(), wanted);
            while left > 0 {
                let renewed = self.renewed.notified();
                let attempt = self.attempt(left)?;
                needs_grant = matches!(attempt, Err(Wait::ForGrant));
                match attempt {
                    Ok(run) => {
                        runs.push(run);
                        left -= run.count;
                    }
                    Err(Wait::Until(time)) => sleep_until(time).await,
                    Err(Wait::ForGrant) => renewed.await,
                }
            }
            Ok(runs)
        };
        timeout(DEADLINE, gather).await.unwrap_or_else(|_| {
            Err(
                if needs_grant || self.runway_seconds().is_none_or(|runway| runway == 0.0) {
                    self.shared.health.record_timeout().into()
                } else {
                    SnowflakeError::Overloaded(self.layout.name().into())
                },
            )
        })
    }

    /// Whether the clock is fit to make snowflakes.
    pub(super) fn check_clock(&self, now: Now) -> Result<(), SnowflakeError> {
        let state = self.state.lock();
        state
            .clock_check
            .check(now)
            .map_err(SnowflakeError::ClockDisagrees)?;
        state
            .sequencer
            .behind(now.wall)
            .map_or(Ok(()), |gap| Err(SnowflakeError::ClockBehind(gap)))
    }

    fn attempt(&self, wanted: u64) -> Result<Result<Run, Wait>, SnowflakeError> {
        let mut state = self.state.lock();
        // Read under the lock, so that no thread brings an older time than the one before it.
        let now = self.shared.clock.now();
        state
            .clock_check
            .check(now)
            .map_err(SnowflakeError::ClockDisagrees)?;
        let blocked = match state.sequencer.take(now, wanted) {
            Ok(run) => return Ok(Ok(run)),
            Err(blocked) => blocked,
        };
        match blocked {
            _ if now.wall < self.layout.epoch() => {
                Err(SnowflakeError::BeforeEpoch(self.layout.epoch()))
            }
            Blocked::Until(time) => Ok(Err(Wait::Until(time))),
            Blocked::Expired => Err(SnowflakeError::Expired {
                layout: self.layout.name().into(),
                at: self.layout.runs_out(),
            }),
            Blocked::ClockBehind(gap) if self.shared.on_rollback == OnRollback::Refuse => {
                Err(SnowflakeError::ClockBehind(gap))
            }
            Blocked::ClockBehind(_) | Blocked::Ceiling => {
                state.in_use = true;
                state.refusal.clone().map_or(Ok(()), Err)?;
                self.shared.health.check()?;
                self.shared.renewal_wanted.notify_one();
                Ok(Err(Wait::ForGrant))
            }
        }
    }
}
