//! The command line.

use std::path::PathBuf;

use clap::Parser;

/// Measures idgen against its goals, and prints the results as Markdown.
#[derive(Parser)]
#[command(
    name = "benches/run",
    bin_name = "benches/run",
    args_override_self = true
)]
pub struct Options {
    /// Run only the scenarios whose "group: name" contains one of these, in any letter case
    pub filters: Vec<String>,
    /// How often each side of a scenario is measured
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    pub rounds: u16,
    /// The length of a usual round; some scenarios take a multiple of it
    #[arg(long, default_value_t = 0.4, value_parser = seconds)]
    pub seconds: f64,
    /// Print the scenarios' names and stop
    #[arg(long)]
    pub list: bool,
    /// Where to write the chart
    #[arg(long, default_value = "target/compare.svg")]
    pub chart: PathBuf,
    /// The idgen binary
    #[arg(long, env = "BENCH_IDGEN", hide_default_value = true)]
    #[arg(default_value = env!("CARGO_BIN_EXE_idgen"))]
    pub idgen: PathBuf,
    /// redis-server, with redis-benchmark beside it
    #[arg(
        long,
        env = "BENCH_REDIS",
        default_value = "target/peers/redis/bin/redis-server"
    )]
    pub redis: PathBuf,
    /// valkey-server
    #[arg(
        long,
        env = "BENCH_VALKEY",
        default_value = "target/peers/valkey/bin/valkey-server"
    )]
    pub valkey: PathBuf,
    /// Be the echo server, on this address.
    #[arg(long, hide = true)]
    pub echo: Option<std::net::SocketAddr>,
    /// Be the bare HTTP server, on this address.
    #[arg(long, hide = true)]
    pub bare_http: Option<std::net::SocketAddr>,
}

impl Options {
    pub fn selects(&self, title: &str) -> bool {
        let title = title.to_lowercase();
        self.filters.is_empty()
            || self
                .filters
                .iter()
                .any(|filter| title.contains(&filter.to_lowercase()))
    }
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.01..=600.0).contains(seconds))
        .ok_or("give 0.01 to 600")
}
