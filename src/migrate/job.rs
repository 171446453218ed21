//! The commits that one run of an import, an export or a raise makes to a store.
//!
//! 1. Every commit that writes is counted in the store's trust record, since no node could write
//!    it back if the store forgot it.
//! 2. Such a commit also raises the revision, so a node that confirms the revision has seen it.
//! 3. Nothing is written once the store may have forgotten an earlier commit of the job.

use std::time::Duration;

use anyhow::{Context, bail};

use crate::clock::UnixMs;
use crate::failover::{self, Progress};
use crate::model::{Key, Tag};
use crate::node::Deployment;
use crate::node::report::{self, Report, Unconfirmed};
use crate::store::{Scope, StoreError, StoreMeta, TxState};

/// Longer than a database lets a node's transaction sit idle.
const IN_FLIGHT_WAIT: Duration = Duration::from_secs(6);

/// Whether a job writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    /// Writes nothing, and logs each change that it would make.
    DryRun,
    /// Writes nothing, and logs only what it would refuse.
    Check,
}

/// One run of a tool against one store. If it does not write, it edits a copy of what it reads.
pub struct Job<'a> {
    pub deployment: &'a Deployment,
    pub mode: Mode,
    /// The job's latest transaction, without its rows and keys.
    latest: TxState,
}

impl<'a> Job<'a> {
    /// Starts on a store that nodes could serve from.
    pub async fn start(deployment: &'a Deployment, mode: Mode) -> Result<Self, StoreError> {
        let job = Self::start_unchecked(deployment, mode).await?;
        job.require_unsealed()?;
        job.require_trusted()?;
        Ok(job)
    }

