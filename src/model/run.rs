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
        let front = Run {
            count: count.min(self.count),
            ..*self
        };
        self.count -= front.count;
        self.first += front.count * self.stride;
        front
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_splits_into_its_own_ids_each_once() {
        let mut run = Run {
            first: 100,
            count: 5,
            stride: 7,
        };
        assert_eq!(run.last(), 128);
        let parts = [3, 9, 1].map(|count| run.split_to(count).ids().collect::<Vec<_>>());
        assert_eq!(parts, [vec![100, 107, 114], vec![121, 128], vec![]]);
    }
}
