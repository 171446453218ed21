//! A child process that dies with its handle.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use testkit::Log;

pub struct Process {
    pub child: Child,
    pub log: Arc<Log>,
}

impl Process {
    /// The process gets none of the caller's settings for idgen.
    pub fn spawn(mut command: Command) -> Result<Self> {
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"IDGEN_"))
        {
            command.env_remove(name);
        }
        let (output, input) = std::io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(input.try_clone()?)
            .stderr(input);
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {:?}", command.get_program()))?;
        Ok(Self {
            child,
            log: Log::follow(output),
        })
    }

    pub fn wait_for(self, text: &str) -> Result<Self> {
        let line = self.log.wait_for(|line| line.contains(text));
        line.with_context(|| format!("the server did not start: {}", self.log.text()))?;
        Ok(self)
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
