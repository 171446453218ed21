//! Rewrites a coordinator's worker records from outside its nodes.
//!
//! Every record written has a new owner. So its node stops using the worker ID at its next
//! heartbeat, and can neither extend the ceiling nor lower it.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;

use crate::clock::UnixMs;
use crate::model::Token;
use crate::node::identity::VerifiedCoordinator;
use crate::snowflake::record::{FORGOTTEN_CEILING, UNRECORDED, WORKER_PREFIX, WorkerRecord};
use crate::store::{Snapshot, StoreError};

/// The ceilings in a coordinator, by key.
#[derive(Default)]
pub struct Ceilings(BTreeMap<String, UnixMs>);

impl Ceilings {
    pub fn of(snapshot: &Snapshot) -> Result<Self, StoreError> {
        let mut ceilings = BTreeMap::new();
        for entry in snapshot.under::<WorkerRecord>(WORKER_PREFIX) {
            let (name, record) = entry?;
            ceilings.insert(format!("{WORKER_PREFIX}{name}"), record.ceiling);
        }
        Ok(Self(ceilings))
    }

    /// What binds the worker ID of this key, whether it has a record or not.
    pub fn get(&self, key: &str) -> Option<UnixMs> {
        self.0.get(key).or(self.0.get(UNRECORDED)).copied()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Gives each record, and each key of `also`, the ceiling that `wanted` makes of its present one,
/// or leaves it alone for `None`. No ceiling falls. Records that nodes add meanwhile are included.
pub async fn rewrite(
    coordinator: &VerifiedCoordinator,
    also: &[&str],
    rng: &mut impl Rng,
    wanted: impl Fn(&str, Option<UnixMs>) -> Option<UnixMs>,
) -> Result<(), StoreError> {
    let mut done = BTreeSet::new();
    loop {
        let mut snapshot = coordinator.snapshot_even_if_sealed().await?;
        let present = Ceilings::of(&snapshot)?;
        let mut keys: Vec<_> = present.keys().chain(also.iter().copied()).collect();
        // A node that loses its worker ID at once claims one that has no record. So the ceiling
        // that binds those is written first.
        keys.sort_by_key(|key| (*key != UNRECORDED, *key));
        keys.dedup();
        keys.retain(|key| !done.contains(*key));
        if keys.is_empty() {
            return Ok(());
        }
        for key in keys {
            let old = present.get(key);
            if let Some(new) = wanted(key, old) {
                let record = WorkerRecord {
                    owner: Token::random(rng),
                    ceiling: new.max(old.unwrap_or(new)),
                };
                if !snapshot.swap(key, &record).await? {
                    continue;
                }
            }
            done.insert(key.to_string());
        }
    }
}

/// Raises the entry [`FORGOTTEN_CEILING`] to at least `ceiling`.
pub async fn raise_forgotten(
    coordinator: &VerifiedCoordinator,
    ceiling: UnixMs,
) -> Result<(), StoreError> {
    loop {
        let mut snapshot = coordinator.snapshot_even_if_sealed().await?;
        if snapshot.get(FORGOTTEN_CEILING)? >= Some(ceiling)
            || snapshot.swap(FORGOTTEN_CEILING, &ceiling).await?
        {
            return Ok(());
        }
    }
}
