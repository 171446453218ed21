//! What the signals ask of a node.

use tokio::signal::unix::{Signal, SignalKind, signal};

/// What a signal asks a node to do.
#[derive(PartialEq, Eq)]
pub enum Request {
    Reload,
    Stop,
}

/// The signals that a node listens for.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hang_up: Signal,
}

impl Signals {
    pub fn install() -> std::io::Result<Self> {
        // A limit on file size is then a full disk, not the end of the process.
        let _ignored = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
        })
    }

    /// Waits for a request to stop, and passes over any other.
    pub async fn stop(&mut self) {
        while self.next().await != Request::Stop {}
    }

    pub async fn next(&mut self) -> Request {
        tokio::select! {
            _ = self.terminate.recv() => Request::Stop,
            _ = self.interrupt.recv() => Request::Stop,
            _ = self.hang_up.recv() => Request::Reload,
        }
    }
}
