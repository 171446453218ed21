//! Which of a layout's worker IDs could be claimed: those whose ceiling is behind the clock.

use std::collections::BTreeMap;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::SnowflakeError;
use super::record::{self, WorkerRecord};
use crate::clock::UnixMs;
use crate::model::{Layout, Site, Tick, WorkerId};
use crate::store::{Snapshot, StoreError};

/// Enough for nodes that claim at the same moment to spread over.
const CANDIDATES: usize = 32;

/// After a few misses, a new listing is worth more than another guess.
const RANDOM_PICKS: usize = 2;

/// The worker IDs of a layout that this site could claim at one moment.
pub struct FreeWorkers {
    total: u64,
    pub free: u64,
    /// The lowest free worker IDs, so that few ever get a record, each with its ceiling.
    candidates: Vec<(WorkerId, UnixMs)>,
    earliest_ceiling: UnixMs,
}

/// The worker IDs of a layout that a site may claim, as the site's ordinals of `worker + count`.
/// The shift is there because worker IDs, unlike IDs, begin at 0.
fn ordinals(layout: &Layout, site: Site) -> std::ops::Range<u64> {
    let workers = layout
        .workers()
        .map_or(0..0, |workers| *workers.start()..*workers.end() + 1);
    let ordinal = |bound| site.ordinal(bound + site.stride() - 1) + 1;
    ordinal(workers.start)..ordinal(workers.end)
}

pub fn has_workers(layout: &Layout, site: Site) -> bool {
    !ordinals(layout, site).is_empty()
}

impl FreeWorkers {
    /// Takes time in proportion to the records, however many worker IDs the layout has.
    pub fn find(
        snapshot: &Snapshot,
        layout: &Layout,
        site: Site,
        now: UnixMs,
    ) -> Result<Self, StoreError> {
        let before_epoch = layout.start_of(Tick(-1));
        let forgotten = snapshot
            .get::<UnixMs>(record::FORGOTTEN_CEILING)?
            .map_or(before_epoch, |ceiling| ceiling.plus(layout.borrow()));
        let mut recorded = BTreeMap::new();
        for entry in snapshot.under::<WorkerRecord>(&record::prefix(layout)) {
            let (name, record) = entry?;
            if let Ok(worker) = name.parse()
                && site.owns(worker)
                && layout.workers().is_some_and(|all| all.contains(&worker))
            {
                recorded.insert(WorkerId(worker), record.ceiling.max(forgotten));
            }
        }
        let unrecorded = snapshot
            .get::<WorkerRecord>(record::UNRECORDED)?
            .map_or(before_epoch, |record| record.ceiling);
        let unrecorded = unrecorded.max(forgotten).max(before_epoch);
        let is_free = |ceiling: &UnixMs| layout.tick_at(*ceiling) < layout.tick_at(now);

        let ordinals = ordinals(layout, site);
        let total = ordinals.end - ordinals.start;
        let fresh = total - recorded.len() as u64;
        let unused = ordinals.map(|ordinal| WorkerId(site.id(ordinal) - site.stride()));
        let unused = unused
            .filter(|worker| !recorded.contains_key(worker))
            .map(|worker| (worker, unrecorded));
        let all = || recorded.iter().map(|(&worker, &ceiling)| (worker, ceiling));
        let mut candidates: Vec<_> = all()
            .chain(unused.take(CANDIDATES))
            .filter(|(_, at)| is_free(at))
            .collect();
        candidates.truncate(CANDIDATES);
        Ok(Self {
            total,
            free: recorded.values().filter(|at| is_free(at)).count() as u64
                + if is_free(&unrecorded) { fresh } else { 0 },
            candidates,
            earliest_ceiling: recorded
                .values()
                .copied()
                .chain((fresh > 0).then_some(unrecorded))
                .min()
                .unwrap_or(now),
        })
    }

    /// What to try, in order. A miss on the lowest shows that other nodes are claiming too, and
    /// they would all miss again on the second lowest.
    pub fn candidates(&self, rng: &mut impl Rng) -> Vec<(WorkerId, UnixMs)> {
        let Some((lowest, rest)) = self.candidates.split_first() else {
            return Vec::new();
        };
        std::iter::once(lowest)
            .chain(rest.sample(rng, RANDOM_PICKS))
            .copied()
            .collect()
    }

    /// What to tell a request that needs a worker ID, if none is free.
    pub fn refusal(&self, layout: &Layout) -> Option<SnowflakeError> {
        (self.free == 0).then(|| SnowflakeError::NoFreeWorker {
            layout: layout.name().into(),
            count: self.total,
            until: self.earliest_ceiling,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Catalog;

    #[test]
    fn a_site_claims_the_worker_ids_that_it_owns_within_the_range() {
        for (range, index, count, expected) in [
            ("0-3", 0, 1, vec![0, 1, 2, 3]),
            ("0-7", 0, 3, vec![0, 3, 6]),
            ("4-10", 1, 3, vec![4, 7, 10]),
            ("5-6", 1, 3, vec![]),
        ] {
            let spec = toml::from_str(&format!("[a]\npreset = 'js'\nworkers = '{range}'")).unwrap();
            let (catalog, site) = (
                Catalog::new(&spec, "a").unwrap(),
                Site::new(index, count).unwrap(),
            );
            let workers = ordinals(catalog.default_layout(), site)
                .map(|ordinal| site.id(ordinal) - site.stride());
            assert_eq!(workers.collect::<Vec<_>>(), expected);
        }
    }
}
