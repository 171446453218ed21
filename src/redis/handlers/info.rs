//! The commands that describe the server, its layouts and its peers.

use std::fmt::Write;
use std::sync::atomic::Ordering;

use crate::clock::millis;
use crate::model::Glob;
use crate::node::report::Peer;
use crate::redis::Service;
use crate::redis::call::{Call, Handled, upper};
use crate::redis::error::Error;
use crate::resp::Value;
use crate::store::Health;

/// The Redis release whose handshake this server answers in full.
pub const REDIS_VERSION: &str = "7.2.0";

pub fn layouts(call: &mut Call<'_>) -> Handled {
    let snowflakes = &call.node().snowflakes;
    call.reply(Value::array(snowflakes.catalog().layouts().iter().map(
        |layout| {
            let worker = snowflakes
                .generator(layout)
                .ok()
                .and_then(|generator| generator.worker());
            Value::map([
                ("name", layout.name().into()),
                (
                    "fields",
                    Value::array(
                        layout
                            .fields()
                            .iter()
                            .map(|field| format!("{}:{}", field.name, field.bits)),
                    ),
                ),
                ("tick_ms", millis(layout.tick()).into()),
                ("epoch", layout.epoch().to_string().into()),
                ("runs_out", layout.runs_out().to_string().into()),
                (
                    "workers",
                    layout
                        .workers()
                        .map(|range| format!("{}-{}", range.start(), range.end()))
                        .into(),
                ),
                ("worker", worker.map(|worker| worker.0).into()),
                (
                    "default",
                    (layout == snowflakes.catalog().default_layout()).into(),
                ),
            ])
        },
    )))
}

pub fn nodes(call: &mut Call<'_>) -> Handled {
    call.later(|service| async move {
        let nodes = service.node.fresh_nodes().await;
        let own_clock = nodes[0].clock;
        Ok(Value::array(nodes.into_iter().map(
            |Peer { report, clock }| {
                Value::map([
                    ("id", report.node.to_string().into()),
                    ("host", report.host.into()),
                    ("address", report.address.into()),
                    (
                        "workers",
                        Value::map(
                            report
                                .workers
                                .into_iter()
                                .map(|(layout, worker)| (layout, worker.0.into())),
                        ),
                    ),
                    ("clock_offset_ms", clock.ahead_of(own_clock).into()),
                    ("serving", report.clock_ok.into()),
                    ("revision", report.progress.revision.0.into()),
                ])
            },
        )))
    })
}

/// Clients send this as they connect, so it never waits for the store.
pub fn info(call: &mut Call<'_>) -> Handled {
    let asked: Vec<_> = call.request.from(1).map(upper).collect();
    let all = asked.is_empty()
        || asked
            .iter()
            .any(|name| ["ALL", "DEFAULT", "EVERYTHING"].contains(&name.as_str()));
    let mut text = String::new();
    for (heading, fields) in sections(call.service) {
        if all || asked.contains(&heading.to_ascii_uppercase()) {
            let _ = write!(
                text,
                "{}# {heading}\r\n",
                if text.is_empty() { "" } else { "\r\n" }
            );
            text.extend(fields.split(' ').map(|field| format!("{field}\r\n")));
        }
    }
    call.out.text(&text);
    Ok(())
}

/// Each section's `name:value` fields, with spaces between them.
fn sections(service: &Service) -> [(&'static str, String); 9] {
    let (node, clients) = (&service.node, &service.clients);
    let (version, process, uptime) = (
        env!("CARGO_PKG_VERSION"),
        std::process::id(),
        service.started.elapsed().as_secs(),
    );
    let memory = memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem);
    let (accepted, commands) = (clients.accepted(), service.commands.load(Ordering::Relaxed));
    let state = |health: &Health| {
        if health.last_error().is_none() {
            "up"
        } else {
            "down"
        }
    };
    let (store, coordinator) = (
        state(node.segments.health()),
        state(node.snowflakes.health()),
    );
    let (tags, max_clients) = (
        node.segments.tags_in_memory(),
        service.settings.max_connections,
    );
    [
        (
            "Server",
            format!(
                "redis_version:{REDIS_VERSION} redis_mode:standalone idgen_version:{version} process_id:{process} \
                 run_id:{} uptime_in_seconds:{uptime}",
                node.token()
            ),
        ),
        (
            "Clients",
            format!(
                "connected_clients:{} maxclients:{max_clients} blocked_clients:0",
                clients.count()
            ),
        ),
        (
            "Memory",
            format!(
                "used_memory:{memory} used_memory_rss:{memory} maxmemory:0 maxmemory_policy:noeviction"
            ),
        ),
        ("Persistence", "loading:0".into()),
        (
            "Stats",
            format!("total_connections_received:{accepted} total_commands_processed:{commands}"),
        ),
        ("Replication", "role:master connected_slaves:0".into()),
        ("Cluster", "cluster_enabled:0".into()),
        (
            "Idgen",
            format!(
                "store:{store} coordinator:{coordinator} nodes:{} tags_in_memory:{tags}",
                node.nodes().len()
            ),
        ),
        ("Keyspace", format!("db0:keys={tags},expires=0,avg_ttl=0")),
    ]
}

pub fn config(call: &mut Call<'_>) -> Handled {
    let settings = &call.service.settings;
    let max_clients = settings.max_connections.to_string();
    let read_by_redis_tools = [
        ("save", ""),
        ("appendonly", "no"),
        ("databases", "16"),
        ("timeout", "0"),
        ("maxmemory", "0"),
        ("maxmemory-policy", "noeviction"),
        ("maxclients", &max_clients),
    ];
    let patterns: Vec<_> = call
        .request
        .from(2)
        .map(|pattern| Glob::new(&pattern.to_ascii_lowercase()))
        .collect();
    let all = settings
        .shown
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .chain(read_by_redis_tools);
    let matching = all.filter(|(name, _)| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(name.as_bytes()))
    });
    call.reply(Value::map(
        matching.map(|(name, value)| (name, value.into())),
    ))
}

pub fn time(call: &mut Call<'_>) -> Handled {
    let now = call.node().clock.wall().0;
    call.reply(Value::array(
        [now / 1000, now % 1000 * 1000].map(|part| part.to_string()),
    ))
}

pub fn role(call: &mut Call<'_>) -> Handled {
    call.reply(Value::Array(vec![
        "master".into(),
        Value::Integer(0),
        Value::Array(Vec::new()),
    ]))
}

pub fn cluster(_: &mut Call<'_>) -> Handled {
    Err(Error::request("This instance has cluster support disabled"))
}
