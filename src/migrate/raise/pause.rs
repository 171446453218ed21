//! Holds every worker ID back until no ceiling that the coordinator forgot can still be ahead.

use std::time::Duration;

use anyhow::Context;
use rand::Rng;

use crate::clock::UnixMs;
use crate::migrate::Mode;
use crate::migrate::ceilings::{self, Ceilings};
use crate::migrate::job::Job;
use crate::model::Token;
use crate::node::Deployment;
use crate::node::identity::VerifiedCoordinator;
use crate::snowflake::record::{LONGEST_LEAD, UNRECORDED};
use crate::store::StoreError;

/// How far ahead of the clock a forgotten ceiling can be.
pub struct Pause {
    /// How far, in a layout that does not borrow.
    pub ahead: Duration,
    /// The longest borrow in the configuration. A node also allows for its own layouts' borrow,
    /// but one that reads only format 1 does not.
    pub borrow: Duration,
}

/// When worker IDs are free again.
pub struct Resumption {
    pub first: UnixMs,
    pub all: UnixMs,
}

impl Pause {
    /// The pause that covers any ceiling, given the worst error of any node's clock.
    pub fn new(clock_error: Duration, borrow: Duration) -> Self {
        Self {
            ahead: LONGEST_LEAD + clock_error,
            borrow,
        }
    }

    pub(super) async fn apply(
        &self,
        job: &Job<'_>,
        now: UnixMs,
        rng: &mut impl Rng,
    ) -> Result<Resumption, StoreError> {
        let before = match job.deployment.snapshot().await? {
            Some(snapshot) => Ceilings::of(&snapshot)?,
            None => Ceilings::default(),
        };
        let unrecorded = self.raised(before.get(UNRECORDED), now);
        let after = || before.keys().map(|key| self.raised(before.get(key), now));
        if job.mode == Mode::Write {
            let coordinator = job.deployment.pair(Token::random(rng)).await?;
            self.raise_ceilings(&coordinator, now, rng).await?;
        }
        Ok(Resumption {
            first: after().fold(unrecorded, UnixMs::min),
            all: after().fold(unrecorded, UnixMs::max),
        })
    }

    async fn raise_ceilings(
        &self,
        coordinator: &VerifiedCoordinator,
        now: UnixMs,
        rng: &mut impl Rng,
    ) -> Result<(), StoreError> {
        ceilings::raise_forgotten(coordinator, now.plus(self.ahead)).await?;
        let wanted = |_: &str, ceiling| Some(self.raised(ceiling, now));
        ceilings::rewrite(coordinator, &[UNRECORDED], rng, wanted).await
    }

    fn raised(&self, ceiling: Option<UnixMs>, now: UnixMs) -> UnixMs {
        let from = ceiling.unwrap_or(now).max(now);
        from.plus(self.ahead + self.borrow)
    }
}

/// Puts an empty etcd in place of one that was lost. Returns when its worker IDs are free.
pub async fn replace_etcd(
    target: &Deployment,
    pause: &Pause,
    now: UnixMs,
    rng: &mut impl Rng,
) -> anyhow::Result<UnixMs> {
    let etcd = target.etcd.as_ref();
    let etcd = etcd.context("--new-etcd needs the new etcd as --coordinator")?;
    let until = pause.raised(None, now);
    let hold_all = async |coordinator: &VerifiedCoordinator| {
        ceilings::raise_forgotten(coordinator, now.plus(pause.ahead)).await?;
        ceilings::rewrite(coordinator, &[UNRECORDED], rng, |_, _| Some(until)).await
    };
    VerifiedCoordinator::replace_etcd(&target.sql_coordinator, etcd, hold_all).await?;
    Ok(until)
}
