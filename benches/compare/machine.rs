//! The two cores, and what Linux counts for a process.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The processor on which the server runs, and the one on which the load does.
#[derive(Clone, Copy)]
pub struct Cores {
    pub server: usize,
    pub load: usize,
}

impl Cores {
    /// Takes the first and last of the allowed cores, and moves this thread to the load's.
    pub fn take() -> Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let cores: Vec<_> = (0..CpuSet::MAX_CPU)
            .filter(|&core| allowed.is_set(core))
            .collect();
        ensure!(cores.len() >= 2, "the benchmark needs two cores");
        let (load, server) = (cores[0], cores[cores.len() - 1]);
        pin(&[load])?;
        Ok(Self { server, load })
    }

    /// Runs `start`, whose processes and threads then stay on `cores`.
    pub fn start_on<T>(self, cores: &[usize], start: impl FnOnce() -> Result<T>) -> Result<T> {
        pin(cores)?;
        let started = start();
        pin(&[self.load])?;
        started
    }
}

fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    for &core in cores {
        set.set(core);
    }
    Ok(sched_setaffinity(None, &set)?)
}

/// Of the threads that are still running. `stat` would count the others too, but in steps of 10 ms.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let mut total = 0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        if let Ok(counts) = fs::read_to_string(thread?.path().join("schedstat")) {
            total += counts
                .split(' ')
                .next()
                .unwrap_or_default()
                .parse::<u64>()?;
        }
    }
    Ok(Duration::from_nanos(total))
}

/// `VmRSS` or `VmHWM`, in bytes.
pub fn memory(pid: u32, name: &str) -> Result<f64> {
    let kib: f64 = field(&format!("/proc/{pid}/status"), name)?
        .trim_end_matches(" kB")
        .parse()?;
    Ok(kib * 1024.0)
}

pub fn describe() -> Result<String> {
    let processor =
        field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.into());
    Ok(format!(
        "{processor}, Linux {}",
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim()
    ))
}

/// A commit to memory would cost nothing, and flatter whatever is durable.
pub fn require_disk() -> Result<()> {
    const TMPFS: rustix::fs::FsWord = 0x0102_1994;
    let folder = std::env::temp_dir();
    let on_disk = rustix::fs::statfs(&folder)?.f_type != TMPFS;
    ensure!(
        on_disk,
        "{} is in memory; set TMPDIR to a folder on a disk",
        folder.display()
    );
    Ok(())
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'));
    Ok(value
        .with_context(|| format!("no {name} in {file}"))?
        .trim()
        .into())
}
