//! A keyed permutation that hides how many IDs were issued: FF1 over decimal digits.

mod ff1;

use std::fmt;
use std::ops::RangeInclusive;

use ff1::{Ff1, MAX_BATCH};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Invalid, require};

/// Maps the counters `1..=capacity` one to one onto the numbers of exactly `digits` digits.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Scramble {
    digits: u32,
    key: [u8; 16],
}

#[derive(Deserialize)]
struct Unchecked {
    digits: u32,
    key: [u8; 16],
}

impl Scramble {
    /// FF1 needs a million values, and 16 digits would not fit JavaScript's integers.
    const DIGITS: RangeInclusive<u32> = 6..=15;

    pub fn new(digits: u32, key: [u8; 16]) -> Result<Self, Invalid> {
        require!(
            Self::DIGITS.contains(&digits),
            "SCRAMBLE takes 6 to 15 digits"
        );
        Ok(Self { digits, key })
    }

    pub fn with_key(&self, key: [u8; 16]) -> Self {
        Self { key, ..*self }
    }

    pub fn digits(&self) -> u32 {
        self.digits
    }

    pub fn capacity(&self) -> u64 {
        9 * self.lowest()
    }

    pub fn id(&self, counter: u64) -> u64 {
        let mut id = [counter];
        self.permute(&mut id);
        id[0]
    }

    /// Replaces each counter by its ID. Many at once take far less time each.
    pub fn permute(&self, counters: &mut [u64]) {
        let cipher = Ff1::new(&self.key, self.digits);
        let (lowest, capacity) = (self.lowest(), self.capacity());
        for counter in &mut *counters {
            assert!(
                (1..=capacity).contains(counter),
                "a counter past the capacity would repeat an ID"
            );
            *counter += lowest - 1;
        }
        for batch in counters.chunks_mut(MAX_BATCH) {
            cipher.encrypt(batch);
        }
        // Cycle walking: repeating a permutation until there is no leading zero permutes the
        // numbers that have none.
        loop {
            let too_short = counters.iter().copied().filter(|id| *id < lowest);
            let mut again: SmallVec<[u64; MAX_BATCH]> = too_short.take(MAX_BATCH).collect();
            if again.is_empty() {
                return;
            }
            cipher.encrypt(&mut again);
            for (id, next) in counters.iter_mut().filter(|id| **id < lowest).zip(again) {
                *id = next;
            }
        }
    }

    /// The counter behind `id`, if `id` has the right number of digits.
    pub fn counter(&self, id: u64) -> Option<u64> {
        if !(self.lowest()..10 * self.lowest()).contains(&id) {
            return None;
        }
        let cipher = Ff1::new(&self.key, self.digits);
        let mut number = cipher.decrypt(id);
        while number < self.lowest() {
            number = cipher.decrypt(number);
        }
        Some(number - self.lowest() + 1)
    }

    fn lowest(&self) -> u64 {
        10_u64.pow(self.digits - 1)
    }
}

impl TryFrom<Unchecked> for Scramble {
    type Error = Invalid;

    fn try_from(stored: Unchecked) -> Result<Self, Invalid> {
        Self::new(stored.digits, stored.key)
    }
}

/// Leaves the key out.
impl fmt::Debug for Scramble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scramble({} digits)", self.digits())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stored key must give the same IDs in every release, or new ones could repeat old ones.
    #[test]
    fn a_stored_key_always_gives_the_same_ids() {
        let ids = [6, 15].map(|digits| {
            let stored = format!(r#"{{"digits":{digits},"key":{:?}}}"#, [7; 16]);
            serde_json::from_str::<Scramble>(&stored).unwrap().id(1)
        });
        assert_eq!(ids, [486205, 966672111811615]);
    }

    #[test]
    fn many_counters_at_once_get_the_ids_that_each_gets_alone() {
        let scramble = Scramble::new(6, [7; 16]).unwrap();
        let mut ids: Vec<u64> = (1..=2000).collect();
        scramble.permute(&mut ids);
        assert!((1..=2000).map(|counter| scramble.id(counter)).eq(ids));
    }

    #[test]
    fn an_id_has_all_its_digits_and_gives_its_counter_back() {
        for digits in 6..=15 {
            let scramble = Scramble::new(digits, [7; 16]).unwrap();
            for counter in (1..200).chain([scramble.capacity()]) {
                let id = scramble.id(counter);
                assert_eq!(id.ilog10() + 1, digits);
                assert_eq!(scramble.counter(id), Some(counter));
            }
            assert_eq!(scramble.counter(scramble.lowest() - 1), None);
            assert_eq!(scramble.counter(scramble.lowest() * 10), None);
        }
    }
}
