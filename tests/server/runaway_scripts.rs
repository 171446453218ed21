//! A script that would never end is stopped, and other clients go on.

use std::thread;

use crate::support::{Server, assert_increasing};

#[test]
fn leases_go_on_while_runaway_scripts_are_stopped() {
    let server = Server::start();
    let (mut runner, mut other) = (server.client(), server.client());
    // Every ID of a strict tag needs a commit, which scripts must leave time for.
    other.call("IDGEN.CREATE order STRICT").ok();
    let scripts = thread::spawn(move || {
        for (body, cause) in [
            ("while true do end", "ran too long"),
            (
                "while true do redis.call('incr', KEYS[1]) end",
                "ran too long",
            ),
            ("local function f() return 1 + f() end f()", "stopped"),
            (
                "local function f() pcall(f) pcall(f) end while true do f() end",
                "stopped",
            ),
            (
                "local t = {} while true do t[#t + 1] = ('x'):rep(16000) end",
                "stopped",
            ),
            (
                "local s = 'x' while true do s = s .. s end",
                "a string was longer",
            ),
            (
                "string.find(('a'):rep(99), ('a*'):rep(99) .. 'b')",
                "a pattern",
            ),
        ] {
            let script = format!(
                "redis.call('incr', KEYS[1]) while true do pcall(function() {body} end) end"
            );
            for reply in runner.pipeline([["EVAL", &script, "1", "spoiled"]; 3]) {
                reply.fails("ERR", cause);
            }
        }
        assert_eq!(runner.call("EXISTS spoiled").int(), 0);
        assert_eq!(runner.call(["EVAL", "return 7", "0"]).int(), 7);
    });
    let mut ids = Vec::new();
    while !scripts.is_finished() {
        ids.push(other.call("INCR order").id());
    }
    scripts.join().unwrap();
    assert!(ids.len() > 1, "no lease was granted between the scripts");
    assert_increasing(&ids);
}
