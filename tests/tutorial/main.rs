//! Types the commands of `docs/tutorial.md`, `docs/scripts.md` and `docs/ids.md` into a shell, and
//! checks the output that the pages show.
#![cfg(feature = "services")]

mod page;
mod shell;

use shell::Shell;
use testkit::services::Database;
use testkit::{Idgen, Port, Server, eventually};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
const SCRIPTS: &str = include_str!("../../docs/scripts.md");
const IDS: &str = include_str!("../../docs/ids.md");

/// The tutorial's ports, each of which is replaced by a free one.
const PORTS: [u16; 3] = [7001, 7002, 7080];

#[test]
fn the_tutorial_prints_what_it_shows() {
    // The binary under test stands in for the one block that is not run.
    assert_eq!(
        page::blocks(TUTORIAL, "sh"),
        ["cargo install --locked --path .\n"]
    );

    let free_ports = PORTS.map(|_| Port::reserve());
    let mut text = TUTORIAL.to_owned();
    for (shown, free) in PORTS.iter().zip(&free_ports) {
        for before in ["-p ", "127.0.0.1:"] {
            let free = format!("{before}{}", free.number());
            text = text.replace(&format!("{before}{shown}"), &free);
        }
    }
    follow(&text);
}

#[test]
fn the_examples_of_scripts_print_what_they_show() {
    let server = Server::start();
    follow(&SCRIPTS.replace("redis-cli", &format!("redis-cli -u {}", server.url())));
}

#[test]
fn the_invoices_and_their_audit_are_as_shown() {
    let database = Database::sqlite();
    let idgen = Idgen::new().flag("--store", database.url());
    let server = idgen.flags("--init").start();
    follow(&IDS.replace("redis-cli", &format!("redis-cli -u {}", server.url())));

    let rows = page::blocks(IDS, "text")[0].lines().skip(1);
    let shown: Vec<Vec<_>> = rows.map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(database.sql(page::blocks(IDS, "sql")[0]), shown);
}

fn follow(text: &str) {
    let steps = page::steps(text);
    assert!(!steps.is_empty());
    assert_eq!(steps.len(), text.matches("\n$ ").count());
    let mut shell = Shell::start();
    for step in steps {
        println!("$ {}", step.command);
        shell.run(&step.command);
        if step.starts_a_node() {
            eventually("the node listens", || step.shows(&shell.output()));
        } else {
            let output = shell.output();
            assert!(step.shows(&output), "{step:?} printed:\n{output}");
        }
    }
}
