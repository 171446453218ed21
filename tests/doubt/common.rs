//! Draws IDs around an accident, and checks what idgen makes of it.

use std::collections::HashSet;
use std::process::Command;

use testkit::{Idgen, Outcome, Reply, Server, assert_has, eventually};

pub const STRICT: &str = "IDGEN.SEG strict 100";
/// More than a node buffers at first, so that it needs a lease.
const BUFFERED: &str = "IDGEN.SEG buffered 5000";

/// The settings for a store that exists.
pub fn on(url: &str) -> Idgen {
    let idgen = Idgen::new().flag("--store", url);
    idgen.config("[[tags]]\nmatch = 'strict'\nstrict = true\n")
}

pub fn init(url: &str) -> Idgen {
    let idgen = on(url);
    idgen.run("init").success();
    idgen
}

/// Runs a program that must succeed, and returns what it printed.
#[track_caller]
pub fn run(words: &[&str], input: &str) -> String {
    Outcome::of(Command::new(words[0]).args(&words[1..]), input).success()
}

/// Every ID that a test has been given, with the command that gave it.
#[derive(Default)]
pub struct Issued(HashSet<(&'static str, u64)>);

impl Issued {
    /// Waits for IDs of a strict tag and of a buffered one, and fails if any is a repeat.
    #[track_caller]
    pub fn draw(&mut self, node: &Server) {
        for command in [STRICT, BUFFERED] {
            eventually("the node issues IDs", || {
                !self.ask(node, command).is_error()
            });
        }
    }

    /// Fails on a repeat.
    #[track_caller]
    pub fn ask(&mut self, node: &Server, command: &'static str) -> Reply {
        let reply = node.client().call(command);
        if !reply.is_error() {
            for id in reply.ids() {
                assert!(self.0.insert((command, id)), "{command} repeated {id}");
            }
        }
        reply
    }

    /// Waits until the node refuses with these words. It must issue no strict ID until then.
    #[track_caller]
    pub fn expect_refusal(&mut self, node: &Server, words: &str) -> String {
        let mut error = String::new();
        eventually("the node says why it refuses", || {
            error = self.ask(node, STRICT).error();
            error.contains(words)
        });
        error
    }

    /// No node is running. None may start until the store has been raised.
    #[track_caller]
    pub fn expect_doubt(&mut self, idgen: &Idgen, cause: &str) {
        for refusal in [idgen.run("check").refusal(), idgen.refusal()] {
            for part in ["in doubt", cause, "idgen raise"] {
                assert_has(&refusal, part);
            }
        }
        raise(idgen);
        self.expect_no_doubt(idgen).stop();
    }

    /// Returns a new node, which has served.
    #[track_caller]
    pub fn expect_no_doubt(&mut self, idgen: &Idgen) -> Server {
        assert_has(idgen.run("check").success(), "store: ok");
        let node = idgen.start();
        self.draw(&node);
        node
    }
}

#[track_caller]
pub fn raise(idgen: &Idgen) {
    idgen.run("raise --ids 1000000 --time 1m").success();
}
