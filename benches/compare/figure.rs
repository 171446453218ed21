//! What is measured, and how it is written.

use std::collections::BTreeMap;
use std::time::Duration;

/// The figures of one side in one round. Times are in seconds and sizes in bytes.
pub type Sample = BTreeMap<Figure, f64>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// IDs a second. A command that gives no ID counts as one.
    Rate,
    P50,
    P99,
    P999,
    LongestWait,
    CpuPerId,
    /// Shares of one core.
    ServerCpu,
    LoadCpu,
    Time,
    Memory,
    MemoryPerTag,
    MemoryPerConnection,
    /// Under overload, against the same server at its ease.
    ShareOfBest,
    MemoryGrowth,
    /// Of requests that must not fail, and of a flood's own.
    Errors,
    Refused,
    Recovery,
    /// The share of tags whose unissued IDs a stop gave back.
    GivenBack,
    Connections,
    /// The slowest answer to a watcher.
    Metrics,
    Status,
    Scan,
}

pub const MS: f64 = 1e-3;
pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;

impl Figure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rate => "rate",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::P999 => "p99.9",
            Self::LongestWait => "longest wait for an ID",
            Self::CpuPerId => "CPU per ID",
            Self::ServerCpu => "server CPU",
            Self::LoadCpu => "load CPU",
            Self::Time => "time",
            Self::Memory => "memory",
            Self::MemoryPerTag => "memory a tag",
            Self::MemoryPerConnection => "memory a connection",
            Self::ShareOfBest => "slowest rate, of the best",
            Self::MemoryGrowth => "peak memory, of the usual",
            Self::Errors => "errors",
            Self::Refused => "refused",
            Self::Recovery => "time to recover",
            Self::GivenBack => "tags given back",
            Self::Connections => "connections",
            Self::Metrics => "/metrics",
            Self::Status => "/status",
            Self::Scan => "SCAN",
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Rate => scaled(value, &[(1.0, "/s"), (1e3, "k/s"), (1e6, "M/s")]),
            Self::Errors | Self::Refused | Self::Connections => format!("{value:.0}"),
            Self::ServerCpu
            | Self::LoadCpu
            | Self::ShareOfBest
            | Self::MemoryGrowth
            | Self::GivenBack => format!("{:.0}%", value * 100.0),
            Self::Memory | Self::MemoryPerTag | Self::MemoryPerConnection => {
                scaled(value, &[(1.0, " B"), (KIB, " KiB"), (MIB, " MiB")])
            }
            _ => scaled(
                value,
                &[(1e-9, " ns"), (1e-6, " µs"), (MS, " ms"), (1.0, " s")],
            ),
        }
    }
}

/// Three significant digits, in the largest unit that fits.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    let (size, unit) = units
        .iter()
        .rfind(|(size, _)| value >= *size)
        .unwrap_or(&units[0]);
    let value = value / size;
    let decimals = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
    format!("{value:.decimals$}{unit}")
}

pub fn percentiles(mut latencies: Vec<Duration>) -> Sample {
    latencies.sort_unstable();
    let at =
        |share: f64| latencies[(latencies.len() as f64 * share).ceil() as usize - 1].as_secs_f64();
    let shares = [
        (Figure::P50, 0.5),
        (Figure::P99, 0.99),
        (Figure::P999, 0.999),
        (Figure::LongestWait, 1.0),
    ];
    shares
        .into_iter()
        .map(|(figure, share)| (figure, at(share)))
        .collect()
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}
