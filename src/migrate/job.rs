//! The commits that one run of an import or a raise makes to a store.
//!
//! 1. Every commit that writes is counted in the store's trust record, since no node could write
//!    it back if the store forgot it.
//! 2. Such a commit also raises the revision, so a node that confirms the revision has seen it.
//! 3. Nothing is written once the store may have forgotten an earlier commit of the job.

use anyhow::{Context, ensure};

use crate::clock::UnixMs;
use crate::failover::Progress;
use crate::model::Tag;
use crate::node::Deployment;
use crate::node::report::{self, Unconfirmed};
use crate::store::{Scope, StoreError, StoreMeta, TxState};

/// One run of a tool against one store.
pub struct Job<'a> {
    pub deployment: &'a Deployment,
    /// The job's latest transaction, without its rows.
    latest: TxState,
}

impl<'a> Job<'a> {
    pub async fn start(deployment: &'a Deployment) -> Result<Self, StoreError> {
        let latest = deployment.read_meta().await?;
        Ok(Self { deployment, latest })
    }

    /// For the source of an import, which an earlier run may have sealed.
    pub async fn start_even_if_sealed(deployment: &'a Deployment) -> Result<Self, StoreError> {
        let store = &deployment.store;
        let latest = store.transact(Scope::default(), &mut |_| {}).await?;
        Ok(Self { deployment, latest })
    }

    /// The store as the job last saw it, without any rows.
    pub fn latest(&self) -> &TxState {
        &self.latest
    }

    /// Commits an edit of these tags and of the meta. The tags are sorted, without repeats.
    pub async fn commit(
        &mut self,
        tags: &[Tag],
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, StoreError> {
        self.transact(tags, |tx| {
            let before = tx.meta.clone();
            tx.meta.trust.tool_commits += 1;
            tx.meta.trust.version += 1;
            tx.meta.revision.0 += 1;
            let counted = tx.clone();
            edit(tx);
            if *tx == counted {
                tx.meta = before;
            }
        })
        .await
    }

    pub async fn edit_meta(
        &mut self,
        mut edit: impl FnMut(&mut StoreMeta) + Send,
    ) -> Result<(), StoreError> {
        self.commit(&[], |tx| edit(&mut tx.meta)).await?;
        Ok(())
    }

    /// Says that the store is whole from `now` on, unless `objection` gives a reason why not.
    pub async fn end_doubt(
        &mut self,
        now: UnixMs,
        objection: impl Fn(&StoreMeta) -> Option<String> + Sync,
    ) -> anyhow::Result<()> {
        let mut objected = None;
        self.transact(&[], |tx| {
            objected = objection(&tx.meta);
            if objected.is_none() {
                tx.meta.trust.clear(&tx.origin, now);
            }
        })
        .await?;
        ensure!(objected.is_none(), objected.unwrap_or_default());
        Ok(())
    }

    /// Waits until every live node follows all that is stored, whichever run stored it. So the
    /// repeat of an interrupted run confirms what that one did.
    pub async fn confirm(&self) -> anyhow::Result<Result<(), Unconfirmed>> {
        let tx = self.deployment.read_meta().await?;
        check_continuity(&self.latest, &tx)?;
        let coordinator = self.deployment.coordinator().await;
        let Some(coordinator) = coordinator.context("cannot list the store's nodes")? else {
            return Ok(Ok(()));
        };
        let stored = Progress {
            server: tx.server,
            revision: tx.meta.revision,
        };
        Ok(report::confirm(&coordinator, &stored, None).await)
    }

    async fn transact(
        &mut self,
        tags: &[Tag],
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, StoreError> {
        let scope = Scope {
            tags,
            lock_meta: true,
            ..Scope::default()
        };
        let mut continuity = Ok(());
        let mut guarded = |tx: &mut TxState| {
            continuity = check_continuity(&self.latest, tx);
            if continuity.is_ok() {
                edit(tx);
            }
        };
        let mut tx = self.deployment.store.transact(scope, &mut guarded).await?;
        continuity?;
        let rows = std::mem::take(&mut tx.rows);
        self.latest = tx.clone();
        Ok(TxState { rows, ..tx })
    }
}

/// Fails unless `now` is the store of `earlier`, with every commit that it had then.
fn check_continuity(earlier: &TxState, now: &TxState) -> Result<(), StoreError> {
    let same_store = now.server == earlier.server
        && now.identity == earlier.identity
        && !now.origin.differs_from(&earlier.origin)
        && now.meta.trust.tool_commits >= earlier.meta.trust.tool_commits;
    if !same_store {
        return Err(StoreError::Unavailable(
            "the database changed midway, and may have forgotten some of the work".into(),
        ));
    }
    if now.meta.sealed && !earlier.meta.sealed {
        return Err(StoreError::sealed());
    }
    Ok(())
}
