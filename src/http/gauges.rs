//! Sets every gauge from the node's status, just before a scrape.

use metrics::{Label, describe_gauge, gauge};

use super::status::Status;

pub fn update(status: &Status) {
    set_node_gauges(status);
    set_supply_gauges(status);
}

fn set_node_gauges(status: &Status) {
    let Status {
        store,
        coordinator,
        clock,
        ..
    } = status;
    set(
        "idgen_build_info",
        "1, with the version as a label.",
        Some(("version", status.version)),
        1.0,
    );
    for (name, help, holds) in [
        (
            "idgen_ready",
            "1 until the node is told to stop.",
            !status.draining,
        ),
        (
            "idgen_store_up",
            "0 if the last call to the store failed.",
            store.trouble.is_none(),
        ),
        (
            "idgen_store_in_doubt",
            "1 while the store may have forgotten commits, and so grants nothing.",
            status.doubt.is_some(),
        ),
        (
            "idgen_coordinator_up",
            "0 if the last call to the coordinator failed.",
            coordinator.trouble.is_none(),
        ),
        (
            "idgen_clock_ok",
            "0 while the clock is unfit to make snowflakes.",
            clock.ok,
        ),
    ] {
        set(name, help, None, holds.into());
    }
    for (name, help, value) in [
        (
            "idgen_clock_offset_seconds",
            "How far the clock is ahead of its peers'.",
            clock.offset_ms as f64 / 1e3,
        ),
        (
            "idgen_uptime_seconds",
            "Time since the node started.",
            status.uptime_seconds as f64,
        ),
        (
            "idgen_connections",
            "Clients connected.",
            status.connections as f64,
        ),
        (
            "idgen_max_connections",
            "The most clients that may connect.",
            status.max_connections as f64,
        ),
        (
            "idgen_tags_in_memory",
            "Tags that the node holds.",
            status.tags_in_memory.unwrap_or_default() as f64,
        ),
        (
            "idgen_nodes",
            "Live nodes, this one included.",
            status.nodes.len() as f64,
        ),
        (
            "idgen_nodes_with_other_rules",
            "Live nodes whose auto_create or [[tags]] rules differ from this one's.",
            status
                .nodes
                .iter()
                .filter(|node| node.has_other_rules)
                .count() as f64,
        ),
    ] {
        set(name, help, None, value);
    }
}

fn set_supply_gauges(status: &Status) {
    set(
        "idgen_tag_range_used_ratio",
        "The highest share of its range that any tag in memory has used.",
        None,
        status.highest_share_used,
    );
    for (kind, seconds) in [
        ("segment", status.runway_seconds.segment),
        ("snowflake", status.runway_seconds.snowflake),
    ] {
        let help = "How long until the first tag or layout runs dry, if the store or \
                    coordinator stops now.";
        set(
            "idgen_runway_seconds",
            help,
            Some(("kind", kind)),
            seconds.unwrap_or(f64::INFINITY),
        );
    }
    for layout in status.layouts.iter().filter(|layout| layout.issues) {
        let label = Some(("layout", layout.name.as_str()));
        set(
            "idgen_layout_remaining_seconds",
            "Time until the layout runs out.",
            label,
            layout.remaining_seconds,
        );
        let free = layout.free_workers.map_or(f64::NAN, |free| free as f64);
        set(
            "idgen_free_workers",
            "Worker IDs that a node could claim now.",
            label,
            free,
        );
    }
}

fn set(name: &'static str, help: &'static str, label: Option<(&'static str, &str)>, value: f64) {
    describe_gauge!(name, help);
    gauge!(
        name,
        Vec::from_iter(label.map(|(key, text)| Label::new(key, text.to_owned())))
    )
    .set(value);
}
