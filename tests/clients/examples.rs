//! The page's own examples, so that they cannot drift.

use crate::rust_example;
use crate::script::Language;
use crate::support::{Server, assert_has, assert_increasing, assert_lacks};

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

#[track_caller]
fn run(language: Language, example: &str) {
    let server = Server::start();
    assert_lacks(example.replace("127.0.0.1:6379", ""), "6379");
    assert_has(example, "redis://127.0.0.1:6379");
    assert_fetched(
        &server,
        &language.run(
            &example.replace("redis://127.0.0.1:6379", &server.url()),
            "",
        ),
    );
}

#[test]
fn python() {
    let [example] = blocks("python")[..] else {
        panic!("the page has one Python example")
    };
    run(Language::Python, example);
}

#[test]
fn javascript() {
    let [node_redis, ioredis] = blocks("js")[..] else {
        panic!("the page has two JavaScript examples")
    };
    run(Language::JavaScript, node_redis);
    run(Language::JavaScript, ioredis);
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
