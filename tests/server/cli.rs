//! The program's other faces: `check`, help, completions and logs.

use std::process::Command;

use serde_json::Value;

use crate::database::named_store;
use crate::support::{Idgen, Outcome, assert_has, assert_lacks};

#[test]
fn check_passes_beside_a_running_node_and_disturbs_nothing() {
    let server = named_store().start();
    let mut client = server.client();
    assert_eq!(client.call("INCR order").id(), 1);
    server
        .idgen
        .run(&format!("check --listen {}", server.address()))
        .success();
    assert_eq!(client.call("INCR order").id(), 2);
    assert_eq!(client.call("IDGEN.NODES").items().len(), 1);
}

#[test]
fn check_finds_what_would_stop_a_start() {
    let cases = [
        (Idgen::new().flags("--store sqlite://typo.db"), "idgen init"),
        (named_store().config("colour = 'red'"), "colour"),
        (named_store().flags("--site 0/2"), "site"),
        (named_store().flags("--password-file nowhere"), "nowhere"),
        (
            named_store().flags("--tls-cert nowhere --tls-key nowhere"),
            "nowhere",
        ),
    ];
    for (idgen, cause) in cases {
        assert_has(idgen.run("check").refusal(), cause);
    }
}

#[test]
fn help_names_the_subcommands_and_variables_but_no_secret() {
    let idgen = Idgen::new()
        .env("IDGEN_PASSWORD", "hunter2")
        .env("IDGEN_STORE", "mysql://app:hunter2@db/ids");
    let help = idgen.run("--help").success();
    for word in [
        "init",
        "check",
        "decode",
        "completions",
        "--max-tags",
        "IDGEN_MAX_TAGS",
    ] {
        assert_has(&help, word);
    }
    assert_lacks(&help, "hunter2");
    assert_has(idgen.run("--version").success(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(
            Idgen::new().run(&format!("completions {shell}")).success(),
            "max-tags",
        );
    }
    let script = Idgen::new().run("completions bash").success();
    let complete =
        "COMP_WORDS=(idgen dec) COMP_CWORD=1; _idgen idgen dec idgen; echo ${COMPREPLY[*]}";
    assert_eq!(
        Outcome::of(&mut Command::new("bash"), script + complete).success(),
        "decode\n"
    );
}

#[test]
fn json_logs_are_one_object_a_line() {
    let mut server = Idgen::new()
        .flags("--log-format json --log-level debug")
        .start();
    server
        .client()
        .call(["SET", "say \"hi\"", "1", "EX", "5"])
        .ok();
    server.stop();
    let log = server.log();
    assert!(log.lines().count() > 2);
    for line in log.lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        assert!(
            event["level"].is_string() && event["timestamp"].is_string(),
            "{line}"
        );
    }
}

#[test]
fn a_healthy_run_logs_plain_text_and_no_warning() {
    let mut server = Idgen::new().start();
    server
        .client()
        .pipeline(["INCR order", "IDGEN.SNOW", "NONSENSE"]);
    server.stop();
    for unwanted in ["\x1b", "WARN", "ERROR", "DEBUG"] {
        assert_lacks(server.log(), unwanted);
    }
}
