//! How to run the real binary, cut off from the settings and data of whoever runs the tests.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use tempfile::TempDir;

use super::Server;

/// The settings with which to run idgen. Clones share one home
/// folder, and so one default store.
#[derive(Clone)]
pub struct Idgen {
    binary: OsString,
    home: Arc<TempDir>,
    flags: Vec<String>,
    variables: Vec<(String, OsString)>,
}

/// What a program left behind.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Idgen {
    fn default() -> Self {
        Self::new()
    }
}

impl Idgen {
    /// `TEST_IDGEN` names another build to test.
    pub fn new() -> Self {
        Self {
            binary: env::var_os("TEST_IDGEN")
                .or(env::var_os("CARGO_BIN_EXE_idgen"))
                .expect("run the tests with cargo, or name the binary in TEST_IDGEN"),
            home: Arc::new(TempDir::new().unwrap()),
            flags: Vec::new(),
            variables: Vec::new(),
        }
    }

    /// Runs another build than the one under test.
    pub fn binary(mut self, path: impl Into<OsString>) -> Self {
        self.binary = path.into();
        self
    }

    /// Adds flags, separated by spaces.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split_whitespace().map(Into::into));
        self
    }

    /// Adds a flag whose value may hold anything.
    pub fn flag(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.extend([name.into(), value.to_string()]);
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Gives these settings a configuration file of their own.
    pub fn config(self, text: &str) -> Self {
        let file = tempfile::Builder::new()
            .suffix(".toml")
            .tempfile_in(self.home())
            .unwrap();
        let path = file.into_temp_path().keep().unwrap();
        fs::write(&path, text).unwrap();
        self.flag("--config", path.display())
    }

    /// The working folder, which is also `HOME` and `XDG_DATA_HOME`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Writes a file in the home folder.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// `idgen WORDS FLAGS`, ready to spawn.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.binary);
        clear_settings(&mut command);
        command
            .env("HOME", self.home())
            .env("XDG_DATA_HOME", self.home())
            .envs(self.variables.clone());
        command.current_dir(self.home()).stdin(Stdio::null());
        command.args(words.split_whitespace()).args(&self.flags);
        command
    }

    /// Runs a subcommand, such as `decode 17`, to its end.
    pub fn run(&self, words: &str) -> Outcome {
        Outcome::of(&mut self.command(words), "")
    }

    /// Starts a node on a free port, and waits until it listens.
    #[track_caller]
    pub fn start(&self) -> Server {
        let server = self.spawn();
        server.wait_until_listening();
        server
    }

    /// Starts a node on a free port, without waiting.
    pub fn spawn(&self) -> Server {
        Server::spawn(self.clone())
    }

    /// The line with which the node refuses to start.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let mut server = self.spawn();
        assert!(!server.comes_up(), "the node started");
        let code = server.wait().code();
        Outcome {
            code,
            stdout: String::new(),
            stderr: server.log(),
        }
        .refusal()
    }
}

/// Keeps the caller's own settings for idgen from reaching `command`.
pub fn clear_settings(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"IDGEN_") {
            command.env_remove(name);
        }
    }
}

impl Outcome {
    /// Runs any program to its end, with `input` on its standard input.
    #[track_caller]
    pub fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).unwrap();
        stdin.rewind().unwrap();
        let output = command.stdin(stdin).output().unwrap_or_else(|error| {
            panic!(
                "cannot run {:?} ({error}); tests/run installs what the tests need",
                command.get_program()
            )
        });
        let text = |bytes| String::from_utf8_lossy(bytes).into();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The standard output of a run that succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The last line of a run that failed, which must be the whole of its complaint.
    #[track_caller]
    pub fn refusal(self) -> String {
        let last = self.stderr.lines().last().unwrap_or_default();
        assert!(
            self.code == Some(1) && last.starts_with("idgen: "),
            "not a one-line refusal: {self:?}"
        );
        last.into()
    }
}
