//! How long an entry has left, where etcd can tell.
//!
//! A new leader starts every lease afresh, and a restart makes a new leader too. What is left of
//! such a lease says nothing about its age. So a lease's ID holds the Raft term in which it was
//! granted, and its time counts only if it is asked for in that same term.

use std::time::Duration;

use etcd_client::{Client, Error, GetOptions, LeaseGrantOptions, ResponseHeader};
use tokio::time::Instant;

/// The low bits of an ID are random, and the rest are the low bits of the term.
const RANDOM_BITS: u32 = 40;

/// A lease, as etcd described it once.
#[derive(Clone, Copy)]
pub struct Lease {
    pub id: i64,
    /// No earlier than the end that its writer asked for.
    ends: Instant,
    may_have_restarted: bool,
}

impl Lease {
    /// Returns the ID of a new lease for `key`.
    pub async fn grant(client: &mut Client, key: &str, ttl: Duration) -> Result<i64, Error> {
        let answer = client
            .get(key, Some(GetOptions::new().with_count_only()))
            .await?;
        let id = term_bits(answer.header()) | rand::random_range(1..1 << RANDOM_BITS);
        let seconds = ttl.as_secs_f64().ceil() as i64;
        let options = LeaseGrantOptions::new().with_id(id);
        Ok(client.lease_grant(seconds, Some(options)).await?.id())
    }

    pub async fn ask(mut client: Client, id: i64) -> Result<Self, Error> {
        let answer = client.lease_time_to_live(id, None).await?;
        // etcd rounds down, and says -1 once the lease has ended. Rounding up drops no entry early.
        let seconds = answer.ttl().saturating_add(1).min(answer.granted_ttl());
        Ok(Self {
            id,
            ends: Instant::now() + Duration::from_secs(seconds.try_into().unwrap_or(0)),
            may_have_restarted: id >> RANDOM_BITS != term_bits(answer.header()) >> RANDOM_BITS,
        })
    }

    pub fn is_live(self, now: Instant) -> bool {
        now < self.ends
    }

    /// What is left of the time that its writer asked for, if that is known.
    pub fn remaining(self, now: Instant) -> Option<Duration> {
        if self.may_have_restarted {
            return None;
        }
        Some(self.ends - now)
    }
}

/// The answer's term, at its place in an ID.
fn term_bits(header: Option<&ResponseHeader>) -> i64 {
    let term = header.map_or(0, ResponseHeader::raft_term);
    (term << RANDOM_BITS).cast_signed() & i64::MAX
}
