//! Faults, one after another, each left in place while the next ones happen.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::pick;
use crate::rig::{Backend, CLEAR, Cluster, Process, Weather, ms, secs};

pub struct Saboteur {
    cluster: Cluster,
    /// The latest on each machine.
    processes: Vec<Arc<Process>>,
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
    FailOver,
}

impl Saboteur {
    pub fn new(cluster: &Cluster, machines: usize, rng: SmallRng) -> Self {
        Self {
            cluster: cluster.clone(),
            processes: (0..machines).map(|index| cluster.launch(index)).collect(),
            rng,
        }
    }

    pub async fn run(&mut self) {
        use Act::*;
        // A few kinds in one run, so that each comes often enough to meet the others.
        let kinds = [
            Crash, Stop, Pause, StepClock, StepClock, Weather, Weather, FailOver, FailOver,
        ];
        let mut acts = [(); 5].map(|()| pick(&mut self.rng, &kinds));
        acts[0] = Mend;
        let silence_at = self.rng.random_range(0..100);
        sleep(ms(self.rng.random_range(0..4000))).await;
        for round in 0..12 {
            let act = if round == silence_at {
                LongSilence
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
        loop {
            self.restart_the_dead();
            sleep(secs(1)).await;
            if self
                .processes
                .iter()
                .all(|process| process.is_serving() && !process.is_stopping())
            {
                break;
            }
        }
        // After a failover, a dead node's report holds up leases until it lapses.
        let deadline = Instant::now() + secs(40);
        for process in &self.processes {
            while process.incr("strict").await.is_err() {
                assert!(Instant::now() < deadline, "tags are not served again");
                sleep(secs(1)).await;
            }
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
            Act::FailOver if self.cluster.setup.backend != Backend::File => {
                self.fail_over(&process).await
            }
            Act::FailOver => {}
        }
    }

    /// The design repairs what living nodes remember and write back in time. So commits are lost
    /// only while no node is leaving and none evicts tags, and other faults hold off until the repair.
    async fn fail_over(&mut self, straggler: &Process) {
        let (store, settings) = (self.cluster.store.clone(), &self.cluster.setup.segments);
        let repairable =
            settings.max_tags > 100 && !self.processes.iter().any(|process| process.is_stopping());
        if !repairable {
            store.lock().catch_up_replica();
        } else if !store.lock().replica_lags() && self.rng.random_ratio(3, 4) {
            return store.lock().stall_replica();
        }
        if !store.lock().replica_lags() {
            return store.lock().fail_over();
        }
        // An exchange that hangs would delay the repair, so those end first.
        self.mend_all();
        sleep(secs(3)).await;
        self.processes
            .iter()
            .for_each(|process| process.machine.set_weather(Weather::Rough(ms(60), 0.0)));
        sleep(ms(self.rng.random_range(0..500))).await;
        info!("the store forgets");
        store.lock().fail_over();
        match self.rng.random_range(0..3) {
            0 => {
                store.lock().stall_replica();
                sleep(ms(self.rng.random_range(0..1500))).await;
                info!("the store forgets again");
                store.lock().fail_over();
            }
            1 => self.restart_the_dead(),
            _ if self.is_waited_for(straggler) => {
                straggler.pause();
                sleep(secs(6)).await;
                straggler.resume();
            }
            _ => {}
        }
        sleep(secs(3)).await;
    }

    /// Whether the others will wait for this node's report. One that is starting would not.
    fn is_waited_for(&self, process: &Process) -> bool {
        self.processes.iter().all(|process| process.is_serving()) && {
            let reports = self
                .cluster
                .coordinator
                .lock()
                .list(&process.report_key())
                .entries;
            reports
                .iter()
                .any(|report| report.expires_in > Some(secs(10)))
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
