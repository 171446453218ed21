//! The stores that a sealed store was imported into. Two of them that could issue the same ID would
//! both continue from the same counters, so the second is refused.

use anyhow::bail;

use crate::model::Site;
use crate::node::Deployment;
use crate::node::identity::StoreIdentity;
use crate::store::View;

const HEIRS: &str = "import/heirs";

pub async fn check(source: &Deployment, heir: &StoreIdentity) -> anyhow::Result<()> {
    with(&View::list(&source.entries, HEIRS).await?, heir).map(drop)
}

pub async fn add(source: &Deployment, heir: &StoreIdentity) -> anyhow::Result<()> {
    loop {
        let mut view = View::list(&source.entries, HEIRS).await?;
        let heirs = with(&view, heir)?;
        if view.swap(HEIRS, &heirs).await? {
            return Ok(());
        }
    }
}

/// The heirs in the view, and this one.
fn with(view: &View, heir: &StoreIdentity) -> anyhow::Result<Vec<StoreIdentity>> {
    let mut heirs: Vec<StoreIdentity> = view.get(HEIRS)?.unwrap_or_default();
    heirs.retain(|other| other.id != heir.id);
    if let Some(other) =
        heirs.iter().find(|other| ids_of(heir.site, other.site).any(|id| other.site.owns(id)))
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
