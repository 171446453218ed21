//! The person who looks after the cluster, and knows what the store has lost.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use idgen::failover::Replication;
use idgen::migrate::Mode;
use idgen::migrate::raise::{self, Margins, Pause};
use idgen::model::{Glob, Token};
use idgen::node::Deployment;
use idgen::store::Coordinator;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::{Backend, Cluster, Link, START};

impl Cluster {
    /// The deployment as a tool sees it, over links that never fail.
    pub fn deployment(&self) -> Deployment {
        let [store, etcd] = [&self.store, &self.coordinator].map(|to| Link::new(to, 0));
        let has_etcd = self.setup.backend == Backend::DatabaseAndEtcd;
        Deployment {
            store: store.clone(),
            sql_coordinator: store,
            etcd: has_etcd.then_some(etcd as Arc<dyn Coordinator>),
        }
    }

    /// `idgen raise`, with the smallest margins that cover what was lost.
    pub async fn raise(&self) -> Result<(), String> {
        let now = START.plus(self.began.elapsed());
        let margins = {
            let mut store = self.store.lock();
            let rows = store.data().rows.clone();
            let lost = store.losses.highest.iter().map(|(tag, highest)| {
                highest.saturating_sub(rows.get(tag).map_or(0, |row| row.max_id))
            });
            let stride = self.setup.node.segments.site.stride();
            let latest_ceiling = store.losses.latest_ceiling.unwrap_or(now);
            Margins {
                ids: lost.fold(1, u64::max).div_ceil(stride).into(),
                may_exhaust: vec![Glob::new(b"*")],
                pause: Some(Pause {
                    ahead: latest_ceiling.since(now),
                    borrow: Duration::ZERO,
                }),
            }
        };
        self.history.lock().forget_changes();
        self.history.lock().keys.has_margin = true;
        let (target, settings) = (self.deployment(), &self.setup.node.segments);
        let mut rng = SmallRng::seed_from_u64(self.fresh_seed());
        let raised = raise::run(&target, settings, &margins, now, Mode::Write, &mut rng).await;
        raised.map(drop).map_err(|error| format!("{error:#}"))
    }

    /// `idgen raise --nothing-lost`.
    pub async fn raise_with_nothing_lost(&self) -> Result<(), String> {
        let now = START.plus(self.began.elapsed());
        let raised = raise::nothing_lost(&self.deployment(), now, Mode::Write).await;
        raised.map_err(|error| format!("{error:#}"))
    }

    /// The nodes whose processes have not ended.
    pub fn living_nodes(&self) -> BTreeSet<Token> {
        let processes = self.processes();
        processes
            .iter()
            .filter_map(|process| process.token())
            .collect()
    }

    /// Whether the living nodes can be unable to make the store whole.
    pub fn has_cause_for_doubt(&self) -> bool {
        let (alive, settings) = (self.living_nodes(), &self.setup.node);
        let mut store = self.store.lock();
        let registered: BTreeSet<_> = store.data().commits.keys().copied().collect();
        let Some(changes) = &store.losses.unsettled else {
            return false;
        };
        let is_excused = settings.replication == Replication::Synchronous
            && !changes.restored
            && !changes.lost_commits;
        let all_live = changes.involved.is_subset(&alive) && registered.is_subset(&alive);
        let evicts = settings.segments.max_tags < 100;
        changes.lost_tool_commits
            || changes
                .members
                .iter()
                .any(|members| members.is_disjoint(&alive))
            || (evicts && changes.lost_commits)
            || !(all_live || is_excused)
    }
}
