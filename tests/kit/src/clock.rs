//! A wall clock that a test can step under a running node, through libfaketime.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use super::{Idgen, Outcome};

/// A wall clock for nodes, which runs at the normal rate between steps.
///
/// The monotonic clock is left alone.
pub struct FakeClock {
    folder: TempDir,
    offset: SignedDuration,
}

impl Default for FakeClock {
    fn default() -> Self {
        Self::new()
    }
}

impl FakeClock {
    /// Starts at the true time.
    pub fn new() -> Self {
        let mut clock = Self {
            folder: TempDir::new().unwrap(),
            offset: SignedDuration::ZERO,
        };
        clock.step(0);
        clock
    }

    pub fn at(time: &str) -> Self {
        let mut clock = Self::new();
        clock.set(time);
        clock
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.offset
    }

    /// Steps to an RFC 3339 time.
    pub fn set(&mut self, time: &str) {
        self.publish(
            time.parse::<Timestamp>()
                .unwrap()
                .duration_since(Timestamp::now()),
        );
    }

    pub fn step(&mut self, seconds: i64) {
        self.publish(self.offset + SignedDuration::from_secs(seconds));
    }

    /// The environment that puts a program on this clock.
    pub(crate) fn variables(&self) -> [(&'static str, OsString); 4] {
        let mut wrapper = Command::new("faketime");
        wrapper.args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]);
        let library = Outcome::of(&mut wrapper, "").success();
        [
            ("LD_PRELOAD", library.trim().into()),
            (
                "FAKETIME_TIMESTAMP_FILE",
                self.folder.path().join("offset").into(),
            ),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ]
    }

    fn publish(&mut self, offset: SignedDuration) {
        self.offset = offset;
        // The node reads the file at any moment, and must never find it half written.
        let draft = self.folder.path().join("draft");
        fs::write(&draft, format!("{:+.3}\n", offset.as_secs_f64())).unwrap();
        fs::rename(draft, self.folder.path().join("offset")).unwrap();
    }
}

impl Idgen {
    pub fn clock(mut self, clock: &FakeClock) -> Self {
        for (name, value) in clock.variables() {
            self = self.env(name, value);
        }
        self
    }
}

/// A killed process leaves libfaketime's files behind, which break the next one with its ID.
pub(super) fn clean_up_after(process: u32) {
    for prefix in ["sem.faketime_sem_", "faketime_shm_"] {
        let _ = fs::remove_file(format!("/dev/shm/{prefix}{process}"));
    }
}
