//! Rounds of the load generator.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use crate::figure::{Figure, Sample, percentiles};
use crate::load::{Driver, Load, Outcome, Reply, Script, Until};
use crate::machine::{cpu_time, memory};
use crate::server::Server;

/// A server with the scripts that load it.
pub struct Traffic<'a> {
    pub server: Server<'a>,
    tags: usize,
    load: (&'a Load, Script),
    bystander: Option<(&'a Load, Script)>,
}

impl<'a> Traffic<'a> {
    /// Creates the tags first, so that no round pays for that.
    pub fn new(
        server: Server<'a>,
        load: &'a Load,
        tags: usize,
        bystander: Option<&'a Load>,
    ) -> Result<Self> {
        if tags > 1 {
            stock(&server, tags)?;
        }
        for words in load.preparation {
            server.link()?.call_words(words)?;
        }
        let scripted = |load| (load, Script::new(load));
        Ok(Self {
            server,
            tags,
            load: scripted(load),
            bystander: bystander.map(scripted),
        })
    }

    pub fn round(&self, length: Duration) -> Result<Sample> {
        let (load, script) = &self.load;
        let mut driver = Driver::connect(&self.server.endpoint, load, script)?;
        if let Some((load, script)) = &self.bystander {
            driver.add(&self.server.endpoint, load, script)?;
        }
        let mut sample = measure(&self.server, driver, Until::Elapsed(length))?;
        if load.per_second.is_some() {
            // A paced load spins between requests, to send them on time.
            sample.remove(&Figure::LoadCpu);
        }
        if self.bystander.is_some() {
            sample.remove(&Figure::CpuPerId);
        }
        sample.insert(
            Figure::MemoryPerTag,
            memory(self.server.pid(), "VmRSS")? / self.tags as f64,
        );
        Ok(sample)
    }
}

pub fn stock(server: &Server, tags: usize) -> Result<()> {
    create_tags(server, 0..tags, 10_000).map(drop)
}

pub fn create_tags(server: &Server, numbers: Range<usize>, depth: usize) -> Result<Sample> {
    let load = Load::of("INCR tag:{n}", Reply::Exactly(":1\r\n")).at(1, depth);
    let script = Script::with_keys(&load, &numbers.collect::<Vec<_>>());
    let driver = Driver::connect(&server.endpoint, &load, &script)?;
    measure(server, driver, Until::Batches(script.batches.len()))
}

fn measure(server: &Server, mut driver: Driver, until: Until) -> Result<Sample> {
    let (server_before, load_before) = (cpu_time(server.pid())?, cpu_time(std::process::id())?);
    let Outcome {
        ids,
        elapsed,
        latencies,
    } = driver.run(until)?;
    let server_cpu = cpu_time(server.pid())?.saturating_sub(server_before);
    let load_cpu = cpu_time(std::process::id())?.saturating_sub(load_before);
    drop(driver);
    server.settle()?;
    let mut sample = percentiles(latencies);
    sample.extend([
        (Figure::Rate, ids as f64 / elapsed.as_secs_f64()),
        (Figure::CpuPerId, server_cpu.as_secs_f64() / ids as f64),
        (Figure::ServerCpu, server_cpu.div_duration_f64(elapsed)),
        (Figure::LoadCpu, load_cpu.div_duration_f64(elapsed)),
    ]);
    Ok(sample)
}
