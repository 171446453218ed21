//! A child process that ends with its handle.

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Log, clock};

/// A running program and what it has printed. Dropping it ends the program.
pub struct Process {
    child: Child,
    log: Arc<Log>,
    kill_signal: Signal,
    /// From then on, the process ID may belong to someone else.
    reaped: bool,
}

impl Process {
    /// Both standard output and standard error go to the log.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        Self::start(command, reader)
    }

    /// Only standard error goes to the log.
    pub fn spawn_without_stdout(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdout(Stdio::null()).stderr(writer);
        Self::start(command, reader)
    }

    fn start(command: &mut Command, output: io::PipeReader) -> io::Result<Self> {
        let child = command.stdin(Stdio::null()).spawn();
        // The log ends only when the command, too, has let go of the pipe.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let child = child.map_err(|error| {
            io::Error::other(format!(
                "cannot run {:?} ({error}); tests/run installs what the tests need",
                command.get_program()
            ))
        })?;
        Ok(Self {
            child,
            log: Log::follow(output),
            kill_signal: Signal::KILL,
            reaped: false,
        })
    }

    /// Names the signal that [`Self::kill`] sends in place of `SIGKILL`.
    pub fn killed_by(mut self, signal: Signal) -> Self {
        self.kill_signal = signal;
        self
    }

    /// Waits until the program prints `text`, with which it says that it is ready.
    pub fn ready_at(self, text: &str) -> io::Result<Self> {
        if self.log.wait_for(|line| line.contains(text)).is_none() {
            let log = self.log.text();
            return Err(io::Error::other(format!(
                "the server did not start:\n{log}"
            )));
        }
        Ok(self)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Whether the exit status has been collected.
    pub fn is_reaped(&self) -> bool {
        self.reaped
    }

    pub fn has_ended(&mut self) -> bool {
        self.reaped = self.child.try_wait().unwrap().is_some();
        self.reaped
    }

    /// Does nothing if the process has ended.
    pub fn signal(&self, signal: Signal) {
        if !self.reaped {
            kill_process(self.pid(), signal).unwrap();
        }
    }

    pub fn wait(&mut self) -> ExitStatus {
        if !self.reaped {
            // This comes before the wait, while the process ID is still this one's.
            clock::clean_up_after(self.id());
        }
        self.reaped = true;
        self.child.wait().unwrap()
    }

    /// Ends the process, even one that is paused, and waits for that.
    pub fn kill(&mut self) {
        self.signal(self.kill_signal);
        self.signal(Signal::CONT);
        self.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