    /// Starts on a store that may be sealed or in doubt.
    pub async fn start_unchecked(
        deployment: &'a Deployment,
        mode: Mode,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            deployment,
            mode,
            latest: read(deployment).await?,
        })
    }

    pub fn require_unsealed(&self) -> Result<(), StoreError> {
        if self.meta().sealed {
            return Err(StoreError::sealed());
        }
        Ok(())
    }

    pub fn require_trusted(&self) -> Result<(), StoreError> {
        failover::check(&self.latest)
    }

    /// The meta as the job last saw it.
    pub fn meta(&self) -> &StoreMeta {
        &self.latest.meta
    }

    /// Commits an edit of these tags and of the meta. The tags are sorted, without repeats.
    pub async fn commit(
        &mut self,
        tags: &[Tag],
        edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, StoreError> {
        self.commit_counted(tags, &[], edit).await
    }

    /// As [`Self::commit`], for keys. It is only for a job that writes.
    pub async fn commit_keys(
        &mut self,
        keys: &[(Tag, Key)],
        edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, StoreError> {
        self.commit_counted(&[], keys, edit).await
    }

    async fn commit_counted(
        &mut self,
        tags: &[Tag],
        keys: &[(Tag, Key)],
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, StoreError> {
        self.transact(tags, keys, |tx| {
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

    /// Commits an edit of the meta, unless a live node could not read the store afterwards.
    pub async fn edit_meta(&mut self, edit: impl Fn(&mut StoreMeta) + Sync) -> anyhow::Result<()> {
        let mut edited = self.meta().clone();
        edit(&mut edited);
        if edited.format() > self.meta().format()
            && let Some(node) = self.node_older_than(edited.format()).await?
        {
            bail!(
                "this needs a store of format {}, which would stop the older idgen at {} on {}; \
                 upgrade or stop every such node first",
                edited.format(),
                node.address,
                node.host
            );
        }
        self.commit(&[], |tx| edit(&mut tx.meta)).await?;
        Ok(())
    }

    /// A live node that cannot read a store of this format, if there is one.
    pub async fn node_older_than(&self, format: u64) -> Result<Option<Report>, StoreError> {
        let nodes = self.deployment.live_nodes().await?;
        let mut reports = nodes.into_iter().map(|peer| peer.report);
        Ok(reports.find(|report| report.format < format))
    }

    /// Says that the store is whole from `now` on, unless `objection` gives a reason why not.
    pub async fn end_doubt(
        &mut self,
        now: UnixMs,
        objection: impl Fn(&StoreMeta) -> Option<String> + Sync,
    ) -> anyhow::Result<()> {
        let mut objected = None;
        let clear = |tx: &mut TxState| {
            objected = objection(&tx.meta);
            if objected.is_none() {
                tx.meta.trust.clear(&tx.origin, now);
            }
        };
        self.transact(&[], &[], clear).await?;
        match objected {
            Some(why) => bail!(why),
            None => Ok(()),
        }
    }

    /// Waits for the transactions that read the meta before the job's last commit, and may be
    /// creating a tag. SQLite has one writer at a time, and so has none.
    pub async fn wait_for_commits_in_flight(&self) -> Result<(), StoreError> {
        // A node that is cut off from etcd is not live, and yet reaches the store.
        let may_have_nodes =
            self.deployment.etcd.is_some() || !self.deployment.live_nodes().await?.is_empty();
        if self.mode == Mode::Write && self.latest.server.can_fail_over() && may_have_nodes {
            tokio::time::sleep(IN_FLIGHT_WAIT).await;
        }
        Ok(())
    }

    /// Fails unless the store still has all that the job has read and written.
    pub async fn verify(&self) -> Result<TxState, StoreError> {
        let tx = read(self.deployment).await?;
        if self.mode == Mode::Write {
            check_continuity(&self.latest, &tx)?;
        }
        Ok(tx)
    }

    /// Waits until every live node follows all that is stored, whichever run stored it. So the
    /// repeat of an interrupted run confirms what that one did.
    pub async fn confirm(&self) -> anyhow::Result<Confirmation> {
        let tx = self.verify().await?;
        let coordinator = self.deployment.coordinator().await;
        let coordinator = coordinator.context("cannot list the store's nodes")?;
        let (Mode::Write, Some(coordinator)) = (self.mode, coordinator) else {
            return Ok(Confirmation::Complete);
        };
        let stored = Progress {
            server: tx.server,
            revision: tx.meta.revision,
            provisional: true,
        };
        match report::confirm(&coordinator, &stored, None).await {
            Ok(()) => Ok(Confirmation::Complete),
            Err(why) => Ok(Confirmation::Missing(why)),
        }
    }

    async fn transact(
        &mut self,
        tags: &[Tag],
        keys: &[(Tag, Key)],
        mut edit: impl FnMut(&mut TxState) + Send,
    ) -> Result<TxState, StoreError> {
        let store = &self.deployment.store;
        let mut tx = if self.mode == Mode::Write {
            let scope = Scope {
                tags,
                keys,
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
            let tx = store.transact(scope, &mut guarded).await?;
            continuity?;
            tx
        } else {
            let mut tx = TxState {
                rows: store.read(tags).await?,
                ..self.latest.clone()
            };
            edit(&mut tx);
            tx
        };
        let (rows, keys) = (std::mem::take(&mut tx.rows), std::mem::take(&mut tx.keys));
        self.latest = tx.clone();
        Ok(TxState { rows, keys, ..tx })
    }
}

/// Whether every live node has confirmed a job's commits.
#[must_use]
pub enum Confirmation {
    Complete,
    Missing(Unconfirmed),
}

impl Confirmation {
    pub fn require(self) -> Result<(), Unconfirmed> {
        match self {
            Self::Complete => Ok(()),
            Self::Missing(why) => Err(why),
        }
    }
}

async fn read(deployment: &Deployment) -> Result<TxState, StoreError> {
    let store = &deployment.store;
    store.transact(Scope::default(), &mut |_| {}).await
}

/// Fails unless `now` is the store of `earlier`, with every commit that it had then. The error is
/// never `Rejected`, which would blame a tag.
fn check_continuity(earlier: &TxState, now: &TxState) -> Result<(), StoreError> {
    let (trust, earlier_trust) = (&now.meta.trust, &earlier.meta.trust);
    let why = if now.server != earlier.server
        || now.identity != earlier.identity
        || now.origin.differs_from(&earlier.origin)
        || trust.tool_commits < earlier_trust.tool_commits
    {
        "the database changed midway, and may have forgotten some of the work"
    } else if now.meta.sealed && !earlier.meta.sealed {
        "the store was sealed midway"
    } else if failover::check(now).is_err() && failover::check(earlier).is_ok() {
        "the store fell into doubt midway"
    } else {
        return Ok(());
    };
    Err(StoreError::Unavailable(why.into()))
}
