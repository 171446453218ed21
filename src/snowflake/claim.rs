//! Claims, extends and releases one layout's worker ID.
//!
//! 1. Every write is a compare-and-swap on the whole record.
//! 2. The sequencer is given only what a swap is known to have written.
//! 3. A ceiling falls only when its owner has stopped issuing, and never below an ID issued or
//!    the ceiling found at the claim.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::SmallRng;
use tracing::{info, warn};

use super::action::{Action, Holding, SAFE_LEAD_IN_DOUBT, Situation};
use super::free_workers::FreeWorkers;
use super::generator::Obstacle;
use super::record::{self, WorkerRecord};
use super::sequencer::TickRange;
use super::{Generator, Shared, SnowflakeError, default_layout};
use crate::clock::{Monotonic, Now, UnixMs};
use crate::failover::ClaimPermit;
use crate::model::{Layout, Token, WorkerId};
use crate::store::{Snapshot, StoreError};

/// One layout's hold on a worker ID in the coordinator.
pub struct WorkerClaim {
    generator: Arc<Generator>,
    shared: Arc<Shared>,
    rng: SmallRng,
    held: Option<Held>,
    /// The last record written, for every worker ID that this node has used. The coordinator must
    /// not forget them.
    written: BTreeMap<WorkerId, WorkerRecord>,
    /// While the store is in doubt: how far ahead the ceiling was when the doubt began.
    lead_at_doubt: Option<Duration>,
}

#[derive(Clone, Copy)]
struct Held {
    worker: WorkerId,
    since: Monotonic,
    /// The ceiling that the claim found, or the earliest time allowed if that is later.
    found: UnixMs,
}

impl WorkerClaim {
    pub fn new(generator: Arc<Generator>, shared: Arc<Shared>, rng: SmallRng) -> Self {
        Self {
            generator,
            shared,
            rng,
            held: None,
            written: BTreeMap::new(),
            lead_at_doubt: None,
        }
    }

    pub fn generator(&self) -> &Arc<Generator> {
        &self.generator
    }

    /// Writes back the ceilings that the coordinator has forgotten. Returns whether all now stand.
    pub async fn repair(&self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        let mut repaired = true;
        for (&worker, written) in &self.written {
            let key = record::key(self.layout(), worker);
            let stored = snapshot.get::<WorkerRecord>(&key)?;
            if stored.is_none_or(|stored| stored.ceiling < written.ceiling) {
                let layout = self.layout().name();
                warn!(
                    layout,
                    worker = worker.0,
                    "writing back a forgotten ceiling"
                );
                repaired &= snapshot.swap(&key, written).await?;
            }
        }
        Ok(repaired)
    }

    /// Keeps a ceiling ahead of the clock, under the worker ID held or else a new one.
    pub async fn renew(
        &mut self,
        snapshot: &mut Snapshot,
        permit: &ClaimPermit,
    ) -> Result<(), StoreError> {
        let now = self.shared.clock.now();
        let free_workers = FreeWorkers::find(snapshot, self.layout(), self.shared.site, now.wall)?;
        let own = self.own_record(snapshot)?;
        let allowed = self.allowed_times(snapshot)?;
        let situation = Situation {
            permit,
            holding: self.holding(now),
            clock_fault: self.check_time(now, &allowed).err(),
            none_free: free_workers.refusal(self.layout()),
            on_rollback: self.shared.on_rollback,
        };
        let mut obstacle = None;
        match situation.next_action() {
            Action::Claim => {
                self.claim(snapshot, &free_workers, allowed.start, now)
                    .await?
            }
            Action::Extend => {
                let (held, stored) = own.expect("only a worker ID that is held can be due");
                self.extend(snapshot, held, stored, now).await?;
            }
            Action::Switch => {
                let layout = self.layout().name();
                warn!(
                    layout,
                    "the clock stepped back; switching to another worker ID"
                );
                self.release(snapshot).await?;
                self.generator.rewind();
                self.claim(snapshot, &free_workers, allowed.start, now)
                    .await?;
            }
            Action::Refuse(refusal) => obstacle = Some(Obstacle::Refused(refusal)),
            Action::AwaitPermit(reason) => obstacle = Some(Obstacle::NoPermit(reason)),
            Action::Nothing => {}
        }
        self.generator.finish_renewal(obstacle, free_workers.free);
        Ok(())
    }

    /// Notes how far ahead the ceiling is when a doubt begins, and forgets it when the doubt ends.
    pub fn follow_doubt(&mut self, permit: &ClaimPermit) {
        if !matches!(permit, ClaimPermit::InDoubt { .. }) {
            self.lead_at_doubt = None;
        } else if self.lead_at_doubt.is_none() {
            self.lead_at_doubt = Some(self.lead(self.shared.clock.now()));
        }
    }

