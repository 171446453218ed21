//! The shipped rules and a real scrape, as Prometheus reads them.

use std::process::Command;

use crate::support::Outcome;
use crate::web::idgen;

fn promtool(arguments: &str, input: &str) {
    Outcome::of(Command::new("promtool").args(arguments.split(' ')), input).success();
}

#[test]
fn the_rules_fire_when_they_should() {
    promtool("check rules --lint-fatal conf/alerts.yml", "");
    promtool("test rules tests/operate/alerts.test.yml", "");
}

#[test]
fn a_scrape_passes_the_linter() {
    promtool("check metrics", &idgen().start().get("/metrics").ok());
}
