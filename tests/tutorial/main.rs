//! Types the commands of `docs/tutorial.md` into a shell, and checks the output that it shows.
#![cfg(feature = "services")]

mod page;
mod shell;

use shell::Shell;
use testkit::{Port, eventually};

const PAGE: &str = include_str!("../../docs/tutorial.md");

/// The page's ports, each of which is replaced by a free one.
const PORTS: [u16; 3] = [7001, 7002, 7080];

#[test]
fn the_commands_print_what_the_page_shows() {
    // The binary under test stands in for the one block that is not run.
    assert_eq!(
        page::blocks(PAGE, "sh"),
        ["cargo install --locked --path .\n"]
    );

    let free_ports = PORTS.map(|_| Port::reserve());
    let mut text = PAGE.to_owned();
    for (shown, free) in PORTS.iter().zip(&free_ports) {
        for before in ["-p ", "127.0.0.1:"] {
            let free = format!("{before}{}", free.number());
            text = text.replace(&format!("{before}{shown}"), &free);
        }
    }

    let steps = page::steps(&text);
    assert_eq!(steps.len(), PAGE.matches("\n$ ").count());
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
