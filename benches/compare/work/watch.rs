//! An operator who looks at a server while it works.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::figure::{Figure, Sample};
use crate::load::{Endpoint, Link, PATIENCE};
use crate::server::Server;

/// What the operator looks at, and how often.
#[derive(Clone, Copy)]
pub enum Watch {
    /// A scrape of `/metrics` and a poll of the status page, every 2 s.
    Dashboard,
    /// The same and two pages of `SCAN`, one with a pattern that matches nothing, every 100 ms.
    Everything,
}

impl Watch {
    /// Adds the slowest answer of each kind to the round's sample.
    pub fn during(self, server: &Server, round: impl FnOnce() -> Result<Sample>) -> Result<Sample> {
        let (endpoint, http) = (&server.endpoint, server.http_address());
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel();
            let watcher = scope.spawn(move || self.look_until(&ended, endpoint, http));
            let mut sample = round()?;
            drop(running);
            sample.extend(watcher.join().expect("the watcher panicked")?);
            Ok(sample)
        })
    }

    fn look_until(
        self,
        ended: &Receiver<()>,
        endpoint: &Endpoint,
        http: SocketAddr,
    ) -> Result<Sample> {
        let mut slowest = Sample::new();
        let mut time = |figure, look: &dyn Fn() -> Result<()>| {
            let start = Instant::now();
            look()?;
            let seconds = slowest.entry(figure).or_default();
            *seconds = seconds.max(start.elapsed().as_secs_f64());
            anyhow::Ok(())
        };
        // The first look must fall within the measured time, after the load has connected.
        thread::sleep(Duration::from_millis(50));
        loop {
            time(Figure::Metrics, &|| get(http, "/metrics"))?;
            time(Figure::Status, &|| get(http, "/status"))?;
            let (scans, pause_ms) = match self {
                Self::Dashboard => (&[][..], 2000),
                Self::Everything => (
                    &["SCAN 0 COUNT 1000", "SCAN 0 MATCH *none* COUNT 1000"][..],
                    100,
                ),
            };
            for scan in scans {
                time(Figure::Scan, &|| Link::open(endpoint)?.call(scan).map(drop))?;
            }
            if ended.recv_timeout(Duration::from_millis(pause_ms)) != Err(RecvTimeoutError::Timeout)
            {
                return Ok(slowest);
            }
        }
    }
}

fn get(address: SocketAddr, path: &str) -> Result<()> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(
        format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes(),
    )?;
    let mut answer = String::new();
    socket.read_to_string(&mut answer)?;
    ensure!(
        answer.starts_with("HTTP/1.1 200"),
        "{path}: {}",
        answer.lines().next().unwrap_or("no answer")
    );
    Ok(())
}
