//! Client libraries and tools with their default settings, on the load's core.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Bench;
use crate::figure::{Figure, Sample};
use crate::machine::cpu_time;
use crate::server::Server;

/// A library or tool that makes the load.
#[derive(Clone, Copy)]
pub enum Client {
    RedisPy,
    Ioredis,
    RedisBenchmark,
}

impl Client {
    pub fn round(
        self,
        bench: &Bench,
        server: &Server,
        depth: usize,
        length: Duration,
    ) -> Result<Sample> {
        let port = server.endpoint.address.port().to_string();
        let script = |interpreter: &str, file: &str| {
            let mut command = Command::new(interpreter);
            command.args([
                file,
                &port,
                &depth.to_string(),
                &length.as_secs_f64().to_string(),
            ]);
            command
        };
        let mut command = match self {
            Self::RedisPy => script("python3", "benches/clients/incr.py"),
            Self::Ioredis => script("node", "benches/clients/incr.cjs"),
            Self::RedisBenchmark => {
                // It takes a count and not a time: about what Redis answers in one round.
                let requests =
                    (length.as_secs_f64() * 150_000.0 * (depth as f64).powf(0.6)) as usize;
                let mut command =
                    Command::new(bench.options.redis.with_file_name("redis-benchmark"));
                command.args([
                    "-p",
                    &port,
                    "-P",
                    &depth.to_string(),
                    "-n",
                    &requests.to_string(),
                ]);
                command.args(["--csv", "INCR", "order"]);
                command
            }
        };
        let (first, cpu_before) = (next_id(server)?, cpu_time(server.pid())?);
        let output = command
            .output()
            .with_context(|| format!("cannot run {:?}", command.get_program()))?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let cpu = cpu_time(server.pid())?.saturating_sub(cpu_before);
        let ids = next_id(server)? - first - 1.0;
        ensure!(ids > 0.0, "the client took no IDs");

        // All three end with a line of CSV whose second field is the rate.
        let text = String::from_utf8(output.stdout)?;
        let field = text.lines().last().and_then(|line| line.split(',').nth(1));
        let rate: f64 = field
            .with_context(|| format!("no rate in {text:?}"))?
            .trim_matches('"')
            .parse()?;
        Ok([
            (Figure::Rate, rate),
            (Figure::CpuPerId, cpu.as_secs_f64() / ids),
        ]
        .into())
    }
}

fn next_id(server: &Server) -> Result<f64> {
    Ok(String::from_utf8(server.link()?.call("INCR order")?)?[1..]
        .trim_end()
        .parse()?)
}
