//! Copies what keeps snowflakes unique from one coordinator to another: the layouts' shapes and
//! the workers' ceilings.

use anyhow::ensure;
use rand::Rng;
use tracing::warn;

use crate::migrate::ceilings::{self, Ceilings};
use crate::model::Token;
use crate::node::identity::VerifiedCoordinator;
use crate::node::report;
use crate::snowflake::copy_defaults;
use crate::snowflake::record::{FORGOTTEN_CEILING, LAYOUT_PREFIX};
use crate::store::{Snapshot, StoreError};

/// With a source's identity, the key that says that its ceilings are in the target.
const COPIED_PREFIX: &str = "import/ceilings/";

/// The source's layouts that the target lacks, as keys and shapes. One that has another shape in
/// the target is an error.
pub fn missing_layouts(
    theirs: &Snapshot,
    ours: &Snapshot,
) -> anyhow::Result<Vec<(String, String)>> {
    let mut missing = Vec::new();
    for layout in theirs.under::<String>(LAYOUT_PREFIX) {
        let (name, shape) = layout?;
        let key = format!("{LAYOUT_PREFIX}{name}");
        match ours.get::<String>(&key)? {
            None => missing.push((key, shape)),
            Some(registered) => ensure!(
                registered == shape,
                "layout '{name}' is {shape} in the source but {registered} here, which could \
                 repeat IDs; import into a new store"
            ),
        }
    }
    Ok(missing)
}

pub async fn copy_layouts(
    theirs: &Snapshot,
    coordinator: &VerifiedCoordinator,
) -> anyhow::Result<()> {
    loop {
        let mut ours = coordinator.snapshot().await?;
        for (key, shape) in missing_layouts(theirs, &ours)? {
            ours.swap(&key, &shape).await?;
        }
        copy_defaults(theirs, &mut ours).await?;
        if !ours.is_stale() {
            return Ok(());
        }
    }
}

/// A node of the target that holds one of the source's worker IDs knows nothing of the ticks used
/// there, so the first import takes the worker ID from it even if its own ceiling is the higher.
pub async fn copy_ceilings(
    theirs: &Snapshot,
    source: Token,
    coordinator: &VerifiedCoordinator,
    rng: &mut impl Rng,
) -> Result<(), StoreError> {
    if let Some(forgotten) = theirs.get(FORGOTTEN_CEILING)? {
        ceilings::raise_forgotten(coordinator, forgotten).await?;
    }
    let (theirs, ours) = (Ceilings::of(theirs)?, coordinator.snapshot().await?);
    let copied = format!("{COPIED_PREFIX}{source}");
    let is_first = ours.get::<bool>(&copied)?.is_none();
    if is_first && !theirs.is_empty() && !report::live(&ours)?.is_empty() {
        warn!(
            "this store has live nodes; any snowflakes that they made while the source served may \
             be duplicates"
        );
    }
    let wanted = |key: &str, ours| {
        theirs
            .get(key)
            .filter(|ceiling| is_first || Some(*ceiling) > ours)
    };
    let keys: Vec<_> = theirs.keys().collect();
    ceilings::rewrite(coordinator, &keys, rng, wanted).await?;
    loop {
        if coordinator.snapshot().await?.swap(&copied, &true).await? {
            return Ok(());
        }
    }
}
