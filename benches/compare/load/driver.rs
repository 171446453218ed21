//! Runs every connection of a load from one thread.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use super::Load;
use super::connection::Connection;
use super::link::{Endpoint, Link, PATIENCE};
use super::script::Script;

/// Small enough that checking one read holds up the other connections for well under 100 µs.
const READ_BYTES: usize = 128 << 10;

/// When a round ends.
#[derive(Clone, Copy)]
pub enum Until {
    Elapsed(Duration),
    Batches(usize),
}

/// What one round measured.
#[derive(Default)]
pub struct Outcome {
    pub ids: u64,
    pub elapsed: Duration,
    /// Of each batch, to its last reply.
    pub latencies: Vec<Duration>,
}

/// The event loop that sends and receives for every connection.
pub struct Driver<'a> {
    epoll: OwnedFd,
    /// The load's own come first, then a bystander's, which are checked but not measured.
    connections: Vec<Connection<'a>>,
    measured: usize,
    interval: Option<Duration>,
    in_flight: usize,
}

impl<'a> Driver<'a> {
    pub fn connect(endpoint: &Endpoint, load: &Load, script: &'a Script) -> Result<Self> {
        let mut driver = Self {
            epoll: epoll::create(CreateFlags::CLOEXEC)?,
            connections: Vec::new(),
            measured: load.connections,
            interval: load.per_second.map(|rate| Duration::from_secs(1) / rate),
            in_flight: 0,
        };
        driver.add(endpoint, load, script)?;
        Ok(driver)
    }

    pub fn add(&mut self, endpoint: &Endpoint, load: &Load, script: &'a Script) -> Result<()> {
        for at in 0..load.connections {
            let mut link = Link::open(endpoint)?;
            if !load.is_http() {
                link.call(if load.resp3 { "HELLO 3" } else { "PING" })?;
            }
            link.socket.set_nonblocking(true)?;
            let key = EventData::new_u64(self.connections.len() as u64);
            epoll::add(&self.epoll, &link.socket, key, EventFlags::IN)?;
            self.connections.push(Connection::new(
                link,
                script,
                at * script.batches.len() / load.connections,
            ));
        }
        Ok(())
    }

    /// Sends until the end, then waits for every reply.
    ///
    /// A paced batch goes out when it is due, whether or not the last was answered, and its latency
    /// counts from then: a stall is charged to every request that it would have delayed.
    pub fn run(&mut self, until: Until) -> Result<Outcome> {
        let (mut buffer, mut events) = (vec![0; READ_BYTES], Vec::with_capacity(256));
        let mut outcome = Outcome {
            latencies: Vec::with_capacity(1 << 20),
            ..Outcome::default()
        };
        let timeout = Timespec::try_from(if self.interval.is_some() {
            Duration::ZERO
        } else {
            PATIENCE
        })?;
        let first_unpaced = if self.interval.is_some() {
            self.measured
        } else {
            0
        };
        let start = Instant::now();
        let goes_on = |sent: usize, now: Instant| match until {
            Until::Elapsed(length) => now < start + length,
            Until::Batches(count) => sent < count,
        };
        let (mut sent, mut due, mut heard) = (0, start, start);
        for at in first_unpaced..self.connections.len() {
            self.send(at, Instant::now())?;
            sent += 1;
        }
        while self.in_flight > 0 || (self.interval.is_some() && goes_on(sent, due)) {
            while let Some(interval) = self.interval
                && goes_on(sent, due)
                && due <= Instant::now()
            {
                self.send(sent % self.measured, due)?;
                (sent, due) = (sent + 1, due + interval);
            }
            epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&timeout))?;
            ensure!(
                !events.is_empty() || heard.elapsed() < PATIENCE,
                "the server stopped answering"
            );
            for event in events.drain(..) {
                let at = event.data.u64() as usize;
                if { event.flags }.contains(EventFlags::OUT) {
                    self.connections[at].link.send(&[])?;
                    self.watch(at)?;
                }
                let mut answered = false;
                self.connections[at].receive(&mut buffer, |batch, since| {
                    (answered, heard) = (true, Instant::now());
                    self.in_flight -= 1;
                    if at < self.measured {
                        outcome.ids += batch.ids;
                        outcome.latencies.push(heard - since);
                    }
                })?;
                if answered && at >= first_unpaced && goes_on(sent, heard) {
                    self.send(at, heard)?;
                    sent += usize::from(at < self.measured);
                }
            }
        }
        outcome.elapsed = start.elapsed();
        Ok(outcome)
    }

    fn send(&mut self, at: usize, since: Instant) -> Result<()> {
        self.in_flight += 1;
        self.connections[at].send(since)?;
        if self.connections[at].link.has_unsent() {
            self.watch(at)
        } else {
            Ok(())
        }
    }

    /// Asks to hear of room to write only while something is waiting for it.
    fn watch(&self, at: usize) -> Result<()> {
        let link = &self.connections[at].link;
        let flags = if link.has_unsent() {
            EventFlags::IN | EventFlags::OUT
        } else {
            EventFlags::IN
        };
        Ok(epoll::modify(
            &self.epoll,
            &link.socket,
            EventData::new_u64(at as u64),
            flags,
        )?)
    }
}
