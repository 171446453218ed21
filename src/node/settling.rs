//! When a database server may be trusted with new leases and claims.
//!
//! A server that has restarted or been replaced may have forgotten commits. The nodes that made
//! them write them back within a poll; until then, nobody may lease over them.

use std::time::Duration;

use super::report;
use crate::clock::Monotonic;
use crate::store::ServerId;

/// Covers the nodes whose reports the server has forgotten too.
const PAUSE: Duration = Duration::from_secs(3);

pub struct FailoverWait {
    server: ServerId,
    /// When the pause ends.
    until: Monotonic,
    /// A node that has only just started cannot know whether the server is new.
    awaits_reports: bool,
}

impl FailoverWait {
    pub fn at_start(server: ServerId, now: Monotonic) -> Self {
        let pause = if server.can_fail_over() {
            PAUSE
        } else {
            Duration::ZERO
        };
        Self {
            server,
            until: now + pause,
            awaits_reports: false,
        }
    }

    pub fn pause_ends(&self) -> Monotonic {
        self.until
    }

    /// Whether `server` is trusted, given the servers that the live peers report having repaired.
    pub fn trusts<'a>(
        &mut self,
        server: &ServerId,
        reported: Option<impl Iterator<Item = &'a ServerId>>,
        now: Monotonic,
    ) -> bool {
        if *server != self.server {
            *self = Self {
                server: server.clone(),
                until: now + PAUSE,
                awaits_reports: true,
            };
        }
        if now < self.until {
            return false;
        }
        // A peer that stays silent for a report's lifetime is no longer waited for.
        if reported.is_some_and(|mut servers| servers.all(|reported| reported == server))
            || now >= self.until + report::LIFETIME
        {
            self.awaits_reports = false;
        }
        !self.awaits_reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_starting_node_pauses_only_on_a_database_server() {
        let (start, old, server) = (
            Monotonic::now(),
            ServerId("old".into()),
            ServerId("a".into()),
        );
        let mut settling = FailoverWait::at_start(server.clone(), start);
        let mut trusts = |ms| {
            settling.trusts(
                &server,
                Some([&old].into_iter()),
                start + Duration::from_millis(ms),
            )
        };
        assert_eq!([trusts(2999), trusts(3000)], [false, true]);
        assert_eq!(
            FailoverWait::at_start(ServerId::default(), start).pause_ends(),
            start
        );
    }

    #[test]
    fn a_changed_server_waits_for_the_pause_and_for_every_live_node() {
        let (start, old, new) = (
            Monotonic::now(),
            ServerId("old".into()),
            ServerId("new".into()),
        );
        let after = |reported: Option<&[&ServerId]>, seconds: u64| {
            let mut settling = FailoverWait::at_start(old.clone(), start);
            let mut trusts =
                |now| settling.trusts(&new, reported.map(|servers| servers.iter().copied()), now);
            assert!(!trusts(start + Duration::from_secs(100)));
            trusts(start + Duration::from_secs(100 + seconds))
        };
        assert_eq!(
            [after(Some(&[&new]), 2), after(Some(&[&new]), 3)],
            [false, true]
        );
        assert_eq!(
            [
                after(Some(&[&new, &old]), 32),
                after(Some(&[&new, &old]), 33)
            ],
            [false, true]
        );
        assert_eq!([after(None, 32), after(None, 33)], [false, true]);
    }
}
