//! When to lease ahead and how much: the double buffer and the dynamic step, as one rule.
//!
//! A node counts the IDs that it issues in windows of 10 minutes. Those of the current and the
//! previous window are the *recent* IDs. Once the buffer is down to the recent IDs, or to 90% of
//! the base step if that is more, the node leases the larger of the recent IDs and the base step.
//! So the buffer covers the last 10 minutes' traffic, and never holds more than twice the recent
//! IDs and two base steps.

/// Whole seconds since the node started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uptime(pub u32);

pub const WINDOW_SECONDS: u32 = 600;

/// Near a tag's end, a node leases ahead only one part in this many of what is left.
const SHARES_OF_THE_REST: u64 = 16;

/// What one node has lately issued for one tag.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    since: Uptime,
    latest: Uptime,
    /// In the window of `latest`, and in the one before that.
    current: u64,
    previous: u64,
}

impl Usage {
    pub fn new(now: Uptime) -> Self {
        Self {
            since: now,
            latest: now,
            current: 0,
            previous: 0,
        }
    }

    #[inline]
    pub fn record(&mut self, now: Uptime, issued: u64) {
        if now > self.latest {
            (self.current, self.previous) = self.windows(now);
            self.latest = now;
        }
        self.current += issued;
    }

    /// Records IDs that one request took as a block. One huge block says little about the next,
    /// so a block at most doubles the recent IDs, or adds a base step to them.
    pub fn record_block(&mut self, now: Uptime, issued: u64, base_step: u32) {
        let credible = self.recent(now).max(base_step.into());
        self.record(now, issued.min(credible));
    }

    pub fn latest(&self) -> Uptime {
        self.latest
    }

    /// How many IDs the node issued in the current and the previous window.
    #[inline]
    pub fn recent(&self, now: Uptime) -> u64 {
        let (current, previous) = self.windows(now);
        current + previous
    }

    /// IDs a second, over the time that [`Self::recent`] covers.
    pub fn rate(&self, now: Uptime) -> f64 {
        let from = self
            .since
            .0
            .max((now.0 / WINDOW_SECONDS).saturating_sub(1) * WINDOW_SECONDS);
        self.recent(now) as f64 / f64::from(now.0.saturating_sub(from).max(1))
    }

    #[inline]
    fn windows(&self, now: Uptime) -> (u64, u64) {
        if now == self.latest {
            return (self.current, self.previous);
        }
        match (now.0 / WINDOW_SECONDS).saturating_sub(self.latest.0 / WINDOW_SECONDS) {
            0 => (self.current, self.previous),
            1 => (0, self.current),
            _ => (0, 0),
        }
    }
}

/// The most that one node leases ahead, with `remaining` left in the store.
pub fn fair_share(remaining: u64) -> u64 {
    remaining / SHARES_OF_THE_REST
}

/// How many IDs to lease ahead, with `remaining` left in the store.
pub fn size(recent: u64, base_step: u32, remaining: u64) -> u64 {
    recent.max(base_step.into()).min(fair_share(remaining))
}

/// `remaining` is called only if it matters, which is seldom.
#[inline]
pub fn is_due(buffered: u64, recent: u64, base_step: u32, remaining: impl Fn() -> u64) -> bool {
    buffered <= recent.max(u64::from(base_step) * 9 / 10)
        && fair_share(remaining()) >= buffered.max(1)
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const ENDLESS: u64 = i64::MAX as u64;

    #[test]
    fn a_quiet_tag_leases_again_when_a_tenth_is_used() {
        assert!(!is_due(901, 99, 1000, || ENDLESS));
        assert!(is_due(900, 100, 1000, || ENDLESS));
        assert_eq!(size(100, 1000, ENDLESS), 1000);
    }

    #[test]
    fn leases_shrink_to_nothing_near_the_end() {
        assert_eq!(
            [1600, 160, 15].map(|remaining| size(5000, 1000, remaining)),
            [100, 10, 0]
        );
        assert!(!is_due(11, 5000, 1000, || 160));
        assert!(!is_due(0, 5000, 1000, || 15));
    }

    #[test]
    fn the_rate_covers_two_windows_at_most() {
        let mut usage = Usage::new(Uptime(100));
        usage.record(Uptime(110), 50);
        assert_eq!(usage.rate(Uptime(110)), 5.0);
        usage.record(Uptime(700), 1400);
        assert_eq!(usage.rate(Uptime(1300)), 2.0);
        assert_eq!(usage.rate(Uptime(1800)), 0.0);
    }

    #[test]
    fn the_buffer_covers_ten_minutes_and_a_crash_skips_little() {
        for seed in 0..50 {
            let mut rng = SmallRng::seed_from_u64(seed);
            let step = [1, 10, 1000, 100_000][seed as usize % 4];
            let (mut usage, mut buffered, mut total, mut pace) = (Usage::new(Uptime(0)), 0, 0, 0);
            let mut ten_minutes = VecDeque::from([0; 600]);
            for now in (0..3600).map(Uptime) {
                if now.0 % 200 == 0 {
                    pace = [0, 1, 300, 50_000][rng.random_range(0..4)];
                }
                let issued = rng.random_range(0..=pace);
                if buffered < issued {
                    buffered += size(usage.recent(now), step, ENDLESS).max(issued);
                }
                (buffered, total) = (buffered - issued, total + issued);
                usage.record(now, issued);
                while is_due(buffered, usage.recent(now), step, || ENDLESS) {
                    buffered += size(usage.recent(now), step, ENDLESS);
                }
                ten_minutes.pop_front();
                ten_minutes.push_back(issued);
                assert!(buffered >= ten_minutes.iter().sum(), "seed {seed}");
                assert!(buffered <= 2 * total + 2 * u64::from(step), "seed {seed}");
            }
        }
    }
}
