//! A worker ID's permanent record in the coordinator, and how far ahead its ceiling runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::UnixMs;
use crate::model::{Layout, Token, WorkerId};

/// Every key that begins so holds a [`WorkerRecord`].
pub const WORKER_PREFIX: &str = "worker/";

/// The record that a worker ID without one is taken to have. It exists only after a restore, when
/// such worker IDs may have been used since the backup.
pub const UNRECORDED: &str = "worker/unrecorded";

/// Holds the latest ceiling that a restore can have forgotten, for a layout that does not borrow.
/// Each node adds its layouts' borrow, which `idgen raise` may not have been told.
pub const FORGOTTEN_CEILING: &str = "restore/ceiling";

/// Every key that begins so pins a layout's name to its shape.
pub const LAYOUT_PREFIX: &str = "layout/";

const FIRST_LEAD: Duration = Duration::from_secs(2);
/// The furthest that a ceiling runs ahead of the last tick used.
pub const LONGEST_LEAD: Duration = Duration::from_secs(15 * 60);
const LONGEST_RESERVE: Duration = Duration::from_secs(10 * 60);

/// Ceilings are looked at about once a second, so each is extended two looks before it is due.
const SLACK: Duration = Duration::from_secs(2);

/// Who holds a worker ID, and until when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerRecord {
    /// New for every claim, so that no record is ever mistaken for an earlier one.
    pub owner: Token,
    /// No ID of this worker is in a later tick than the one that holds this time.
    pub ceiling: UnixMs,
}

pub(super) fn prefix(layout: &Layout) -> String {
    format!("{WORKER_PREFIX}{}/", layout.shape())
}

pub(super) fn key(layout: &Layout, worker: WorkerId) -> String {
    format!("{}{}", prefix(layout), worker.0)
}

/// How far ahead to set a ceiling. It grows with the time held, so that a node in a crash loop
/// ties up each worker ID only briefly.
pub(super) fn lead(held: Duration) -> Duration {
    (2 * held + FIRST_LEAD).min(LONGEST_LEAD)
}

pub(super) fn needs_extending(remaining: Duration, held: Duration) -> bool {
    remaining <= held.min(LONGEST_RESERVE) + SLACK
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ceiling_stays_ahead_by_the_time_held_up_to_ten_minutes() {
        let seconds = Duration::from_secs;
        let (mut ceiling, mut writes) = (lead(Duration::ZERO), 0);
        assert_eq!(ceiling, seconds(2));
        for held in (1..7200).map(seconds) {
            assert!(ceiling - held >= held.min(seconds(600)));
            if needs_extending(ceiling - held, held) {
                (ceiling, writes) = (held + lead(held), writes + 1);
            }
            assert!(ceiling - held <= (2 * held + seconds(2)).min(seconds(900)));
        }
        assert!(writes < 50, "{writes}");
    }
}
