//! A shell like the reader's, in which `idgen` is the binary under test.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use testkit::{clear_settings, eventually};

/// The line that the shell prints after each command.
const DONE: &str = "-- done --\n";

/// One bash in a temporary folder. Dropping it ends all that it has started.
pub struct Shell {
    bash: Child,
    transcript: PathBuf,
    /// How long the transcript was before the last command.
    earlier_bytes: usize,
    _home: TempDir,
}

impl Shell {
    pub fn start() -> Self {
        let home = TempDir::new().unwrap();
        let binary = env::var("TEST_IDGEN").unwrap_or(env!("CARGO_BIN_EXE_idgen").into());
        symlink(binary, home.path().join("idgen")).unwrap();
        let path = format!("{}:{}", home.path().display(), env::var("PATH").unwrap());
        let transcript = home.path().join("transcript");
        let file = File::options()
            .create(true)
            .append(true)
            .open(&transcript)
            .unwrap();

        let mut bash = Command::new("bash");
        clear_settings(&mut bash);
        bash.current_dir(home.path())
            .env("PATH", path)
            .env("HOME", home.path())
            .env("XDG_DATA_HOME", home.path())
            .env("no_proxy", "127.0.0.1")
            // redis-cli then prints as it does to a terminal.
            .env("FAKETTY", "1")
            .stdin(Stdio::piped())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .process_group(0);
        Self {
            bash: bash.spawn().unwrap(),
            transcript,
            earlier_bytes: 0,
            _home: home,
        }
    }

    /// Types a command, and waits until the shell could take another.
    pub fn run(&mut self, command: &str) {
        self.earlier_bytes = self.read().len();
        let stdin = self.bash.stdin.as_mut().unwrap();
        writeln!(stdin, "{command}\necho '{}'", DONE.trim_end()).unwrap();
        eventually("the command ends", || {
            self.read()[self.earlier_bytes..].contains(DONE)
        });
    }

    /// What has been printed since the last command was typed. A node's record of a change is left
    /// out, since it may come before the reply or after it.
    pub fn output(&self) -> String {
        let printed = self.read()[self.earlier_bytes..].replace(DONE, "");
        let lines = printed.split_inclusive('\n');
        lines
            .filter(|line| !line.contains(" INFO a tag was "))
            .collect()
    }

    fn read(&self) -> String {
        fs::read_to_string(&self.transcript).unwrap()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if thread::panicking() {
            println!("{}", self.read());
        }
        kill_process_group(Pid::from_child(&self.bash), Signal::KILL).unwrap();
        self.bash.wait().unwrap();
    }
}
