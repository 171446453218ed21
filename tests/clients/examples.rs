//! The page's own examples, so that they cannot drift.

use std::env;
use std::path::Path;

use crate::script::Language;
use crate::support::{Outcome, Server, assert_increasing, assert_lacks, clear_settings};
use crate::{redis_tools, rust_example};

const PAGE: &str = include_str!("../../docs/clients.md");

fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[track_caller]
fn assert_fetched(server: &Server, printed: &str) {
    let numbers: Vec<u64> = printed
        .split(|letter: char| !letter.is_ascii_digit())
        .flat_map(str::parse)
        .collect();
    let [1, first, 2, 3, 4, second, third, fourth] = numbers[..] else {
        panic!("{printed}")
    };
    assert_increasing(&[
        1 << 53,
        first,
        second,
        third,
        fourth,
        server.client().call("IDGEN.SNOW").id(),
    ]);
}

/// An example says what it prints in a comment, or else fetches the usual eight IDs.
#[track_caller]
fn run_all(language: Language, fence: &str, count: usize) {
    let examples = blocks(fence);
    assert_eq!(examples.len(), count);
    for example in examples {
        let server = Server::start();
        let source = example.replace("redis://127.0.0.1:6379", &server.url());
        assert_lacks(source.replace(&server.url(), ""), "6379");

        let mut script = language.script(&source);
        clear_settings(&mut script.command);
        script.command.env("PATH", path_with_idgen());
        let printed = Outcome::of(&mut script.command, "").success();
        match example.split_once(" prints ") {
            Some((_, rest)) => assert_eq!(Some(printed.trim_end()), rest.lines().next()),
            None => assert_fetched(&server, &printed),
        }
    }
}

fn path_with_idgen() -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_idgen")).parent().unwrap();
    format!("{}:{}", folder.display(), env::var("PATH").unwrap())
}

#[test]
fn every_example_is_in_a_language_that_is_run() {
    let fences = ["python", "js", "java", "go", "rust"];
    let run: usize = fences.map(|fence| blocks(fence).len()).iter().sum();
    assert_eq!(PAGE.matches("```").count(), 2 * run);
}

#[test]
fn python() {
    run_all(Language::Python, "python", 3);
}

#[test]
fn javascript() {
    run_all(Language::JavaScript, "js", 2);
}

#[test]
fn java() {
    run_all(Language::Java, "java", 2);
}

#[test]
fn go() {
    run_all(Language::Go, "go", 1);
}

#[test]
fn redis_cli() {
    let line = PAGE.split("$ redis-cli ").nth(1).unwrap();
    let (words, _comment) = line.split_once('#').unwrap();
    let server = Server::start();
    for expected in ["1\n", "2\n"] {
        assert_eq!(redis_tools::run("redis-cli", &server, words, ""), expected);
    }
}

#[test]
fn rust() {
    assert_eq!(blocks("rust"), [include_str!("rust_example.rs")]);
    let server = Server::start();
    assert_fetched(
        &server,
        &format!("{:?}", rust_example::fetch(&server.url()).unwrap()),
    );
}
