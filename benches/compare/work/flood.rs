//! New tags at ten times the rate that the store takes, beside two tags that are in use.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testkit::{Client, Request};

use crate::figure::{Figure, Sample};
use crate::load::{Link, PATIENCE};
use crate::machine::memory;
use crate::server::Server;

const MAX_TAGS: &str = "10000";
const LENGTH: Duration = Duration::from_secs(12);

/// A rate is taken over this long, which is several commits of a distant store.
const WINDOW: Duration = Duration::from_secs(3);

/// Connections that send `INCR` for tags that nobody has used.
///
/// The names rise within each of some series, which the connections divide among them. So a commit
/// writes to as many places in the table, however many connections there are.
struct Flood {
    links: Vec<Link>,
    /// The last number used in each series.
    series: Vec<u64>,
    sent: u64,
    served: u64,
    errors: u64,
}

pub fn round(mut server: Server, connections: usize) -> Result<Sample> {
    server.stop();
    server.start_again_with(&["--max-tags", MAX_TAGS])?;
    let mut client = Client::connect(server.endpoint.address)?;
    client.call("IDGEN.CREATE strict STRICT").ok();
    client.call("IDGEN.CREATE warm STEP 10").ok();
    let usual_wait = time_of(&mut client, "INCR first").0;

    // The first window fills the node's memory, so that from then on every tag evicts another.
    let mut steady = Flood::open(&server, 2, vec![0; connections])?;
    let rates = steady.run(3 * WINDOW, |flood, _| flood.answered() + 4096)?;
    let best = rates[1..].iter().sum::<f64>() / 2.0;
    let usual_memory = memory(server.pid(), "VmRSS")?;
    let Flood { series, links, .. } = steady;
    drop(links);

    let mut flood = Flood::open(&server, connections, series)?;
    let is_over = AtomicBool::new(false);
    let (rates, (errors, longest_wait)) = thread::scope(|scope| {
        let bystander = scope.spawn(|| keep_drawing(&mut client, &is_over));
        let rates = flood.run(LENGTH, |_, time| (10.0 * best * time.as_secs_f64()) as u64);
        is_over.store(true, Relaxed);
        (rates, bystander.join().unwrap())
    });
    let slowest = rates?.into_iter().fold(f64::INFINITY, f64::min);
    let peak_memory = memory(server.pid(), "VmHWM")?;
    let refused = flood.errors;
    drop(flood);
    Ok([
        (Figure::Rate, slowest),
        (Figure::ShareOfBest, slowest / best),
        (Figure::Memory, peak_memory),
        (Figure::MemoryGrowth, peak_memory / usual_memory),
        (Figure::Errors, errors as f64),
        (Figure::Refused, refused as f64),
        (Figure::LongestWait, longest_wait.as_secs_f64()),
        (
            Figure::Recovery,
            recovery(&mut client, usual_wait)?.as_secs_f64(),
        ),
    ]
    .into())
}

/// Returns how many requests failed, and the longest wait.
fn keep_drawing(client: &mut Client, is_over: &AtomicBool) -> (u64, Duration) {
    let (mut errors, mut longest) = (0, Duration::ZERO);
    while !is_over.load(Relaxed) {
        for command in ["INCR strict", "INCRBY warm 10"] {
            let (wait, has_failed) = time_of(client, command);
            errors += u64::from(has_failed);
            longest = longest.max(wait);
        }
        thread::sleep(Duration::from_millis(10));
    }
    (errors, longest)
}

/// How long it is until a new tag is about as quick as before.
fn recovery(client: &mut Client, usual_wait: Duration) -> Result<Duration> {
    let start = Instant::now();
    for n in 0.. {
        let (wait, has_failed) = time_of(client, &format!("INCR after:{n}"));
        if !has_failed && wait < 2 * usual_wait + Duration::from_millis(2) {
            break;
        }
        ensure!(start.elapsed() < PATIENCE, "the node has not recovered");
    }
    Ok(start.elapsed())
}

/// Also returns whether the command failed.
fn time_of(client: &mut Client, command: &str) -> (Duration, bool) {
    let start = Instant::now();
    let has_failed = client.call(command).is_error();
    (start.elapsed(), has_failed)
}

impl Flood {
    fn open(server: &Server, connections: usize, series: Vec<u64>) -> Result<Self> {
        let mut links = Vec::new();
        for _ in 0..connections {
            let link = server.link()?;
            link.socket.set_nonblocking(true)?;
            links.push(link);
        }
        Ok(Self {
            links,
            series,
            sent: 0,
            served: 0,
            errors: 0,
        })
    }

    fn answered(&self) -> u64 {
        self.served + self.errors
    }

    /// `due` says how many requests are to have been sent by a time. Returns each window's rate.
    fn run(&mut self, length: Duration, due: impl Fn(&Self, Duration) -> u64) -> Result<Vec<f64>> {
        let (start, mut rates) = (Instant::now(), Vec::new());
        while start.elapsed() < length {
            let (began, before) = (Instant::now(), self.served);
            while began.elapsed() < WINDOW {
                self.send(due(self, start.elapsed()).saturating_sub(self.sent))?;
                self.receive()?;
                thread::sleep(Duration::from_millis(1));
            }
            rates.push((self.served - before) as f64 / began.elapsed().as_secs_f64());
        }
        Ok(rates)
    }

    /// A connection whose socket is full misses its part.
    fn send(&mut self, count: u64) -> Result<()> {
        let each = count / self.links.len() as u64;
        let series_each = self.series.len() / self.links.len();
        for (number, link) in self.links.iter_mut().enumerate() {
            let mut bytes = Vec::new();
            if !link.has_unsent() {
                let own = number * series_each..(number + 1) * series_each;
                for series in own.cycle().take(each as usize) {
                    self.series[series] += 1;
                    let last = self.series[series];
                    bytes.extend(format!("INCR new:{series:03}:{last:07}").encode());
                }
            }
            self.sent += each;
            link.send(&bytes)?;
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let mut buffer = [0; 64 << 10];
        for link in &mut self.links {
            let length = link.receive(&mut buffer)?;
            for line in buffer[..length].split_inclusive(|byte| *byte == b'\n') {
                self.served += u64::from(line.starts_with(b":1"));
                self.errors += u64::from(line.starts_with(b"-"));
            }
        }
        Ok(())
    }
}
