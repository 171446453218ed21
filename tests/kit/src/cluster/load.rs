//! Paced clients that pipeline requests, reconnect when they must, and check every reply.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::link::Link;
use super::{Ask, Order, Protocol, Record, Run, Tally};
use crate::PATIENCE;

/// What one client does, over and over.
#[derive(Clone)]
pub struct Job {
    pub name: &'static str,
    pub protocol: Protocol,
    pub interval: Duration,
    /// Whether each pipeline has a connection of its own.
    pub reconnects: bool,
    pub pipeline: Arc<dyn Fn() -> Vec<Ask> + Send + Sync>,
}

impl Job {
    pub fn new(name: &'static str, interval_ms: u64, asks: impl Into<Vec<Ask>>) -> Self {
        let (interval, asks) = (Duration::from_millis(interval_ms), asks.into());
        Self {
            name,
            protocol: Protocol::Redis,
            interval,
            reconnects: false,
            pipeline: Arc::new(move || asks.clone()),
        }
    }
}

/// Clients that run until they are stopped, and the record of the IDs that they got.
#[derive(Default)]
pub struct Load {
    shared: Arc<Shared>,
    callers: Vec<(Arc<Caller>, JoinHandle<()>)>,
}

#[derive(Default)]
struct Shared {
    record: Mutex<Record>,
    stopped: AtomicBool,
}

struct Caller {
    job: Job,
    address: SocketAddr,
    shared: Arc<Shared>,
    tally: Mutex<Tally>,
    /// When the latest pipeline that met no error was sent.
    served: Mutex<Option<Instant>>,
}

struct Connection {
    link: Link,
    /// The last ID of each source.
    last: HashMap<String, u128>,
}

impl Load {
    pub fn add(&mut self, address: SocketAddr, jobs: &[Job]) {
        for job in jobs.iter().cloned() {
            let caller = Arc::new(Caller {
                job,
                address,
                shared: self.shared.clone(),
                tally: Mutex::default(),
                served: Mutex::new(None),
            });
            self.callers
                .push((caller.clone(), thread::spawn(move || caller.run())));
        }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.shared.record.lock()
    }

    /// Waits until every client has had a whole pipeline served, and returns how long that took.
    #[track_caller]
    pub fn flows(&self) -> Duration {
        self.flows_where(|_, _| true)
    }

    /// The same for some jobs and addresses.
    #[track_caller]
    pub fn flows_where(&self, chosen: impl Fn(&str, SocketAddr) -> bool) -> Duration {
        let began = Instant::now();
        for (caller, _) in self
            .callers
            .iter()
            .filter(|(caller, _)| chosen(caller.job.name, caller.address))
        {
            while *caller.served.lock() < Some(began) {
                let Caller {
                    job,
                    address,
                    tally,
                    ..
                } = &**caller;
                assert!(
                    began.elapsed() < PATIENCE,
                    "{address} does not serve {}: {:?}",
                    job.name,
                    tally.lock()
                );
                thread::sleep(Duration::from_millis(20));
            }
        }
        began.elapsed()
    }

    /// What each job has seen, on all nodes, since this was last called.
    pub fn take_tallies(&self) -> BTreeMap<&'static str, Tally> {
        let mut tallies = BTreeMap::<_, Tally>::new();
        for (caller, _) in &self.callers {
            tallies
                .entry(caller.job.name)
                .or_default()
                .add(&std::mem::take(&mut caller.tally.lock()));
        }
        tallies
    }

    pub fn stop(mut self) -> Record {
        self.shared.stopped.store(true, Ordering::Relaxed);
        for (_, thread) in self.callers.drain(..) {
            thread.join().unwrap();
        }
        std::mem::take(&mut self.record())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
    }
}

impl Caller {
    fn run(&self) {
        let mut kept = None;
        while !self.shared.stopped.load(Ordering::Relaxed) {
            let (began, is_new, mut tally) = (Instant::now(), kept.is_none(), Tally::default());
            match self.call(kept.take(), &mut tally) {
                Ok(_) if self.job.reconnects => {}
                Ok(connection) => kept = Some(connection),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.shared
                        .record
                        .lock()
                        .violation(format!("{} never answered", self.address));
                }
                Err(_) if is_new && tally.ids == 0 => tally.refusals += 1,
                Err(_) => tally.breaks += 1,
            }
            tally.longest_wait = began.elapsed();
            self.tally.lock().add(&tally);
            if tally.is_clean() && tally.ids > 0 {
                *self.served.lock() = Some(began);
            }
            thread::sleep(self.job.interval.saturating_sub(began.elapsed()));
        }
    }

    fn call(&self, kept: Option<Connection>, tally: &mut Tally) -> io::Result<Connection> {
        let connect = || {
            Link::connect(self.job.protocol, self.address).map(|link| Connection {
                link,
                last: HashMap::new(),
            })
        };
        let (mut connection, asks) = (kept.map_or_else(connect, Ok)?, (self.job.pipeline)());
        let highest: Vec<_> = asks
            .iter()
            .map(|ask| self.shared.record.lock().highest(&ask.source))
            .collect();
        connection.link.pipeline(&asks)?;
        for (ask, highest) in asks.iter().zip(highest) {
            let (mut runs, mut errors) = (Vec::new(), Vec::new());
            let read = (0..ask.replies).try_for_each(|_| {
                ask.read(&connection.link.reply(ask)?, &mut runs, &mut errors);
                io::Result::Ok(())
            });
            let last = connection.last.entry(ask.source.clone()).or_default();
            if ask.order == Order::RealTime {
                *last = highest.max(*last);
            }
            self.check(ask, &runs, last);

            let ids: u64 = runs.iter().map(|run| run.count()).sum();
            tally.ids += ids;
            for error in &errors {
                tally.error(error);
                if !self.is_passing(ask, error) {
                    self.violation(ask, format!("answered a passing fault with {error}"));
                }
            }
            read?;
            if errors.is_empty() && ids != ask.expected {
                self.violation(ask, format!("gave {ids} IDs for {}", ask.expected));
            }
        }
        Ok(connection)
    }

    fn is_passing(&self, ask: &Ask, error: &str) -> bool {
        match error.split_once(' ') {
            Some(("MOVED", _)) => self.job.protocol == Protocol::Cluster,
            Some((code, _)) => code == ask.passing_code,
            None => false,
        }
    }

    fn check(&self, ask: &Ask, runs: &[Run], last: &mut u128) {
        for &run in runs {
            match &ask.key {
                Some(key) => (self.shared.record.lock()).add_numbered(&ask.source, key, run),
                None => self.shared.record.lock().add(&ask.source, run),
            }
            if ask.order != Order::Any && run.first <= *last {
                self.violation(ask, format!("gave {} after {last}", run.first));
            }
            *last = run.last;
        }
    }

    fn violation(&self, ask: &Ask, what: String) {
        self.shared
            .record
            .lock()
            .violation(format!("{} on {} {what}", ask.source, self.address));
    }
}
