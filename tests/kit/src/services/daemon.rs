//! A server's process, with its folder and its ports.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::PATIENCE;

pub struct Daemon {
    command: Mutex<Command>,
    child: Mutex<Option<Child>>,
    /// Ends the server at once, and without a checkpoint.
    crash: Signal,
    folder: TempDir,
}

impl Daemon {
    pub fn spawn(command: Command, crash: Signal, folder: TempDir) -> Self {
        let daemon = Self {
            command: Mutex::new(command),
            child: Mutex::default(),
            crash,
            folder,
        };
        daemon.restart();
        daemon
    }

    pub fn restart(&self) {
        self.kill();
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_path())
            .unwrap();
        let mut command = self.command.lock();
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
        *self.child.lock() =
            Some(child.unwrap_or_else(|why| panic!("cannot run {command:?}: {why}")));
    }

    pub fn kill(&self) {
        self.signal(self.crash);
        self.signal(Signal::CONT);
        if let Some(mut child) = self.child.lock().take() {
            child.wait().unwrap();
        }
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(child) = &*self.child.lock() {
            // It may have ended by itself.
            let _ = kill_process(Pid::from_child(child), signal);
        }
    }

    /// Fails, showing the log, if the server ends or takes too long.
    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) {
        let began = Instant::now();
        while !ready() {
            let ended = self
                .child
                .lock()
                .take_if(|child| child.try_wait().unwrap().is_some())
                .is_some();
            assert!(
                !ended && began.elapsed() < PATIENCE,
                "the server did not start:\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap()).into()
    }

    fn log_path(&self) -> PathBuf {
        self.folder.path().join("log")
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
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