    /// Stops issuing, and lowers the ceiling so that the worker ID is free at once.
    pub async fn release(&mut self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        let reached = self.generator.revoke();
        let Some((held, stored)) = self.own_record(snapshot)? else {
            return Ok(());
        };
        let lowered = WorkerRecord {
            ceiling: reached.max(held.found),
            ..stored
        };
        self.held = None;
        self.written.insert(held.worker, lowered);
        let key = record::key(self.layout(), held.worker);
        snapshot.swap(&key, &lowered).await?;
        Ok(())
    }

    /// Only the default layout has limits, which keep it from the IDs of other defaults.
    fn allowed_times(&self, snapshot: &Snapshot) -> Result<Range<UnixMs>, StoreError> {
        if self.shared.catalog.is_default(self.layout()) {
            default_layout::allowed_times(snapshot, self.layout())
        } else {
            Ok(UnixMs(i64::MIN)..UnixMs(i64::MAX))
        }
    }

    fn check_time(&self, now: Now, allowed: &Range<UnixMs>) -> Result<(), SnowflakeError> {
        self.shared.clock.check(now)?;
        if !allowed.contains(&now.wall) || !allowed.contains(&self.latest_time(now)) {
            return Err(default_layout::out_of_lane(self.layout()).into());
        }
        self.generator.check_clock(now)
    }

    fn holding(&self, now: Now) -> Holding {
        let Some(held) = self.held else {
            return if self.generator.is_in_use() {
                Holding::Wanted
            } else {
                Holding::Unwanted
            };
        };
        let doubtful = self
            .lead_at_doubt
            .is_some_and(|lead| lead <= SAFE_LEAD_IN_DOUBT);
        if !record::needs_extending(self.lead(now), now.monotonic - held.since) {
            Holding::Ample
        } else if doubtful {
            Holding::DueButDoubtful
        } else {
            Holding::Due
        }
    }

    /// How far ahead the ceiling of the worker ID held is; zero without one.
    fn lead(&self, now: Now) -> Duration {
        self.held.map_or(Duration::ZERO, |held| {
            self.written[&held.worker]
                .ceiling
                .since(self.latest_time(now))
        })
    }

    /// The record of the worker ID held. If another node has taken it over, this one stops issuing.
    fn own_record(
        &mut self,
        snapshot: &Snapshot,
    ) -> Result<Option<(Held, WorkerRecord)>, StoreError> {
        let Some(held) = self.held else {
            return Ok(None);
        };
        let owner = self.written[&held.worker].owner;
        match snapshot.get::<WorkerRecord>(&record::key(self.layout(), held.worker))? {
            Some(stored) if stored.owner == owner => Ok(Some((held, stored))),
            _ => {
                let layout = self.layout().name();
                warn!(
                    layout,
                    worker = held.worker.0,
                    "the worker ID was taken over"
                );
                self.held = None;
                self.generator.revoke();
                Ok(None)
            }
        }
    }

    async fn extend(
        &mut self,
        snapshot: &mut Snapshot,
        held: Held,
        stored: WorkerRecord,
        now: Now,
    ) -> Result<(), StoreError> {
        let lead = record::lead(now.monotonic - held.since);
        let ceiling = self.latest_time(now).plus(lead).max(stored.ceiling);
        let extended = WorkerRecord { ceiling, ..stored };
        self.write(snapshot, held, extended).await?;
        Ok(())
    }

    /// A claim with an unknown outcome is abandoned: if it was written, it lapses in two seconds.
    async fn claim(
        &mut self,
        snapshot: &mut Snapshot,
        free_workers: &FreeWorkers,
        earliest: UnixMs,
        now: Now,
    ) -> Result<(), StoreError> {
        for (worker, found) in free_workers.candidates(&mut self.rng) {
            // The wall clock is not read again: it may have stepped since it was checked.
            let lead = now.monotonic.elapsed() + record::lead(Duration::ZERO);
            let record = WorkerRecord {
                owner: Token::random(&mut self.rng),
                ceiling: self.latest_time(now).plus(lead),
            };
            let held = Held {
                worker,
                since: now.monotonic,
                found: found.max(earliest),
            };
            if self.write(snapshot, held, record).await? {
                let layout = self.layout().name();
                info!(layout, worker = worker.0, "claimed a worker ID");
                break;
            }
        }
        Ok(())
    }

    /// Returns whether the record was written, which it is unless another node wrote first.
    async fn write(
        &mut self,
        snapshot: &mut Snapshot,
        held: Held,
        record: WorkerRecord,
    ) -> Result<bool, StoreError> {
        let layout = self.generator.layout();
        let key = record::key(layout, held.worker);
        let swapped = snapshot.swap(&key, &record).await?;
        if swapped {
            self.held = Some(held);
            self.written.insert(held.worker, record);
            self.generator.accept(TickRange {
                worker: held.worker,
                floor: layout.tick_at(held.found),
                ceiling: layout.tick_at(record.ceiling),
            });
        }
        Ok(swapped)
    }

    /// The clock, or the last tick used if that is later.
    fn latest_time(&self, now: Now) -> UnixMs {
        self.generator.reached().max(now.wall)
    }

    fn layout(&self) -> &Layout {
        self.generator.layout()
    }
}
