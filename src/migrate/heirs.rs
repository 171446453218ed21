//! The stores that a sealed store was imported into. Two of them that could issue the same ID would
//! both continue from the same counters, so the second is refused.

use anyhow::bail;

use crate::model::Site;
use crate::node::Deployment;
use crate::node::identity::StoreIdentity;
use crate::store::Snapshot;

const HEIRS: &str = "import/heirs";

pub async fn check(source: &Deployment, heir: &StoreIdentity) -> anyhow::Result<()> {
    with(&Snapshot::list(&source.sql_coordinator, HEIRS).await?, heir).map(drop)
}

pub async fn add(source: &Deployment, heir: &StoreIdentity) -> anyhow::Result<()> {
    loop {
        let mut snapshot = Snapshot::list(&source.sql_coordinator, HEIRS).await?;
        let heirs = with(&snapshot, heir)?;
        if snapshot.swap(HEIRS, &heirs).await? {
            return Ok(());
        }
    }
}

/// The heirs in the view, and this one.
fn with(snapshot: &Snapshot, heir: &StoreIdentity) -> anyhow::Result<Vec<StoreIdentity>> {
    let mut heirs: Vec<StoreIdentity> = snapshot.get(HEIRS)?.unwrap_or_default();
    heirs.retain(|other| other.id != heir.id);
    if let Some(other) = heirs
        .iter()
        .find(|other| ids_of(heir.site, other.site).any(|id| other.site.owns(id)))
    {
        bail!(
            "the source was already imported into another store (site {}), which would issue the same IDs as \
             this one; import from that store instead",
            other.site
        );
    }
    heirs.push(*heir);
    Ok(heirs)
}

/// Whether `outer` owns every ID of `inner`.
pub fn covers(outer: Site, inner: Site) -> bool {
    ids_of(inner, outer).all(|id| outer.owns(id))
}

/// Enough of a site's IDs to show every remainder that they leave by the other's stride.
fn ids_of(site: Site, other: Site) -> impl Iterator<Item = u64> {
    (1..=other.stride()).map(move |ordinal| site.id(ordinal))
}
