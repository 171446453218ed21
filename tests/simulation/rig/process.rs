//! One run of a node, from its start to its crash or clean stop.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use idgen::model::Token;
use idgen::node::{Deployment, Node, NodeError, Parts, report};
use idgen::store::Coordinator;
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio_util::sync::CancellationToken;

use super::link::NODE;
use super::{Backend, Cluster, Machine};

pub struct Process {
    pub id: usize,
    pub machine: Arc<Machine>,
    pub(super) cluster: Cluster,
    started: OnceLock<Result<Arc<Node>, String>>,
    token: Arc<OnceLock<Token>>,
    start_ended: CancellationToken,
    stop: CancellationToken,
    /// Follows `stop`, once the node has passed on its slots.
    ports_closed: CancellationToken,
    ended: CancellationToken,
    /// While paused, the tasks that want to run.
    paused: Mutex<Option<Vec<Waker>>>,
}

impl Process {
    pub(super) fn launch(id: usize, machine: Arc<Machine>, cluster: &Cluster) -> Arc<Self> {
        let process = Arc::new(Self {
            id,
            machine,
            cluster: cluster.clone(),
            started: OnceLock::new(),
            token: Arc::default(),
            start_ended: CancellationToken::new(),
            stop: CancellationToken::new(),
            ports_closed: CancellationToken::new(),
            ended: CancellationToken::new(),
            paused: None.into(),
        });
        let this = process.clone();
        cluster.spawn(async move {
            if let Some(Err(refusal)) = this.host(NODE.scope(this.token.clone(), this.main())).await
            {
                this.started.get_or_init(|| Err(refusal.to_string()));
            }
            this.crash();
        });
        process
    }

    async fn main(&self) -> Result<(), NodeError> {
        let (machine, setup) = (&self.machine, &self.cluster.setup);
        let [store, coordinator]: [Arc<dyn Coordinator>; 2] =
            [machine.store.clone(), machine.coordinator.clone()];
        let (sql_coordinator, etcd) = match setup.backend {
            Backend::DatabaseAndEtcd => (store, Some(coordinator)),
            Backend::File | Backend::Database => (coordinator, None),
        };
        let parts = Parts {
            deployment: Deployment {
                store: machine.store.clone(),
                sql_coordinator,
                etcd,
            },
            settings: setup.node.clone(),
            clock: machine.clock(),
            rng: StdRng::seed_from_u64(self.cluster.fresh_seed()),
            host: format!("host{}", machine.index),
            address: "10.0.0.1:6379".into(),
            advertised: setup.has_cluster_port.then(|| self.advertised()),
        };
        let (node, driver) = Node::start(parts).await?;
        self.started.get_or_init(|| Ok(node));
        self.start_ended.cancel();
        let close_ports = async {
            self.stop.cancelled().await;
            if let Some(slots) = &self.node().slots {
                slots.leave().await;
            }
            self.ports_closed.cancel();
            Ok(())
        };
        tokio::try_join!(biased; close_ports, driver.run(self.ports_closed.clone())).map(drop)
    }

    /// Runs `work` as part of this process: not while it is paused, and never after its end.
    pub(super) async fn host<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let gated = poll_fn(|context| {
            if let Some(waiting) = self.paused.lock().as_mut() {
                waiting.push(context.waker().clone());
                return Poll::Pending;
            }
            work.as_mut().poll(context)
        });
        tokio::select! {
            biased;
            () = self.ended.cancelled() => None,
            done = gated => Some(done),
        }
    }

    /// Waits until the node serves, or has refused to.
    pub async fn ready(&self) -> Result<(), String> {
        self.start_ended.cancelled().await;
        self.started
            .get()
            .cloned()
            .unwrap_or_else(|| Err("crashed".into()))
            .map(drop)
    }

    pub fn node(&self) -> &Arc<Node> {
        self.started
            .get()
            .and_then(|started| started.as_ref().ok())
            .expect("the node has started")
    }

    /// `None` until the node has first named itself to the store.
    pub fn token(&self) -> Option<Token> {
        self.token.get().copied()
    }

    pub fn is_serving(&self) -> bool {
        self.start_ended.is_cancelled() && !self.has_ended()
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled() && !self.has_ended()
    }

    pub fn has_closed_its_ports(&self) -> bool {
        self.ports_closed.is_cancelled()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub fn report_key(&self) -> String {
        report::key(self.node().token())
    }

    pub fn pause(&self) {
        self.paused.lock().get_or_insert_default();
    }

    pub fn resume(&self) {
        self.paused
            .lock()
            .take()
            .into_iter()
            .flatten()
            .for_each(Waker::wake);
    }

    pub fn crash(&self) {
        self.ended.cancel();
        self.start_ended.cancel();
    }

    pub fn begin_to_stop(&self) {
        self.stop.cancel();
    }

    pub async fn stop(&self) {
        self.begin_to_stop();
        self.ended.cancelled().await;
    }
}
