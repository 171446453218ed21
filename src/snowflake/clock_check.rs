//! Keeps a node with a wrong clock from writing ceilings, and IDs, far in the future.
//!
//! A clock is compared with its peers' when the node starts and when it jumps forward. One that
//! has passed is not judged again, so a peer going wrong does not stop this node.

use crate::clock::Now;

const TOLERANCE_MS: i64 = 30_000;
const JUMP_MS: i64 = 1_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct ClockCheck {
    /// This clock, when it last passed.
    passed: Option<Now>,
    /// The middle two of the serving peers' clocks. Their mean would be nobody's time.
    medians: Option<[Now; 2]>,
}

impl ClockCheck {
    /// Fails with how many milliseconds this clock is ahead of the peers'.
    pub fn check(&self, now: Now) -> Result<(), i64> {
        if self
            .passed
            .is_some_and(|passed| now.ahead_of(passed) <= JUMP_MS)
        {
            return Ok(());
        }
        let offset = self.offset_ms(now);
        if (-TOLERANCE_MS..=TOLERANCE_MS).contains(&offset) {
            Ok(())
        } else {
            Err(offset)
        }
    }

    pub fn offset_ms(&self, now: Now) -> i64 {
        let offsets = self
            .medians
            .iter()
            .flatten()
            .map(|&peer| now.ahead_of(peer));
        offsets
            .min_by_key(|offset| offset.unsigned_abs())
            .unwrap_or(0)
    }

    pub fn compare(&mut self, now: Now, mut serving_peers: Vec<Now>) {
        serving_peers.sort_by_key(|peer| peer.ahead_of(now));
        let count = serving_peers.len();
        self.medians =
            (count > 0).then(|| [serving_peers[(count - 1) / 2], serving_peers[count / 2]]);
        if self.check(now).is_ok() {
            self.passed = Some(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::{Monotonic, UnixMs};

    fn clocks() -> impl Fn(i64) -> Now {
        let monotonic = Monotonic::now();
        move |ms| Now {
            wall: UnixMs(ms),
            monotonic,
        }
    }

    #[test]
    fn a_starting_node_must_be_near_the_median() {
        let at = clocks();
        let cases: [(&[i64], _); 6] = [
            (&[], Ok(())),
            (&[30_000], Ok(())),
            (&[30_001], Err(-30_001)),
            (&[-50_000, 0, -40_000], Err(40_000)),
            (&[900_000, 5], Ok(())),
            (&[-900_000, 5], Ok(())),
        ];
        for (peers, expected) in cases {
            let mut clock_check = ClockCheck::default();
            clock_check.compare(at(0), peers.iter().copied().map(&at).collect());
            assert_eq!(clock_check.check(at(0)), expected, "{peers:?}");
        }
    }

    #[test]
    fn a_serving_node_is_judged_again_only_when_it_jumps_forward() {
        let (at, mut clock_check) = (clocks(), ClockCheck::default());
        clock_check.compare(at(0), vec![]);
        clock_check.compare(at(0), vec![at(-90_000)]);
        assert_eq!(
            [0, -500_000, 1_000].map(|ms| clock_check.check(at(ms))),
            [Ok(()); 3]
        );
        clock_check.compare(at(1_001), vec![at(-90_000)]);
        assert_eq!(clock_check.check(at(1_001)), Err(91_001));
    }
}
