//! Many IDs as three numbers, so that nothing is allocated per ID.

use smallvec::SmallVec;

/// `count` increasing IDs, `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub first: u64,
    pub count: u64,
    pub stride: u64,
}

/// Increasing runs; nearly always one.
pub type Runs = SmallVec<[Run; 1]>;

impl Run {
    pub fn last(&self) -> u64 {
        self.first + (self.count - 1) * self.stride
    }

    pub fn ids(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.first + index * self.stride)
    }

    /// Removes and returns the first `count` IDs, or all that are left.
    pub fn split_to(&mut self, count: u64) -> Run {
        let front = Run { count: count.min(self.count), ..*self };
        self.count -= front.count;
        self.first += front.count * self.stride;
        front
    }
}
