//! Claims, extends and releases one layout's worker ID.
//!
//! 1. Every write is a compare-and-swap on the whole record.
//! 2. The sequencer is granted only what a swap is known to have written.
//! 3. A ceiling falls only when its owner has stopped issuing, and never below an ID issued or
//!    the ceiling found at the claim.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::SmallRng;
use tracing::{info, warn};

use super::free_workers::FreeWorkers;
use super::record::{self, WorkerRecord};
use super::sequencer::TickRange;
use super::{Generator, OnRollback, SnowflakeError};
use crate::clock::{Clock, Monotonic, Now, UnixMs};
use crate::model::{Layout, Site, Token, WorkerId};
use crate::store::{Snapshot, StoreError};

pub struct WorkerClaim {
    pub(super) generator: Arc<Generator>,
    pub(super) clock: Clock,
    pub(super) site: Site,
    pub(super) on_rollback: OnRollback,
    pub(super) rng: SmallRng,
    pub(super) held: Option<Held>,
    /// What the coordinator must not forget, for every worker ID that this node has used.
    pub(super) bounds: BTreeMap<WorkerId, WorkerRecord>,
}

#[derive(Clone, Copy)]
pub(super) struct Held {
    worker: WorkerId,
    since: Monotonic,
    /// The ceiling that the claim found.
    found: UnixMs,
}

impl WorkerClaim {
    /// Writes back the ceilings that the coordinator has forgotten. Returns whether all now stand.
    pub async fn repair(&self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        let mut repaired = true;
        for (&worker, bound) in &self.bounds {
            let key = record::key(self.layout(), worker);
            if snapshot
                .get::<WorkerRecord>(&key)?
                .is_none_or(|stored| stored.ceiling < bound.ceiling)
            {
                warn!(
                    layout = self.layout().name(),
                    worker = worker.0,
                    "writing back a forgotten ceiling"
                );
                repaired &= snapshot.swap(&key, bound).await?;
            }
        }
        Ok(repaired)
    }

    /// Keeps a ceiling ahead of the clock, under the worker ID held or else a new one.
    pub async fn renew(&mut self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        let now = self.clock.now();
        let free_workers = FreeWorkers::find(snapshot, self.layout(), self.site, now.wall)?;
        let mut refusal = self.generator.check_clock(now).err();
        if matches!(refusal, Some(SnowflakeError::ClockBehind(_)))
            && self.on_rollback == OnRollback::Switch
            && free_workers.free > 0
        {
            warn!(
                layout = self.layout().name(),
                "the clock stepped back; switching to another worker ID"
            );
            self.release(snapshot).await?;
            self.generator.state.lock().sequencer.rewind();
            refusal = None;
        }
        let in_use = self.generator.state.lock().in_use;
        match self.own_record(snapshot)? {
            _ if refusal.is_some() => {}
            Some((held, stored)) => self.extend(snapshot, held, stored, now).await?,
            None if !in_use => {}
            None if free_workers.free == 0 => refusal = Some(free_workers.refusal(self.layout())),
            None => self.claim(snapshot, &free_workers, now).await?,
        }
        let mut state = self.generator.state.lock();
        if let (None, Some(refusal), true) = (&state.refusal, &refusal, in_use) {
            warn!(layout = self.layout().name(), "{refusal}");
        }
        (state.refusal, state.free_workers) = (refusal, Some(free_workers.free));
        Ok(())
    }

    /// Stops issuing, and lowers the ceiling so that the worker ID is free at once.
    pub async fn release(&mut self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        let reached = self.generator.state.lock().sequencer.revoke();
        let Some((held, stored)) = self.own_record(snapshot)? else {
            return Ok(());
        };
        let lowered = WorkerRecord {
            ceiling: reached.max(held.found),
            ..stored
        };
        self.held = None;
        self.bounds.insert(held.worker, lowered);
        snapshot
            .swap(&record::key(self.layout(), held.worker), &lowered)
            .await
            .map(drop)
    }

    /// The record of the worker ID held, unless another node has taken it over.
    fn own_record(
        &mut self,
        snapshot: &Snapshot,
    ) -> Result<Option<(Held, WorkerRecord)>, StoreError> {
        let Some(held) = self.held else {
            return Ok(None);
        };
        let stored = snapshot.get::<WorkerRecord>(&record::key(self.layout(), held.worker))?;
        let own = stored.filter(|stored| stored.owner == self.bounds[&held.worker].owner);
        if own.is_none() {
            warn!(
                layout = self.layout().name(),
                worker = held.worker.0,
                "the worker ID was taken over"
            );
            self.held = None;
            self.generator.state.lock().sequencer.revoke();
        }
        Ok(own.map(|stored| (held, stored)))
    }

    async fn extend(
        &mut self,
        snapshot: &mut Snapshot,
        held: Held,
        stored: WorkerRecord,
        now: Now,
    ) -> Result<(), StoreError> {
        let (from, time_held) = (self.latest_time(now), now.monotonic - held.since);
        if record::needs_extending(self.bounds[&held.worker].ceiling.since(from), time_held) {
            let ceiling = from.plus(record::lead(time_held)).max(stored.ceiling);
            self.write(snapshot, held, WorkerRecord { ceiling, ..stored })
                .await?;
        }
        Ok(())
    }

    /// A claim with an unknown outcome is abandoned: if it was written, it lapses in two seconds.
    async fn claim(
        &mut self,
        snapshot: &mut Snapshot,
        free_workers: &FreeWorkers,
        now: Now,
    ) -> Result<(), StoreError> {
        for (worker, found) in free_workers.candidates(&mut self.rng) {
            // The wall clock is not read again: it may have stepped since it was checked.
            let ceiling = self
                .latest_time(now)
                .plus(now.monotonic.elapsed() + record::lead(Duration::ZERO));
            let record = WorkerRecord {
                owner: Token::random(&mut self.rng),
                ceiling,
            };
            if self
                .write(
                    snapshot,
                    Held {
                        worker,
                        since: now.monotonic,
                        found,
                    },
                    record,
                )
                .await?
            {
                info!(
                    layout = self.layout().name(),
                    worker = worker.0,
                    "claimed a worker ID"
                );
                break;
            }
        }
        Ok(())
    }

    async fn write(
        &mut self,
        snapshot: &mut Snapshot,
        held: Held,
        record: WorkerRecord,
    ) -> Result<bool, StoreError> {
        let layout = self.generator.layout();
        let written = snapshot
            .swap(&record::key(layout, held.worker), &record)
            .await?;
        if written {
            self.held = Some(held);
            self.bounds.insert(held.worker, record);
            let (floor, ceiling) = (layout.tick_at(held.found), layout.tick_at(record.ceiling));
            self.generator.state.lock().sequencer.accept(TickRange {
                worker: held.worker,
                floor,
                ceiling,
            });
        }
        Ok(written)
    }

    /// The clock, or the last tick used if that is later.
    fn latest_time(&self, now: Now) -> UnixMs {
        self.generator
            .state
            .lock()
            .sequencer
            .reached()
            .max(now.wall)
    }

    fn layout(&self) -> &Layout {
        self.generator.layout()
    }
}
