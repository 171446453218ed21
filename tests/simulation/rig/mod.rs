//! A cluster of real nodes in one thread, on a clock that skips ahead whenever all of them wait.

mod client;
mod database;
mod keys;
mod link;
mod losses;
mod machine;
mod operator;
mod process;
mod routed;
mod setup;
mod transactions;

use std::ops::Deref;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

pub use client::field;
pub use database::Data;
use database::Database;
use idgen::model::{Tag, TagRow, Token};
use idgen::node::identity::StoreIdentity;
use idgen::segment;
pub use link::{CLEAR, Fault, Link, Weather};
pub use machine::{Machine, START};
use parking_lot::Mutex;
pub use process::Process;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
pub use setup::{Backend, Setup};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::checker::History;

#[derive(Clone)]
pub struct Cluster(Arc<World>);

pub struct World {
    pub setup: Setup,
    pub store: Arc<Mutex<Database>>,
    /// The store again, unless there is an etcd.
    pub coordinator: Arc<Mutex<Database>>,
    pub history: Mutex<History>,
    began: Instant,
    machines: Mutex<Vec<Arc<Machine>>>,
    processes: Mutex<Vec<Arc<Process>>>,
    tasks: Mutex<JoinSet<()>>,
    rng: Mutex<SmallRng>,
}

/// Plays a story on a new cluster, and fails if what its clients saw breaks a promise.
pub fn simulate(setup: Setup, story: impl AsyncFnOnce(&Cluster)) -> History {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    let history = runtime.unwrap().block_on(async {
        let cluster = Cluster::new(setup).await;
        timeout(secs(4 * 3600), story(&cluster))
            .await
            .expect("the story never ended");
        cluster.end().await
    });
    history
        .check()
        .unwrap_or_else(|violation| panic!("{violation}"));
    history
}

impl Cluster {
    async fn new(setup: Setup) -> Self {
        let store = Arc::new(Mutex::new(Database::new(setup.backend != Backend::File)));
        let has_etcd = setup.backend == Backend::DatabaseAndEtcd;
        let coordinator = if has_etcd {
            Arc::new(Database::new(false).into())
        } else {
            store.clone()
        };
        let rng = SmallRng::seed_from_u64(setup.seed);
        let mut history = History::default();
        for (name, options) in &setup.tags {
            history.declare(name, options.start, options.max, options.strict);
        }
        let cluster = Self(Arc::new(World {
            setup,
            store,
            coordinator,
            history: history.into(),
            began: Instant::now(),
            machines: Mutex::default(),
            processes: Mutex::default(),
            tasks: Mutex::default(),
            rng: rng.into(),
        }));
        let [id, secret] = [(); 2].map(|()| Token::random(&mut *cluster.rng.lock()));
        let segment::Settings { site, table, .. } = cluster.setup.node.segments;
        let identity = StoreIdentity { id, site, table };
        cluster.deployment().init(identity, secret).await.unwrap();
        cluster
    }

    /// Ends every task, and passes on a panic in any of them.
    async fn end(self) -> History {
        self.processes.lock().clear();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.abort_all();
        while let Some(ended) = tasks.join_next().await {
            if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                resume_unwind(panic);
            }
        }
        std::mem::take(&mut self.history.lock())
    }

    pub fn machine(&self, index: usize) -> Arc<Machine> {
        let mut machines = self.machines.lock();
        for index in machines.len()..=index {
            let [store, coordinator] =
                [&self.store, &self.coordinator].map(|to| Link::new(to, self.fresh_seed()));
            machines.push(Machine::new(index, store, coordinator, self.began));
        }
        machines[index].clone()
    }

    /// Begins to start a node on a machine.
    pub fn launch(&self, machine: usize) -> Arc<Process> {
        let mut processes = self.processes.lock();
        let process = Process::launch(processes.len(), self.machine(machine), self);
        processes.push(process.clone());
        process
    }

    pub async fn start(&self, machine: usize) -> Arc<Process> {
        let process = self.launch(machine);
        process.ready().await.unwrap();
        process
    }

    /// Those that have not ended.
    pub fn processes(&self) -> Vec<Arc<Process>> {
        self.processes
            .lock()
            .iter()
            .filter(|process| !process.has_ended())
            .cloned()
            .collect()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().spawn(task);
    }

    pub fn row(&self, name: &str) -> TagRow {
        self.store.lock().data().rows[&tag(name)].clone()
    }

    fn site_index(&self) -> u64 {
        self.setup
            .node
            .segments
            .site
            .to_string()
            .split_once('/')
            .unwrap()
            .0
            .parse()
            .unwrap()
    }

    fn fresh_seed(&self) -> u64 {
        self.rng.lock().random()
    }
}

impl Deref for Cluster {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

pub fn tag(name: &str) -> Tag {
    Tag::parse(name.as_bytes()).unwrap()
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}
