//! redis-cli and redis-benchmark.

use std::process::Command;

use crate::support::{Idgen, Outcome, Server, assert_has};

/// What the tool prints, which must come without a warning.
#[track_caller]
pub fn run(tool: &str, server: &Server, arguments: &str, input: &str) -> String {
    let mut command = Command::new(tool);
    command
        .args(["-u", &server.url()])
        .args(arguments.split_whitespace())
        .env_remove("REDISCLI_AUTH");
    let outcome = Outcome::of(&mut command, input);
    assert_eq!(outcome.stderr, "");
    outcome.success()
}

#[test]
fn redis_cli_takes_and_decodes_ids() {
    for protocol in ["", "-3"] {
        let server = Server::start();
        let cli = |arguments: &str, input| {
            run(
                "redis-cli",
                &server,
                &format!("{protocol} {arguments}"),
                input,
            )
        };
        assert_eq!(cli("INCR order", ""), "1\n");
        assert_eq!(
            cli("", "MULTI\nINCR order\nIDGEN.SEG order 2\nEXEC\n"),
            "OK\nQUEUED\nQUEUED\n2\n3\n4\n"
        );
        assert_eq!(cli("--scan", ""), "order\n");
        assert_eq!(cli("IDGEN.SNOW js 1000", "").lines().count(), 1000);
        let decoded = cli(&format!("IDGEN.DECODE {}", cli("IDGEN.SNOW", "")), "");
        let names: Vec<_> = decoded.split_whitespace().step_by(2).collect();
        assert_eq!(names, ["layout", "time", "unix_ms", "worker", "sequence"]);
    }
}

#[test]
fn redis_cli_pipes() {
    let server = Server::start();
    let summary = run(
        "redis-cli",
        &server,
        "--pipe",
        &"INCR order\nIDGEN.SNOW\r\n".repeat(10_000),
    );
    assert_has(summary, "errors: 0, replies: 20000");
    assert_eq!(server.client().call("INCR order").id(), 10_001);
}

#[test]
fn redis_cli_has_help_for_idgens_commands() {
    assert_has(
        run("redis-cli", &Server::start(), "", "help IDGEN.SEG\n"),
        "tag [count]",
    );
}

#[test]
fn redis_cli_sends_a_password() {
    let server = Idgen::new().flags("--password secret").start();
    for login in [
        "-a secret".into(),
        format!("-u redis://:secret@{}/1", server.address()),
    ] {
        assert_eq!(
            run(
                "redis-cli",
                &server,
                &format!("--no-auth-warning {login} PING"),
                ""
            ),
            "PONG\n"
        );
    }
}

#[test]
fn redis_benchmark_runs() {
    let server = Server::start();
    for load in ["-t incr,ping", "-P 16 -t incr", "-P 16 IDGEN.SNOW"] {
        assert_has(
            run(
                "redis-benchmark",
                &server,
                &format!("-q -n 4000 {load}"),
                "",
            ),
            "requests per second",
        );
    }
    assert!(server.client().call("GET counter:__rand_int__").id() >= 8000);
}
