//! `/metrics`.

use std::collections::BTreeSet;

use crate::support::{Server, assert_has, assert_lacks, eventually};
use crate::web::idgen;
use idgen::issue::Cause;

/// The words of `text` that look like a metric's name, a histogram's parts going by its own.
fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let names = words.filter(|word| word.len() > "idgen_".len() && word.starts_with("idgen_"));
    names
        .map(|name| {
            ["_bucket", "_sum", "_count"]
                .iter()
                .find_map(|end| name.strip_suffix(end))
                .unwrap_or(name)
        })
        .collect()
}

#[test]
fn the_manual_lists_exactly_the_metrics_of_a_new_node_and_the_rules_use_no_other() {
    let text = idgen().start().get("/metrics").ok();
    let real = names(&text);
    assert_eq!(names(include_str!("../../docs/monitoring.md")), real);
    let in_rules = names(include_str!("../../conf/alerts.yml"));
    assert!(
        !in_rules.is_empty() && in_rules.is_subset(&real),
        "{:?}",
        in_rules.difference(&real)
    );
    for name in real {
        assert_has(&text, &format!("# HELP {name} "));
    }
    for cause in Cause::ALL.map(Cause::label) {
        assert_has(
            &text,
            &format!("idgen_errors_total{{cause=\"{cause}\"}} 0\n"),
        );
        assert_has(
            include_str!("../../docs/monitoring.md"),
            &format!("`{cause}`"),
        );
    }
}

#[test]
fn counters_and_gauges_follow_what_clients_do() {
    let server = idgen().flags("--max-connections 50").start();
    let mut client = server.client();
    client.ids("INCR order", 30);
    client.pipeline([
        "INCRBY order 12",
        "IDGEN.SNOW 7",
        "IDGEN.SNOW js",
        "IDGEN.UUID 3",
        "DEL order",
    ]);
    let metrics = server.metrics();
    for (series, value) in [
        (r#"idgen_ids_issued_total{kind="segment"}"#, 42),
        (r#"idgen_ids_issued_total{kind="snowflake"}"#, 8),
        (r#"idgen_ids_issued_total{kind="uuid"}"#, 3),
        (r#"idgen_errors_total{cause="request"}"#, 1),
        ("idgen_store_repairs_total", 0),
        ("idgen_connections", 1),
        ("idgen_max_connections", 50),
        ("idgen_tags_in_memory", 1),
        ("idgen_nodes", 1),
        ("idgen_ready", 1),
        ("idgen_store_up", 1),
        ("idgen_store_in_doubt", 0),
        ("idgen_coordinator_up", 1),
        ("idgen_clock_ok", 1),
        ("idgen_clock_offset_seconds", 0),
    ] {
        assert_eq!(metrics[series], f64::from(value), "{series}");
    }
    assert!(
        metrics["idgen_waits_total"] >= 1.0
            && metrics[r#"idgen_lease_seconds_bucket{le="+Inf"}"#] >= 1.0
    );
    assert!(metrics[r#"idgen_runway_seconds{kind="snowflake"}"#] <= 901.0);
    let end = "2094-09-07T15:47:35Z"
        .parse::<jiff::Timestamp>()
        .unwrap()
        .duration_since(jiff::Timestamp::now());
    assert!(
        (metrics[r#"idgen_layout_remaining_seconds{layout="standard"}"#] - end.as_secs_f64()).abs()
            < 120.0
    );

    let peer = server.idgen.start();
    peer.client().call("IDGEN.SNOW js").id();
    eventually("the peer shows", || {
        let metrics = server.metrics();
        (
            metrics["idgen_nodes"],
            metrics[r#"idgen_free_workers{layout="js"}"#],
        ) == (2.0, 30.0)
    });
}

#[test]
fn the_runway_is_that_of_the_tag_that_would_run_dry_first() {
    let runway = |server: &Server| server.metrics()[r#"idgen_runway_seconds{kind="segment"}"#];
    let server = idgen().start();
    assert_eq!(runway(&server), f64::INFINITY);
    let mut client = server.client();
    client.call("INCR ample").int();
    eventually("the first tag counts", || {
        (999.0..f64::INFINITY).contains(&runway(&server))
    });
    client.pipeline(["IDGEN.CREATE spent MAX 5", "INCRBY spent 5"]);
    eventually("the second tag counts", || runway(&server) == 0.0);
}

#[test]
fn the_share_used_is_that_of_the_tag_nearest_to_its_end() {
    let server = idgen().start();
    let mut client = server.client();
    let becomes = |share: f64| {
        eventually(&format!("the share is {share}"), || {
            server.metrics()["idgen_tag_range_used_ratio"] == share
        });
    };
    client.pipeline([
        "IDGEN.CREATE seat START 101 MAX 300 STRICT",
        "INCRBY seat 50",
        "IDGEN.CREATE bill FORMAT {yyyy}-{n} MAX 10 STRICT",
        "IDGEN.SEG bill 4",
        "IDGEN.SEG bill 10 AT 2020-01-01",
        "INCR order",
    ]);
    becomes(0.4);
    for (request, figures) in [
        ("seat", [25, 150]),
        ("bill", [40, 6]),
        ("bill AT 2020-01-01", [100, 0]),
    ] {
        let info = client.call(format!("IDGEN.INFO {request}"));
        let shown = ["used_percent", "ids_left"].map(|name| info.field(name).id());
        assert_eq!(shown, figures);
    }
    client.call("IDGEN.RAISE seat 300").ok();
    becomes(1.0);
    client.call("IDGEN.ALTER seat MAX 500").ok();
    becomes(0.5);
}

#[test]
fn tags_add_no_series() {
    let server = idgen().start();
    let before = server.metrics();
    server
        .client()
        .pipeline((0..500).map(|number| format!("INCR customer:{number}")));
    assert!(server.metrics().keys().eq(before.keys()));
    assert_lacks(server.get("/metrics").ok(), "customer");
}

#[cfg(feature = "services")]
#[test]
fn a_clock_that_steps_back_shows() {
    use crate::support::cluster::{Backend, Deployment};

    let mut clock = crate::support::FakeClock::new();
    let deployment = Deployment::start(Backend::Postgres);
    let _peer = deployment.idgen().start();
    let server = deployment
        .idgen()
        .flags("--http 127.0.0.1:0")
        .clock(&clock)
        .start();
    server.client().call("IDGEN.SNOW").id();
    clock.step(-100);
    eventually("the offset shows", || {
        let metrics = server.metrics();
        metrics["idgen_clock_ok"] == 0.0
            && (-110.0..-90.0).contains(&metrics["idgen_clock_offset_seconds"])
    });
}
