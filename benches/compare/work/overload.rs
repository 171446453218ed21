//! Work that is more than a store takes at its ease: a stop with many tags, many changes, and many
//! nodes.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testkit::{Client, Reply};

use super::traffic;
use crate::Bench;
use crate::figure::{Figure, Sample};
use crate::server::{Nodes, Server};

/// From SIGTERM to the end of the process.
pub fn stop(mut server: Server, tags: usize) -> Result<Sample> {
    const SAMPLES: usize = 1000;
    traffic::stock(&server, tags)?;
    let start = Instant::now();
    server.stop();
    let time = start.elapsed();

    server.start_again()?;
    let gets = (0..SAMPLES).map(|n| format!("GET tag:{:06}", n * tags / SAMPLES));
    let max_ids = Client::connect(server.endpoint.address)?.pipeline(gets);
    let given_back = max_ids.iter().filter(|max_id| max_id.text() == "1").count();
    Ok([
        (Figure::Time, time.as_secs_f64()),
        (Figure::GivenBack, given_back as f64 / SAMPLES as f64),
    ]
    .into())
}

/// One pipeline of changes to tags that two other nodes hold.
pub fn changes(bench: &Bench, command: &str, count: usize) -> Result<Sample> {
    let nodes = Nodes::start(bench, 3, &[])?;
    let mut clients = nodes.clients()?;
    for client in &mut clients[1..] {
        client.pipeline((0..count).map(|n| format!("INCR tag:{n}")));
    }
    let start = Instant::now();
    let replies = clients[0].pipeline((0..count).map(|n| format!("{command} tag:{n} 5000")));
    let time = start.elapsed();
    ensure!(!replies.iter().any(Reply::is_error), "a change failed");
    for client in &mut clients[1..] {
        let id = client.call(format!("INCR tag:{}", count - 1)).id();
        ensure!(id > 5000, "a node has not followed the last change");
    }
    Ok([(Figure::Time, time.as_secs_f64())].into())
}

/// Each node has clients that read, create, raise and list tags.
pub fn many_nodes(bench: &Bench, count: usize) -> Result<Sample> {
    const COMMANDS: [&str; 4] = ["GET cold:#", "INCR new:#", "IDGEN.RAISE # 1", "SCAN 0"];
    let nodes = Nodes::start(bench, count, &["--max-store-connections", "2"])?;
    let end = Instant::now() + Duration::from_secs(5);
    let keep_busy = |mut client: Client, command: String| {
        let mut errors = 0;
        for n in (0..).take_while(|_| Instant::now() < end) {
            errors += usize::from(client.call(command.replace('#', &n.to_string())).is_error());
            thread::sleep(Duration::from_millis(200));
        }
        errors
    };
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for command in COMMANDS {
            for (node, client) in nodes.clients()?.into_iter().enumerate() {
                let command = command.replace('#', &format!("{node}:#"));
                threads.push(scope.spawn(move || keep_busy(client, command)));
            }
        }
        let mut most = 0;
        while Instant::now() < end {
            most = most.max(nodes.database.connections());
            thread::sleep(Duration::from_millis(200));
        }
        let errors: usize = threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum();
        Ok([
            (Figure::Connections, most as f64),
            (Figure::Errors, errors as f64),
        ]
        .into())
    })
}
