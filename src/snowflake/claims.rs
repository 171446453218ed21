//! Everything that a node's layouts need of the coordinator.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::sync::Notify;
use tracing::warn;

use super::claim::WorkerClaim;
use super::default_layout::Lanes;
use super::record::LAYOUT_PREFIX;
use super::{Generator, Settings, Shared, Snowflakes, free_workers};
use crate::clock::Clock;
use crate::failover::ClaimPermit;
use crate::model::{Invalid, Layout, Shape, Site};
use crate::store::{Health, Snapshot, StoreError};

/// The worker IDs that a node holds in the coordinator: at most one for each layout.
pub struct WorkerClaims {
    shared: Arc<Shared>,
    claims: Vec<WorkerClaim>,
}

impl WorkerClaims {
    /// Makes the claims, and the generators that they supply.
    pub fn new(
        settings: Settings,
        site: Site,
        clock: Clock,
        rng: &mut impl Rng,
    ) -> Result<(Self, Snowflakes), Invalid> {
        let shared = Arc::new(Shared {
            catalog: settings.catalog,
            site,
            clock,
            on_rollback: settings.on_rollback,
            health: Health::new("coordinator"),
            renewal_wanted: Notify::new(),
        });
        let mut claims = Vec::new();
        for layout in shared.catalog.layouts() {
            let is_default = shared.catalog.is_default(layout);
            if !free_workers::has_workers(layout, site) {
                // A site may be too wide for a layout, and still serve everything else. But a
                // default whose `workers` leave the site out is a mistake in the configuration.
                if is_default && layout.has_narrowed_workers() {
                    return Err(shared.cannot_issue(layout));
                } else if is_default {
                    warn!("{}", shared.cannot_issue(layout));
                }
                continue;
            }
            let generator = Generator::new(layout.clone(), shared.clone(), SmallRng::from_rng(rng));
            if is_default {
                generator.mark_in_use();
            }
            let rng = SmallRng::from_rng(rng);
            claims.push(WorkerClaim::new(generator.into(), shared.clone(), rng));
        }
        let snowflakes = Snowflakes {
            generators: claims.iter().map(WorkerClaim::generator).cloned().collect(),
            shared: shared.clone(),
        };
        Ok((Self { shared, claims }, snowflakes))
    }

    /// Refuses what [`Self::register_layouts`] would refuse, and writes nothing.
    pub fn check_layouts(&self, snapshot: Option<&Snapshot>) -> Result<(), StoreError> {
        self.unpinned(snapshot)?;
        if let Some(snapshot) = snapshot {
            self.new_lanes(snapshot)?;
        }
        Ok(())
    }

    /// Ties each layout's name to its shape for good, and records which is the default. Returns
    /// whether that is done, which it is unless another node wrote first.
    pub async fn register_layouts(&self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        // Both are checked before either is written, so that a refused node pins no name.
        let unpinned = self.unpinned(Some(snapshot))?;
        let lanes = self.new_lanes(snapshot)?;
        for layout in unpinned {
            if !snapshot.swap(&pin_key(layout), &layout.shape()).await? {
                return Ok(false);
            }
        }
        match lanes {
            Some(lanes) => lanes.store(snapshot).await,
            None => Ok(true),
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

    /// Stops issuing, and frees every worker ID at once.
    pub async fn release(&mut self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        for claim in &mut self.claims {
            claim.release(snapshot).await?;
        }
        Ok(())
    }

    fn new_lanes(&self, snapshot: &Snapshot) -> Result<Option<Lanes>, StoreError> {
        let layout = self.shared.catalog.default_layout();
        Lanes::admit(snapshot, layout, self.shared.clock.wall())
    }

    /// The layouts that the coordinator does not know. Refuses one that it knows with another
    /// shape, and a new one that cannot issue an ID now, unless that is only kept for decoding.
    fn unpinned(&self, snapshot: Option<&Snapshot>) -> Result<Vec<&Layout>, StoreError> {
        let (now, mut unpinned) = (self.shared.clock.wall(), Vec::new());
        for layout in self.claims.iter().map(|claim| claim.generator().layout()) {
            let (name, shape) = (layout.name(), layout.shape());
            let pinned = match snapshot {
                Some(snapshot) => snapshot.get::<Shape>(&pin_key(layout))?,
                None => None,
            };
            match pinned {
                Some(pinned) if pinned == shape => {}
                Some(pinned) => {
                    return Err(StoreError::Rejected(format!(
                        "layout '{name}' is in use as {pinned}, but is configured here as \
                         {shape}, which could repeat IDs; restore its fields, tick and epoch, or \
                         give it a new name and keep its IDs in another column"
                    )));
                }
                None if (layout.epoch()..layout.runs_out()).contains(&now) => unpinned.push(layout),
                None if now >= layout.runs_out() && !self.shared.catalog.is_default(layout) => {}
                None => {
                    return Err(StoreError::Rejected(format!(
                        "layout '{name}' only has IDs from {} until {}, and the clock says \
                         {now}; correct its epoch, tick or time field, or the clock",
                        layout.epoch(),
                        layout.runs_out(),
                    )));
                }
            }
        }
        Ok(unpinned)
    }
}

fn pin_key(layout: &Layout) -> String {
    format!("{LAYOUT_PREFIX}{}", layout.name())
}
