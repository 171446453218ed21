//! The commands that describe the server, with the fields that Redis's clients and tools read.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use crate::clock::UnixMs;
use crate::model::Glob;
use crate::redis::Service;
use crate::redis::call::{Call, Handled};
use crate::redis::state::State;
use crate::redis::words::upper;
use crate::resp::Value;
use crate::store::StoreError;

/// The Redis release whose handshake this server answers in full.
pub const REDIS_VERSION: &str = "7.2.0";

/// Clients send this as they connect, so it never waits for the store.
pub fn info(call: &mut Call<'_>) -> Handled {
    let asked: Vec<_> = call.request.from(1).map(upper).collect();
    let means_all = |name: &String| ["ALL", "DEFAULT", "EVERYTHING"].contains(&name.as_str());
    let all = asked.is_empty() || asked.iter().any(means_all);
    let mut text = String::new();
    for (heading, fields) in sections(call.service, call.state) {
        if !all && !asked.contains(&heading.to_ascii_uppercase()) {
            continue;
        }
        if !text.is_empty() {
            text.push_str("\r\n");
        }
        let _ = write!(text, "# {heading}\r\n");
        for field in fields.split_terminator(' ') {
            text.extend([field, "\r\n"]);
        }
    }
    call.out().text(&text);
    Ok(())
}

/// Each section's heading, and its `name:value` fields with spaces between them.
fn sections(service: &Service, state: &State) -> [(&'static str, String); 9] {
    let condition = service.issuer.condition();
    let server = format!(
        "redis_version:{REDIS_VERSION} redis_mode:{} idgen_version:{} process_id:{} \
         run_id:{} uptime_in_seconds:{}",
        state.mode(),
        env!("CARGO_PKG_VERSION"),
        std::process::id(),
        condition.node,
        service.issuer.stats().uptime().as_secs()
    );
    let clients = format!(
        "connected_clients:{} maxclients:{} blocked_clients:0",
        service.clients.limit.open(),
        service.clients.limit.max()
    );
    let memory = format!(
        "used_memory:{0} used_memory_rss:{0} maxmemory:0 maxmemory_policy:noeviction",
        memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem)
    );
    let stats = format!(
        "total_connections_received:{} total_commands_processed:{}",
        service.clients.accepted(),
        service.commands_run.load(Relaxed)
    );
    let mut idgen = format!(
        "store:{} coordinator:{} nodes:{}",
        up_or_down(condition.store_trouble),
        up_or_down(condition.coordinator_trouble),
        service.issuer.nodes().len()
    );
    let cluster = format!("cluster_enabled:{}", u8::from(state.slots.is_some()));
    let mut keyspace = String::new();
    if let Some(tags) = state.issuer.tags_in_memory() {
        idgen += &format!(" tags_in_memory:{tags}");
        keyspace = format!("db0:keys={tags},expires=0,avg_ttl=0");
    }
    [
        ("Server", server),
        ("Clients", clients),
        ("Memory", memory),
        ("Persistence", "loading:0".into()),
        ("Stats", stats),
        ("Replication", "role:master connected_slaves:0".into()),
        ("Cluster", cluster),
        ("Idgen", idgen),
        ("Keyspace", keyspace),
    ]
}

fn up_or_down(trouble: Option<StoreError>) -> &'static str {
    match trouble {
        None => "up",
        Some(_) => "down",
    }
}

pub fn config_get(call: &mut Call<'_>) -> Handled {
    let max_clients = call.service.clients.limit.max().to_string();
    let read_by_redis_tools = [
        ("save", ""),
        ("appendonly", "no"),
        ("databases", "16"),
        ("timeout", "0"),
        ("maxmemory", "0"),
        ("maxmemory-policy", "noeviction"),
        ("maxclients", &max_clients),
    ];
    let patterns = call.request.from(2).map(<[u8]>::to_ascii_lowercase);
    let patterns: Vec<_> = patterns.map(|pattern| Glob::new(&pattern)).collect();
    let is_asked = |name: &str| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(name.as_bytes()))
    };
    let own = call.service.shown_settings.iter();
    let matching = own
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .chain(read_by_redis_tools)
        .filter(|(name, _)| is_asked(name))
        .map(|(name, value)| (name, value.into()));
    call.reply(Value::map(matching))
}

pub fn time(call: &mut Call<'_>) -> Handled {
    let now = call.issuer().now();
    call.reply(show_time(now))
}

pub fn show_time(UnixMs(now): UnixMs) -> Value {
    let (seconds, microseconds) = (now / 1000, now % 1000 * 1000);
    Value::array([seconds.to_string(), microseconds.to_string()])
}

pub fn role(call: &mut Call<'_>) -> Handled {
    let (replication_offset, replicas) = (Value::Integer(0), Value::Array(Vec::new()));
    call.reply(Value::array([
        "master".into(),
        replication_offset,
        replicas,
    ]))
}
