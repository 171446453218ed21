//! Finding and running the programs of databases.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::{FakeClock, PATIENCE, Process};

/// A server that runs in a folder of its own, and can be crashed and started again.
pub struct Daemon {
    process: Mutex<Process>,
    command: Mutex<Command>,
    /// Ends the server at once, and without a checkpoint.
    crash: Signal,
    _folder: TempDir,
}

impl Daemon {
    pub fn spawn(mut command: Command, crash: Signal, folder: TempDir) -> Self {
        command.current_dir(folder.path());
        Self {
            process: Mutex::new(launch(&mut command, crash)),
            command: Mutex::new(command),
            crash,
            _folder: folder,
        }
    }

    pub fn restart(&self) {
        self.kill();
        *self.process.lock() = launch(&mut self.command.lock(), self.crash);
    }

    /// Takes effect at the next start.
    pub fn use_clock(&self, clock: &FakeClock) {
        self.command.lock().envs(clock.variables());
    }

    pub fn kill(&self) {
        self.process.lock().kill();
    }

    /// Sends a signal, and waits until the server has ended.
    pub fn stop(&self, signal: Signal) {
        self.signal(signal);
        self.process.lock().wait();
    }

    pub fn signal(&self, signal: Signal) {
        self.process.lock().signal(signal);
    }

    /// Fails, showing the log, if the server ends or takes too long.
    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) {
        let began = Instant::now();
        while !ready() {
            let ended = self.process.lock().has_ended();
            assert!(
                !ended && began.elapsed() < PATIENCE,
                "the server did not start:\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// What the latest process has logged.
    pub fn log(&self) -> String {
        self.process.lock().log().text()
    }
}

fn launch(command: &mut Command, crash: Signal) -> Process {
    Process::spawn(command).unwrap().killed_by(crash)
}

/// Runs a command that must succeed, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command
        .current_dir("/")
        .output()
        .unwrap_or_else(|why| panic!("cannot run {command:?}: {why}"));
    assert!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().into()
}

/// Debian keeps servers off a normal user's `PATH`.
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let postgres = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let folders = postgres
        .map(|version| version.path().join("bin"))
        .chain(std::env::split_paths(&path));
    let found = folders
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} is not installed; tests/run installs it"))
}

/// PostgreSQL and PgBouncer refuse to run as root, so root runs them as this user and group.
static POSTGRES: LazyLock<Option<[u32; 2]>> = LazyLock::new(|| {
    let id = |which| {
        run(Command::new("id").args([which, "postgres"]))
            .parse()
            .unwrap()
    };
    geteuid().is_root().then(|| ["-u", "-g"].map(id))
});

pub fn as_postgres(name: &str) -> Command {
    let mut command = Command::new(program(name));
    if let Some([user, group]) = *POSTGRES {
        command.uid(user).gid(group);
    }
    command
}

pub fn give_to_postgres(path: &Path) {
    if let Some([user, group]) = *POSTGRES {
        std::os::unix::fs::chown(path, Some(user), Some(group)).unwrap();
    }
}
