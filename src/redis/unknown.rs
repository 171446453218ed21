//! Logs the commands that clients send and this server lacks.
//!
//! Some clients turn an error into `false`, so the log may be the only place where one shows.

use std::time::Duration;

use parking_lot::Mutex;

use super::clients::Client;
use crate::clock::Monotonic;

const WINDOW: Duration = Duration::from_secs(60);
const NAMES_PER_WINDOW: usize = 10;

/// The names that were logged in the last minute, each with its time.
#[derive(Default)]
pub struct UnknownCommands(Mutex<Vec<(String, Monotonic)>>);

impl UnknownCommands {
    /// The arguments are left out, since they may hold a password.
    pub fn log(&self, command: &str, client: &Client) {
        if self.admit(command, Monotonic::now()) {
            let labels = client.labels.lock();
            tracing::info!(
                command,
                client = client.address,
                name = labels.name,
                library = labels.library,
                "a client sent an unknown command"
            );
        }
    }

    /// Admits each name once a window, so that a frequent one does not hide the others.
    fn admit(&self, command: &str, now: Monotonic) -> bool {
        let mut recent = self.0.lock();
        recent.retain(|(_, logged)| now < *logged + WINDOW);
        if recent.len() == NAMES_PER_WINDOW || recent.iter().any(|(name, _)| name == command) {
            return false;
        }
        recent.push((command.into(), now));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_logged_again_after_a_minute() {
        let (unknown, start) = (UnknownCommands::default(), Monotonic::now());
        let admitted = [0, 59, 60, 61]
            .map(|seconds| unknown.admit("LPUSH", start + Duration::from_secs(seconds)));
        assert_eq!(admitted, [true, false, true, false]);
    }
}
