//! Whether a store or coordinator is known to be down.
//!
//! A short failure only makes requests wait. Once it has outlasted the deadline, requests fail at
//! once, so that a deep pipeline does not wait out one deadline per command.

use std::time::Duration;

use parking_lot::Mutex;
use tracing::{info, warn};

use super::StoreError;
use crate::clock::Monotonic;

/// The longest that a request waits for IDs.
pub const DEADLINE: Duration = Duration::from_secs(3);

/// The failures of one store or coordinator since its last success.
pub struct Health {
    name: &'static str,
    outage: Mutex<Option<Outage>>,
    last_success: Mutex<Option<Monotonic>>,
}

struct Outage {
    down_from: Monotonic,
    cause: StoreError,
}

impl Health {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            outage: Mutex::new(None),
            last_success: Mutex::new(None),
        }
    }

    pub fn succeeded(&self) {
        *self.last_success.lock() = Some(Monotonic::now());
        if self.outage.lock().take().is_some() {
            info!("the {} answers again", self.name);
        }
    }

    /// Records the failure of an attempt that began at `started`.
    pub fn failed(&self, started: Monotonic, cause: &StoreError) {
        let mut outage = self.outage.lock();
        if outage.is_none() {
            warn!(cause = ?cause.to_string(), "the {} is failing", self.name);
        }
        let down_from = outage
            .as_ref()
            .map_or(started + DEADLINE, |outage| outage.down_from);
        *outage = Some(Outage {
            down_from,
            cause: cause.clone(),
        });
    }

    /// Records that a request waited out its deadline, and returns the likeliest cause.
    pub fn record_timeout(&self) -> StoreError {
        let silence = || StoreError::Unavailable(format!("no answer within {DEADLINE:?}"));
        let cause = self.last_error().unwrap_or_else(silence);
        let now = Monotonic::now();
        self.failed(now, &cause);
        if let Some(outage) = self.outage.lock().as_mut() {
            outage.down_from = now;
        }
        cause
    }

    /// Whether something has succeeded after `time`, and nothing has failed since.
    pub fn has_worked_since(&self, time: Monotonic) -> bool {
        self.last_error().is_none() && self.last_success.lock().is_some_and(|last| last > time)
    }

    /// The latest failure, unless a success followed it.
    pub fn last_error(&self) -> Option<StoreError> {
        self.outage
            .lock()
            .as_ref()
            .map(|outage| outage.cause.clone())
    }

    /// Fails if waiting is pointless.
    pub fn check(&self) -> Result<(), StoreError> {
        match self.outage.lock().as_ref() {
            Some(outage) if outage.down_from <= Monotonic::now() => Err(outage.cause.clone()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn requests_fail_at_once_only_after_a_failure_has_outlasted_the_deadline() {
        let (health, cause) = (
            Health::new("store"),
            StoreError::Unavailable("refused".into()),
        );
        health.failed(Monotonic::now(), &cause);
        tokio::time::advance(DEADLINE / 2).await;
        health.failed(Monotonic::now(), &cause);
        assert_eq!(health.check(), Ok(()));
        tokio::time::advance(DEADLINE / 2).await;
        assert_eq!(health.check(), Err(cause));
        health.succeeded();
        assert_eq!(health.check(), Ok(()));
        assert_eq!(Err(health.record_timeout()), health.check());
    }
}
