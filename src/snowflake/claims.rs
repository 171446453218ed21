//! Everything that a node's layouts need of the coordinator.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::claim::WorkerClaim;
use super::record::LAYOUT_PREFIX;
use super::{ClaimPermit, Generator, Settings, Shared, Snowflakes, free_workers};
use crate::clock::{Clock, Now};
use crate::model::{Invalid, Layout, Site, require};
use crate::store::{Health, Snapshot, StoreError};

/// The worker IDs that a node holds in the coordinator: at most one for each layout.
pub struct WorkerClaims {
    clock: Clock,
    claims: Vec<WorkerClaim>,
}

impl WorkerClaims {
    pub fn new(
        settings: Settings,
        site: Site,
        clock: Clock,
        rng: &mut impl Rng,
    ) -> Result<(Self, Snowflakes), Invalid> {
        let Settings {
            catalog,
            on_rollback,
        } = settings;
        let health = Health::new("coordinator");
        let shared = Arc::new(Shared {
            clock: clock.clone(),
            on_rollback,
            health,
            renewal_wanted: Default::default(),
        });
        let mut claims = Vec::new();
        for layout in catalog
            .layouts()
            .iter()
            .filter(|layout| layout.workers().is_some())
        {
            require!(
                free_workers::has_workers(layout, site),
                "site {site} owns none of the worker IDs of layout '{}'; widen its workers",
                layout.name()
            );
            let generator = Generator::new(layout.clone(), shared.clone(), SmallRng::from_rng(rng));
            if Arc::ptr_eq(layout, catalog.default_layout()) {
                generator.mark_in_use();
            }
            let rng = SmallRng::from_rng(rng);
            claims.push(WorkerClaim::new(
                generator.into(),
                shared.clone(),
                site,
                rng,
            ));
        }
        let generators = claims
            .iter()
            .map(|claim| claim.generator().clone())
            .collect();
        Ok((
            Self { clock, claims },
            Snowflakes {
                catalog,
                generators,
                shared,
            },
        ))
    }

    /// Refuses a layout whose name the coordinator knows with another shape, or a new one that
    /// has no present. Returns the layouts that it does not know.
    pub fn check_layouts(&self, snapshot: Option<&Snapshot>) -> Result<Vec<&Layout>, StoreError> {
        let mut unpinned = Vec::new();
        for layout in self.claims.iter().map(|claim| claim.generator().layout()) {
            let (name, shape) = (layout.name(), layout.shape());
            let fault = match snapshot.map_or(Ok(None), |snapshot| {
                snapshot.get::<String>(&format!("{LAYOUT_PREFIX}{name}"))
            })? {
                Some(pinned) if pinned == shape => continue,
                Some(pinned) => format!(
                    "layout '{name}' is in use as {pinned}, but is configured here as {shape}, which could \
                     repeat IDs; restore its fields, tick and epoch, or give it a new name"
                ),
                None if (layout.epoch()..layout.runs_out()).contains(&self.clock.wall()) => {
                    unpinned.push(layout);
                    continue;
                }
                None => format!(
                    "layout '{name}' only has IDs from {} until {}, and the clock says {}; correct its epoch, \
                     tick or time field, or the clock",
                    layout.epoch(),
                    layout.runs_out(),
                    self.clock.wall()
                ),
            };
            return Err(StoreError::Rejected(fault));
        }
        Ok(unpinned)
    }

    /// Ties each layout's name to its shape for good. Returns whether all are now tied.
    pub async fn pin(&self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        for layout in self.check_layouts(Some(snapshot))? {
            if !snapshot
                .swap(
                    &format!("{LAYOUT_PREFIX}{}", layout.name()),
                    &layout.shape(),
                )
                .await?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn compare_clocks(&self, serving_peers: &[Now]) {
        for claim in &self.claims {
            claim
                .generator()
                .compare_clocks(self.clock.now(), serving_peers.to_vec());
        }
    }

    /// Returns whether every ceiling that this node has written now stands.
    pub async fn repair(&self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        let mut repaired = true;
        for claim in &self.claims {
            repaired &= claim.repair(snapshot).await?;
        }
        Ok(repaired)
    }

    /// Claims and extends worker IDs, as far as `permit` allows.
    pub async fn renew(
        &mut self,
        snapshot: &mut Snapshot,
        permit: &ClaimPermit,
    ) -> Result<(), StoreError> {
        // Every claim learns of a doubt before any write can fail or take time.
        for claim in &mut self.claims {
            claim.follow_doubt(permit);
        }
        for claim in &mut self.claims {
            claim.renew(snapshot, permit).await?;
        }
        Ok(())
    }

    pub async fn release(&mut self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        for claim in &mut self.claims {
            claim.release(snapshot).await?;
        }
        Ok(())
    }
}
