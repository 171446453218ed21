//! What can be asked of a server, and one round of each.

mod clients;
mod flood;
mod import;
mod keys;
mod overload;
mod traffic;
mod update;
mod watch;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::clients::Client;
use self::traffic::{Traffic, create_tags};
use self::update::Counter;
pub use self::update::Sql;
pub use self::watch::Watch;
use crate::Bench;
use crate::figure::{Figure, Sample};
use crate::load::Load;
use crate::machine::memory;
use crate::scenario::Side;
use crate::server::{Program, Server, Setup};

/// What a server is asked to do in each round.
#[derive(Clone)]
pub enum Work {
    Load(Load),
    /// The first is measured while the second runs too.
    Beside(Load, Load),
    /// A load on a server that holds so many tags, while an operator looks on.
    Watched(Load, usize, Watch),
    /// `INCR` of so many tags that do not exist yet, on one connection at this depth.
    NewTags(usize, usize),
    /// Memory with so many connections that have each fetched one ID.
    Idle(usize),
    /// From starting the process to its first ID, after a crash with so many tags.
    Start(usize),
    /// A load on a server that has restarted, so that its tags are not in memory.
    Cold(Load),
    /// Far more new tags than the store takes, on so many connections.
    Flood(usize),
    /// A clean stop with so many tags in memory.
    Stop(usize),
    /// A pipeline of so many of this command, to one of three nodes.
    Changes(&'static str, usize),
    /// So many busy nodes on one PostgreSQL.
    Nodes(usize),
    /// `idgen import` of so many keys from Redis.
    Import(usize),
    /// A client library or tool, at this depth.
    Client(Client, usize),
    /// A load on a gapless tag of SQLite that has so many keys.
    Keys(Load, u64),
    /// Counting in one row of PostgreSQL, from so many connections.
    Update(Sql, usize),
}

impl From<Load> for Work {
    fn from(load: Load) -> Self {
        Self::Load(load)
    }
}

/// Measures one round of about the given length.
pub type Round<'a> = Box<dyn FnMut(Duration) -> Result<Sample> + 'a>;

/// Starts the side's server, which then lasts through all the rounds.
pub fn prepare<'a>(bench: &'a Bench, side: &'a Side, warm_up: Duration) -> Result<Round<'a>> {
    let start = || Server::start(bench, side.program, side.setup);
    let warm = |mut round: Round<'a>| round(warm_up).map(|_| round);
    match &side.work {
        Work::Load(load) => {
            let traffic = Traffic::new(start()?, load, load.keys, None)?;
            warm(Box::new(move |length| traffic.round(length)))
        }
        Work::Beside(load, bystander) => {
            let traffic = Traffic::new(start()?, load, load.keys, Some(bystander))?;
            warm(Box::new(move |length| traffic.round(length)))
        }
        Work::Watched(load, tags, watch) => {
            let traffic = Traffic::new(start()?, load, *tags, None)?;
            warm(Box::new(move |length| {
                watch.during(&traffic.server, || traffic.round(length))
            }))
        }
        &Work::NewTags(count, depth) => {
            let (server, mut created) = (start()?, 0);
            Ok(Box::new(move |_| {
                created += count;
                create_tags(&server, created - count..created, depth)
            }))
        }
        &Work::Idle(connections) => Ok(Box::new(move |_| idle(&start()?, connections))),
        &Work::Start(tags) => {
            let mut server = start()?;
            traffic::stock(&server, tags)?;
            Ok(Box::new(move |_| restart(&mut server)))
        }
        Work::Cold(load) => {
            let mut traffic = Traffic::new(start()?, load, load.keys, None)?;
            traffic.server.stop();
            traffic.server.start_again()?;
            warm(Box::new(move |length| traffic.round(length)))
        }
        &Work::Flood(connections) => Ok(Box::new(move |_| flood::round(start()?, connections))),
        &Work::Stop(tags) => Ok(Box::new(move |_| overload::stop(start()?, tags))),
        &Work::Changes(command, count) => {
            Ok(Box::new(move |_| overload::changes(bench, command, count)))
        }
        &Work::Nodes(count) => Ok(Box::new(move |_| overload::many_nodes(bench, count))),
        &Work::Import(keys) => {
            let source = Server::start(bench, Program::Redis, Setup::Plain)?;
            traffic::stock(&source, keys)?;
            Ok(Box::new(move |_| import::round(bench, &source, keys)))
        }
        &Work::Client(client, depth) => {
            let server = start()?;
            Ok(Box::new(move |length| {
                client.round(bench, &server, depth, length)
            }))
        }
        Work::Keys(load, stored) => {
            let mut server = start()?;
            keys::stock(&mut server, *stored)?;
            let traffic = Traffic::new(server, load, 1, None)?;
            warm(Box::new(move |length| {
                let mut sample = traffic.round(length)?;
                sample.insert(Figure::Memory, memory(traffic.server.pid(), "VmRSS")?);
                Ok(sample)
            }))
        }
        &Work::Update(sql, connections) => {
            let mut counter = Counter::start(bench.cores, sql, connections)?;
            warm(Box::new(move |length| counter.round(length)))
        }
    }
}

fn idle(server: &Server, connections: usize) -> Result<Sample> {
    let open = || {
        server
            .link()
            .and_then(|mut link| link.call("INCR order").map(|_| link))
    };
    let resident = || server.settle().and_then(|()| memory(server.pid(), "VmRSS"));
    let (_first, before) = (open()?, resident()?);
    let _others = (1..connections)
        .map(|_| open())
        .collect::<Result<Vec<_>>>()?;
    let after = resident()?;
    let each = (after - before) / (connections - 1).max(1) as f64;
    Ok([(Figure::Memory, after), (Figure::MemoryPerConnection, each)].into())
}

fn restart(server: &mut Server) -> Result<Sample> {
    server.kill();
    let start = Instant::now();
    server.start_again()?;
    let id = server.link()?.call("INCR tag:000000")?;
    let time = start.elapsed();
    anyhow::ensure!(
        id.starts_with(b":") && id != b":1\r\n",
        "the restarted server forgot its tags"
    );
    Ok([(Figure::Time, time.as_secs_f64())].into())
}
