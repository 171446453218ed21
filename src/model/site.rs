//! Deployments that share nothing, and still never collide.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, require};

/// Owns the IDs and worker IDs that are congruent to `index` modulo `count`.
///
/// A site's IDs are numbered 1, 2, 3 and so on; that number is an ID's *ordinal*. Counting in
/// ordinals lets the rest of the program ignore the stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Site {
    index: u16,
    count: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    index: u16,
    count: u16,
}

impl Site {
    pub const ONLY: Self = Self { index: 0, count: 1 };

    pub fn new(index: u16, count: u16) -> Result<Self, Invalid> {
        require!(
            index < count,
            "a site's index runs from 0 to its count minus 1, not {index} of {count}"
        );
        Ok(Self { index, count })
    }

    pub fn stride(self) -> u64 {
        self.count.into()
    }

    pub fn owns(self, number: u64) -> bool {
        number % self.stride() == u64::from(self.index)
    }

    /// How many of this site's IDs are at or below `id`.
    pub fn ordinal(self, id: u64) -> u64 {
        (id + self.shortfall()) / self.stride()
    }

    /// The ID with this ordinal, and 0 for 0.
    pub fn id(self, ordinal: u64) -> u64 {
        (ordinal * self.stride()).saturating_sub(self.shortfall())
    }

    /// How far the site's first ID is below one stride.
    fn shortfall(self) -> u64 {
        if self.index == 0 {
            0
        } else {
            (self.count - self.index).into()
        }
    }
}

impl Default for Site {
    fn default() -> Self {
        Self::ONLY
    }
}

impl TryFrom<Unchecked> for Site {
    type Error = Invalid;

    fn try_from(site: Unchecked) -> Result<Self, Invalid> {
        Self::new(site.index, site.count)
    }
}

impl FromStr for Site {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text
            .split_once('/')
            .map(|(index, count)| (index.parse(), count.parse()))
        {
            Some((Ok(index), Ok(count))) => Self::new(index, count),
            _ => Err(Invalid("a site is INDEX/COUNT, such as 0/2".into())),
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinals_number_exactly_the_ids_that_a_site_owns() {
        for (index, count) in [(0, 1), (0, 3), (1, 3), (2, 3)] {
            let site = Site::new(index, count).unwrap();
            let mut owned = 0;
            assert_eq!((site.ordinal(0), site.id(0)), (0, 0));
            for id in 1..50 {
                if site.owns(id) {
                    owned += 1;
                    assert_eq!(site.id(owned), id);
                }
                assert_eq!(site.ordinal(id), owned);
            }
        }
    }

    #[test]
    fn the_index_is_below_the_count() {
        assert_eq!("1/2".parse(), Site::new(1, 2));
        for bad in ["2/2", "0/0", "1", "-1/2"] {
            assert!(bad.parse::<Site>().is_err(), "{bad}");
        }
    }
}
