//! Gives every node time to check a database server that has restarted or been replaced.
//!
//! A server that comes back from a snapshot of its disk has the same origin as before, so only
//! the nodes can notice what it has lost. Until they have had their chance, nobody may lease.

use std::time::Duration;

use crate::clock::Monotonic;
use crate::store::ServerId;

/// Long enough for every node to poll the store, and so to see a new node or a new server.
pub const PAUSE: Duration = Duration::from_secs(3);
/// How much longer to wait for a node that says nothing.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// The wait that follows a node's start, and each change of the database server.
pub struct FailoverWait {
    server: ServerId,
    pause_ends: Monotonic,
    /// A node that has only just started cannot know whether the server is new, so it only pauses.
    awaits_peers: bool,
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
            pause_ends: now + pause,
            awaits_peers: false,
        }
    }

    pub fn pause_ends(&self) -> Monotonic {
        self.pause_ends
    }

    /// Begins a new wait if this is another server than before.
    pub fn see_server(&mut self, server: &ServerId, now: Monotonic) {
        if *server != self.server {
            *self = Self {
                server: server.clone(),
                pause_ends: now + PAUSE,
                awaits_peers: true,
            };
        }
    }

    /// Notes that every peer has reported checking the server. During the pause there may be more.
    pub fn peers_have_checked(&mut self, now: Monotonic) {
        if now >= self.pause_ends {
            self.awaits_peers = false;
        }
    }

    /// The server, once the wait for it is over.
    pub fn settled(&self, now: Monotonic) -> Option<ServerId> {
        let ends = if self.awaits_peers {
            self.pause_ends + LONGEST_SILENCE
        } else {
            self.pause_ends
        };
        (now >= ends).then(|| self.server.clone())
    }
}
