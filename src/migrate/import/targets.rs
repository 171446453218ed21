//! The stores that a sealed store was imported into. Two of them that could issue the same ID would
//! both continue from the same counters, so the second is refused.

use anyhow::bail;

use crate::model::Site;
use crate::node::Deployment;
use crate::node::identity::StoreIdentity;
use crate::store::Snapshot;

/// The key of the list, in the sealed store.
const KEY: &str = "import/heirs";

pub async fn check(source: &Deployment, target: &StoreIdentity) -> anyhow::Result<()> {
    with(&Snapshot::list(&source.sql_coordinator, KEY).await?, target)?;
    Ok(())
}

pub async fn add(source: &Deployment, target: &StoreIdentity) -> anyhow::Result<()> {
    loop {
        let mut snapshot = Snapshot::list(&source.sql_coordinator, KEY).await?;
        let targets = with(&snapshot, target)?;
        if snapshot.swap(KEY, &targets).await? {
            return Ok(());
        }
    }
}

/// The targets in the snapshot, and this one.
fn with(snapshot: &Snapshot, target: &StoreIdentity) -> anyhow::Result<Vec<StoreIdentity>> {
    let mut targets: Vec<StoreIdentity> = snapshot.get(KEY)?.unwrap_or_default();
    targets.retain(|other| other.id != target.id);
    let shares_ids =
        |other: &&StoreIdentity| ids_of(target.site, other.site).any(|id| other.site.owns(id));
    if let Some(other) = targets.iter().find(shares_ids) {
        bail!(
            "the source was already imported into another store (site {}), which would issue the \
             same IDs as this one; import from that store instead",
            other.site
        );
    }
    targets.push(*target);
    Ok(targets)
}

/// Whether `outer` owns every ID of `inner`.
pub fn covers(outer: Site, inner: Site) -> bool {
    ids_of(inner, outer).all(|id| outer.owns(id))
}

/// Enough of a site's IDs to show every remainder that they leave by the other's stride.
fn ids_of(site: Site, other: Site) -> impl Iterator<Item = u64> {
    (1..=other.stride()).map(move |ordinal| site.id(ordinal))
}
