//! The soak's load: every kind of ID, asked for in every way.

use std::sync::Arc;
use std::time::Duration;

use testkit::cluster::{Ask, Cluster, Job, Order, Protocol};

use crate::documents::{self, Documents};

pub const CONFIG: &str = "max_tags = 200\n\
                          [layouts.custom]\n\
                          fields = ['time:39', 'sequence:8', 'worker:16']\n\
                          tick = '10ms'\n\
                          epoch = '2025-01-01T00:00:00Z'";

/// Ten times what fits in a node's memory.
const CHURNING_TAGS: u32 = 2000;

/// Faults take their share of the time, so the pace is this many times what the goal needs.
const HEADROOM: f64 = 1.5;
const BULK_INTERVAL_MS: u64 = 50;

/// Creates the tags, and returns the jobs for each node.
pub fn prepare(cluster: &Cluster, goal: u64, length: Duration, documents: &Documents) -> Vec<Job> {
    let mut client = cluster.nodes[0].server.client();
    client.call("IDGEN.CREATE scrambled SCRAMBLE 12").ok();
    client
        .call("IDGEN.CREATE formatted FORMAT INV-{yyyy}{MM}{dd}{HH}-{n:6}")
        .ok();
    client.call("IDGEN.CREATE scripted STRICT").ok();
    client
        .call(["IDGEN.CREATE", documents::TAG, "GAPLESS"])
        .ok();

    let pipelines =
        cluster.nodes.len() as f64 * length.as_millis() as f64 / BULK_INTERVAL_MS as f64;
    let hundredth = (goal as f64 * HEADROOM / pipelines / 100.0).ceil() as usize;
    let bulk = [
        Ask::new(format!("IDGEN.SEG bulk {}", hundredth * 10)).times(6),
        Ask::new("INCR bulk").times(hundredth * 15),
        Ask::new("INCRBY bulk 1").times(hundredth * 5).in_multi(),
        Ask::new(format!("IDGEN.SEG other {}", hundredth * 10)).times(2),
    ];

    // These leave gaps, which are what the record spends memory on. So a run of over 30 minutes
    // spreads out as many requests as that one makes.
    let spread = |ms: u64| ms.max(ms * length.as_secs() / 1800);
    let layouts = [
        Ask::new(format!("IDGEN.SNOW standard {}", hundredth * 20)),
        Ask::new("IDGEN.SNOW standard").times(100),
        Ask::new("IDGEN.SNOW js 200").in_multi(),
        Ask::new("IDGEN.SNOW custom 4"),
    ];
    let forms = [
        Ask::new("IDGEN.SEG scrambled 10").order(Order::Any),
        Ask::new("IDGEN.SEG formatted 100").order(Order::Any),
        Ask::new("IDGEN.UUID V7 5").times(2),
        Ask::new("IDGEN.UUID V4 5").order(Order::Any),
    ];
    let strict = [
        Ask::new("INCR invoice").times(16),
        Ask::new("INCRBY invoice 10").in_multi(),
    ];
    let visitor = [
        Ask::new("INCR bulk"),
        Ask::new("INCRBY other 7"),
        Ask::new("IDGEN.SEG other"),
    ];
    let in_turn = (0..200).map(|n| Ask::new(format!("INCR turn:{}", n % 8)));
    let cold_tag = |_| Ask::new(format!("INCR tag:{}", rand::random_range(0..CHURNING_TAGS)));
    let cold_tags = Arc::new(move || (0..10).map(cold_tag).collect());
    let scripts = [
        Ask::script("scripted", 3).times(4),
        Ask::new("INCR scripted"),
    ];
    let mut jobs = vec![
        Job::new("bulk", BULK_INTERVAL_MS, bulk),
        Job::new("tags in turn", 100, Vec::from_iter(in_turn)),
        Job::new("layouts", spread(100), layouts),
        Job::new("forms", spread(250), forms),
        Job::new("strict", 100, strict.map(|ask| ask.order(Order::RealTime))),
        Job::new(
            "scripts",
            200,
            scripts.map(|ask| ask.order(Order::RealTime)),
        ),
        Job {
            reconnects: true,
            ..Job::new("connection churn", 50, visitor)
        },
        Job {
            pipeline: cold_tags,
            ..Job::new("tag churn", spread(250), [])
        },
    ];
    jobs.extend(on_other_ports(spread(200)));
    jobs.extend(numbering(documents, spread(200)));
    jobs
}

/// These share their tags and layouts with the other jobs, so a repeat between ports would show.
fn on_other_ports(interval_ms: u64) -> [Job; 2] {
    let http = [
        Ask::new("IDGEN.SEG bulk 100").over_http("/v1/tags/bulk/ids?count=100"),
        Ask::new("IDGEN.SNOW standard 20").over_http("/v1/snowflakes?layout=standard&count=20"),
        Ask::new("INCR invoice")
            .over_http("/v1/tags/invoice/ids")
            .order(Order::RealTime),
    ];
    let mut routed = vec![
        Ask::new("INCR invoice").order(Order::RealTime),
        Ask::script("scripted", 2).order(Order::RealTime),
    ];
    // A tag's node changes with the map of slots, and nothing keeps its order across a fault.
    for tag in ["other", "routed:0", "routed:1", "routed:2", "routed:3"] {
        routed.push(Ask::new(format!("IDGEN.SEG {tag} 20")).order(Order::Any));
    }
    [
        Job {
            protocol: Protocol::Http,
            ..Job::new("HTTP", interval_ms, http)
        },
        Job {
            protocol: Protocol::Cluster,
            ..Job::new("cluster port", interval_ms, routed)
        },
    ]
}

/// A node keeps its latest keys, up to a bound that no run reaches. So these jobs are slow enough
/// that the keys do not pass for a leak.
fn numbering(documents: &Documents, interval_ms: u64) -> [Job; 2] {
    let (by_redis, by_http) = (documents.clone(), documents.clone());
    let path = format!("/v1/tags/{}/ids", documents::TAG);
    [
        Job {
            pipeline: Arc::new(move || by_redis.asks().into()),
            ..Job::new("gapless keys", interval_ms, [])
        },
        Job {
            protocol: Protocol::Http,
            pipeline: Arc::new(move || by_http.asks().map(|ask| ask.over_http(&path)).into()),
            ..Job::new("gapless keys over HTTP", 5 * interval_ms, [])
        },
    ]
}
