//! A running node.

use std::net::SocketAddr;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions, getrlimit, prlimit, waitpid};

use super::{Client, Idgen, Port, Process};

/// One idgen node, which keeps its address across restarts. Dropping it kills the process, and
/// shows the log if the test failed.
pub struct Server {
    /// What the next start will use.
    pub idgen: Idgen,
    port: Port,
    process: Process,
}

impl Server {
    /// A node with default settings and a new store.
    #[track_caller]
    pub fn start() -> Self {
        Idgen::new().start()
    }

    pub(super) fn spawn(idgen: Idgen) -> Self {
        let port = Port::reserve();
        let process = launch(&idgen, &port);
        Self {
            idgen,
            port,
            process,
        }
    }

    /// Waits until the node listens or exits, and tells whether it listens.
    pub fn comes_up(&self) -> bool {
        let address = self.address().to_string();
        self.process
            .log()
            .wait_for(|line| line.contains("listening") && line.contains(&address))
            .is_some()
    }

    #[track_caller]
    pub fn wait_until_listening(&self) {
        assert!(self.comes_up(), "the node did not start");
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Where `--http 127.0.0.1:0` ended up.
    #[track_caller]
    pub fn http_address(&self) -> SocketAddr {
        self.logged_address("serving HTTP")
    }

    /// The address in the first line of the log that contains `text`.
    #[track_caller]
    pub fn logged_address(&self, text: &str) -> SocketAddr {
        let line = self.wait_for_log(text);
        line.split_whitespace()
            .find_map(|word| word.strip_prefix("address="))
            .unwrap()
            .parse()
            .unwrap()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.address()).unwrap()
    }

    /// What the latest process has logged.
    pub fn log(&self) -> String {
        self.process.log().text()
    }

    /// The first line of the log that contains `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        self.process
            .log()
            .wait_for(|line| line.contains(text))
            .unwrap_or_else(|| panic!("{text:?} was not logged"))
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(!self.process.is_reaped(), "the node has exited");
        self.process.signal(signal);
    }

    /// Returns once every thread has stopped.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        waitpid(Some(self.pid()), WaitOptions::UNTRACED).unwrap();
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// Waits for the process to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        assert!(
            self.process.log().wait_for_end(),
            "the node is still running"
        );
        self.process.wait()
    }

    /// A clean shutdown.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait().code(), Some(0));
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        assert_eq!(self.wait().code(), None, "the node had already exited");
    }

    /// Starts a successor on the same address, after `stop` or `kill`.
    #[track_caller]
    pub fn start_again(&mut self) {
        assert!(self.process.has_ended(), "the node is still running");
        self.process = launch(&self.idgen, &self.port);
        self.wait_until_listening();
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.start_again();
    }

    #[track_caller]
    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start_again();
    }

    /// Sets a soft limit of the running process; `None` lifts it.
    pub fn limit(&self, resource: Resource, value: Option<u64>) {
        let maximum = getrlimit(resource).maximum;
        prlimit(
            Some(self.pid()),
            resource,
            Rlimit {
                current: value.or(maximum),
                maximum,
            },
        )
        .unwrap();
    }

    pub fn rss_mib(&self) -> u64 {
        self.memory_mib("VmRSS:")
    }

    pub fn peak_rss_mib(&self) -> u64 {
        self.memory_mib("VmHWM:")
    }

    pub fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.process.id()))
            .unwrap()
            .count() as u64
    }

    pub fn cpu_time(&self) -> Duration {
        let stat = self.proc_file("stat");
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        let user_and_system: u64 = after_name
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum();
        Duration::from_millis(user_and_system * 1000 / rustix::param::clock_ticks_per_second())
    }

    fn memory_mib(&self, field: &str) -> u64 {
        let status = self.proc_file("status");
        let size = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .unwrap();
        size.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.process.id())).unwrap()
    }
}

fn launch(idgen: &Idgen, port: &Port) -> Process {
    let mut command = idgen.command(&format!("--listen {}", port.address()));
    Process::spawn_without_stdout(&mut command).unwrap()
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill();
        self.process.log().wait_for_end();
        if thread::panicking() {
            eprintln!(
                "--- log of the node at {} ---\n{}",
                self.address(),
                self.log()
            );
        } else {
            super::assert_lacks(self.log(), "panicked");
        }
    }
}
