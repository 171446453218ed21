//! Faults, one after another, each left in place while the next ones happen.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::database::Copies;
use super::pick;
use crate::rig::{Backend, CLEAR, Cluster, Process, Weather, ms, secs};

pub struct Saboteur {
    cluster: Cluster,
    /// The latest on each machine.
    processes: Vec<Arc<Process>>,
    copies: Copies,
    rng: SmallRng,
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Crash,
    Stop,
    Pause,
    StepClock,
    Weather,
    /// Long enough for the node's report, and perhaps its ceilings, to lapse.
    LongSilence,
    Mend,
    /// Lets the replica fall behind, and takes a backup.
    Copy,
    /// Restarts, promotes or restores the database.
    ChangeDatabase,
    /// The same, after every node has been without it for up to two minutes.
    LongOutage,
    DiskSnapshot,
    /// The operator ends a doubt without waiting for the nodes.
    Raise,
}

impl Saboteur {
    pub fn new(cluster: &Cluster, machines: usize, rng: SmallRng) -> Self {
        Self {
            cluster: cluster.clone(),
            processes: (0..machines).map(|index| cluster.launch(index)).collect(),
            copies: Copies::default(),
            rng,
        }
    }

    pub async fn run(&mut self) {
        use Act::*;
        // A few kinds in one run, so that each comes often enough to meet the others.
        let kinds = [Crash, Stop, Pause, StepClock, StepClock, Weather, Weather];
        let mut acts = vec![Mend];
        acts.extend([(); 4].map(|()| pick(&mut self.rng, &kinds)));
        if self.rng.random_ratio(3, 4) {
            acts.extend([
                Copy,
                ChangeDatabase,
                pick(&mut self.rng, &[Copy, ChangeDatabase, Raise]),
            ]);
        }
        let rare_acts = [LongSilence, LongSilence, LongOutage, DiskSnapshot];
        let rare_at = self.rng.random_range(0..50);
        sleep(ms(self.rng.random_range(0..4000))).await;
        for round in 0..12 {
            let act = if round == rare_at {
                pick(&mut self.rng, &rare_acts)
            } else {
                pick(&mut self.rng, &acts)
            };
            let index = self.rng.random_range(0..self.processes.len());
            self.act(act, self.processes[index].clone()).await;
            sleep(ms(self.rng.random_range(0..1200))).await;
            self.restart_the_dead();
            sleep(ms(self.rng.random_range(0..1200))).await;
        }
    }

    /// Ends every fault, and returns once each machine has a node that has had time to notice.
    pub async fn make_amends(&mut self) {
        info!("faults end");
        self.mend_all();
        self.processes
            .iter()
            .for_each(|process| process.machine.set_clock(0));
        // After a change of the server, a dead node holds up leases for up to 35 seconds.
        let deadline = Instant::now() + secs(45);
        loop {
            self.restart_the_dead();
            sleep(secs(1)).await;
            if self.all_serve().await {
                return;
            }
            let is_in_doubt = self.cluster.store.lock().is_in_doubt();
            if is_in_doubt && self.cluster.has_cause_for_doubt() && self.rng.random_ratio(1, 3) {
                self.raise().await.expect("the raise failed");
                return Box::pin(self.make_amends()).await;
            }
            if Instant::now() > deadline && !(is_in_doubt && self.cluster.has_cause_for_doubt()) {
                let mut store = self.cluster.store.lock();
                let doubt = store.data().meta.trust.doubt.clone();
                panic!(
                    "no service without cause: {doubt:?} after {:?}",
                    store.losses.unsettled
                );
            }
        }
    }

    async fn all_serve(&self) -> bool {
        for process in &self.processes {
            let is_up = process.is_serving() && !process.is_stopping();
            if !is_up || process.incr("strict").await.is_err() {
                return false;
            }
        }
        true
    }

    async fn raise(&self) -> Result<(), String> {
        let lost_commits = {
            let changes = &self.cluster.store.lock().losses.unsettled;
            changes.as_ref().is_some_and(|changes| changes.lost_commits)
        };
        info!(lost_commits, "the operator raises the store");
        if lost_commits {
            self.cluster.raise().await
        } else {
            self.cluster.raise_with_nothing_lost().await
        }
    }

    async fn act(&mut self, act: Act, process: Arc<Process>) {
        let (machine, rng) = (&process.machine, &mut self.rng);
        info!(process = process.id, machine = machine.index, wall = %machine.wall(), "{act:?}");
        match act {
            Act::Crash => process.crash(),
            Act::Stop => process.begin_to_stop(),
            Act::Pause => process.pause(),
            Act::StepClock => {
                let reach = pick(rng, &[300, 4_000, 12_000, 12_000, 35_000]);
                machine.set_clock(rng.random_range(-reach..=reach));
            }
            Act::Weather => {
                let rough =
                    Weather::Rough(ms(pick(rng, &[4, 100, 1200])), pick(rng, &[0.0, 0.1, 0.4]));
                let weather = pick(
                    rng,
                    &[rough, rough, rough, Weather::Down, Weather::Blackhole],
                );
                match rng.random_range(0..4) {
                    0 => machine.store.set(weather),
                    1 => machine.coordinator.set(weather),
                    2 => machine.set_weather(weather),
                    _ => self
                        .processes
                        .iter()
                        .for_each(|process| process.machine.set_weather(weather)),
                }
            }
            Act::LongSilence => {
                if rng.random() {
                    process.pause()
                } else {
                    machine.set_weather(Weather::Blackhole)
                }
                sleep(secs(33)).await;
                mend(&process);
            }
            Act::Mend if rng.random() => mend(&process),
            Act::Mend => self.mend_all(),
            Act::Copy => self.copies.take(&self.cluster, rng),
            Act::ChangeDatabase => self.copies.change(&self.cluster, rng),
            Act::LongOutage => self.long_outage().await,
            Act::DiskSnapshot if self.cluster.setup.backend == Backend::File => {}
            Act::DiskSnapshot => {
                self.mend_all();
                self.copies
                    .go_back_unmarked(&self.cluster, &mut self.rng)
                    .await;
            }
            Act::Raise => {
                if self.cluster.store.lock().is_in_doubt() {
                    // It fails if a node does not confirm, and has ended the doubt all the same.
                    let _ = self.raise().await;
                }
            }
        }
    }

    /// Every report expires, and the nodes then find the new database at different times.
    async fn long_outage(&mut self) {
        for process in &self.processes {
            process.machine.set_weather(Weather::Blackhole);
        }
        sleep(secs(self.rng.random_range(20..120))).await;
        self.copies.change(&self.cluster, &mut self.rng);
        for process in &self.processes {
            mend(process);
            sleep(secs(pick(&mut self.rng, &[0, 6, 40]))).await;
        }
    }

    fn restart_the_dead(&mut self) {
        for process in self
            .processes
            .iter_mut()
            .filter(|process| process.has_ended())
        {
            *process = self.cluster.launch(process.machine.index);
        }
    }

    fn mend_all(&self) {
        self.processes.iter().for_each(|process| mend(process));
    }
}

fn mend(process: &Process) {
    process.resume();
    process.machine.set_weather(CLEAR);
}
