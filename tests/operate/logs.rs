//! A node whose standard error is a pipe that is read late, or never.

use std::io::{self, PipeReader};
use std::process::{Child, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, kill_process};

use crate::support::{Client, Idgen, Log, Port, Response, Signal, assert_has, eventually};

/// A hundred lines of this length are several times what a pipe holds.
const LINE_BYTES: usize = 4000;

/// A node, and the end of the pipe that nobody is reading yet.
struct Unread {
    node: Child,
    pipe: Option<PipeReader>,
    port: Port,
    http: Port,
    _idgen: Idgen,
}

impl Unread {
    fn start() -> Self {
        let (idgen, port, http) = (Idgen::new(), Port::reserve(), Port::reserve());
        let (pipe, stderr) = io::pipe().unwrap();
        let (listen, http_address) = (port.address(), http.address());
        let flags = format!("--log-level debug --listen {listen} --http {http_address}");
        let mut command = idgen.command(&flags);
        let node = command.stdout(Stdio::null()).stderr(stderr).spawn();
        eventually("the node listens", || Client::connect(listen).is_ok());
        Self {
            node: node.unwrap(),
            pipe: Some(pipe),
            port,
            http,
            _idgen: idgen,
        }
    }

    fn client(&self) -> Client {
        Client::connect(self.port.address()).unwrap()
    }

    fn log_lines(&self, count: usize) {
        let (mut client, text) = (self.client(), "x".repeat(LINE_BYTES));
        let script = "redis.log(redis.LOG_DEBUG, ARGV[1]) return 1";
        for _ in 0..count {
            client.call(["EVAL", script, "0", &text]).int();
        }
    }

    fn begin_reading(&mut self) -> Arc<Log> {
        Log::follow(self.pipe.take().unwrap())
    }

    fn dropped(&self) -> usize {
        let socket = Client::socket(self.http.address()).unwrap();
        let metrics = Response::over(socket, "/metrics", &[]).ok();
        let mut lines = metrics.lines();
        let count = lines.find_map(|line| line.strip_prefix("idgen_log_lines_dropped_total "));
        count.unwrap().parse().unwrap()
    }

    fn terminate(&self) {
        kill_process(Pid::from_child(&self.node), Signal::TERM).unwrap();
    }

    fn wait_for_clean_exit(&mut self) {
        eventually("the node exits", || self.node.try_wait().unwrap().is_some());
        assert!(self.node.wait().unwrap().success());
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let _ = self.node.kill();
        let _ = self.node.wait();
    }
}

#[test]
fn a_node_serves_and_stops_though_its_log_is_never_read() {
    let mut node = Unread::start();
    node.log_lines(100);
    assert_eq!(node.client().call("INCR order").int(), 1);
    node.terminate();
    node.wait_for_clean_exit();
}

#[test]
fn each_line_is_written_or_else_counted_as_dropped() {
    let mut node = Unread::start();
    node.log_lines(700);
    let dropped = node.dropped();
    assert!(dropped > 0);
    let log = node.begin_reading();
    let notice = log.wait_for(|line| line.contains("logs were dropped"));
    assert_has(notice.unwrap(), &format!("lines={dropped}"));
    let written = log.text().matches("a script logged").count();
    assert_eq!(written + dropped, 700);
}

#[test]
fn lines_that_are_read_late_are_not_lost_at_the_exit() {
    let mut node = Unread::start();
    node.log_lines(100);
    node.terminate();
    eventually("the node has stopped serving", || {
        Client::connect(node.http.address()).is_err()
    });
    let log = node.begin_reading();
    node.wait_for_clean_exit();
    assert!(log.wait_for_end());
    let text = log.text();
    assert_eq!(text.matches("a script logged").count(), 100);
    assert_has(text.lines().last().unwrap(), "stopped");
}
