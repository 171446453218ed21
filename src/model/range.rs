//! How near a tag is to its end.

use super::{Options, Site};

/// How many of a site's IDs, from a tag's start to its last ID, are used and how many are left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RangeUse {
    /// Issued, skipped, or in the buffer of some node.
    used: u64,
    left: u64,
}

impl RangeUse {
    /// For a formatted tag, `max_id` is that of one period.
    pub fn of(options: &Options, max_id: u64, site: Site) -> Self {
        let (before, last) = (options.start - 1, options.last_id());
        let reached = site.ordinal(max_id.max(before).min(last));
        Self {
            used: reached.saturating_sub(site.ordinal(before)),
            left: site.ordinal(last) - reached,
        }
    }

    /// How many IDs nodes can still reserve.
    pub fn left(self) -> u64 {
        self.left
    }

    /// From 0 to 1. It is 1 only if no ID is left, however large the range is.
    pub fn share(self) -> f64 {
        if self.left == 0 {
            return 1.0;
        }
        (self.used as f64 / (self.used + self.left) as f64).min(1_f64.next_down())
    }

    /// Rounded down, so it is 100 only if no ID is left.
    pub fn percent(self) -> u64 {
        if self.left == 0 {
            return 100;
        }
        (u128::from(self.used) * 100 / u128::from(self.used + self.left)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(start: u64, max: u64, max_id: u64, site: &str) -> (u64, u64) {
        let options = Options {
            start,
            max,
            ..Options::default()
        };
        let range = RangeUse::of(&options, max_id, site.parse().unwrap());
        assert_eq!(range.share() == 1.0, range.left() == 0);
        (range.percent(), range.left())
    }

    #[test]
    fn the_range_runs_from_the_start_to_the_last_id() {
        assert_eq!(figures(9001, 10_000, 9000, "0/1"), (0, 1000));
        assert_eq!(figures(9001, 10_000, 9290, "0/1"), (29, 710));
        assert_eq!(figures(9001, 10_000, 0, "0/1"), (0, 1000));
        assert_eq!(figures(9001, 10_000, 20_000, "0/1"), (100, 0));
    }

    #[test]
    fn a_range_is_full_only_when_the_site_has_no_id_left() {
        let end = Options::MAX_ID;
        assert_eq!(figures(1, end, end - 1, "0/1"), (99, 1));
        assert_eq!(figures(1, end, end, "0/1"), (100, 0));
        assert_eq!(figures(1, 10, 9, "1/2"), (100, 0));
        assert_eq!(figures(1, 10, 8, "0/2"), (80, 1));
    }
}
