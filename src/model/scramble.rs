//! A keyed permutation that hides how many IDs were issued: FF1 over decimal digits.

mod ff1;

use std::fmt;
use std::ops::RangeInclusive;

use ff1::{Digits, POWERS_OF_TEN};
use serde::{Deserialize, Serialize};

use super::{Invalid, require};

/// Part of the stored format. It fills the room that FF1 would otherwise pad byte by byte.
const TWEAK: &[u8] = &[0; 11];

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
        self.permutation()(counter)
    }

    /// [`Self::id`], with the cipher set up once for many counters.
    pub fn permutation(&self) -> impl Fn(u64) -> u64 {
        let cipher = ff1::cipher(&self.key);
        move |counter| {
            assert!(
                (1..=self.capacity()).contains(&counter),
                "a counter past the capacity would repeat an ID"
            );
            self.walk(self.lowest() + counter - 1, |digits| {
                cipher.encrypt(TWEAK, digits).ok()
            })
        }
    }

    /// The counter behind `id`, if `id` has the right number of digits.
    pub fn counter(&self, id: u64) -> Option<u64> {
        if !(self.lowest()..10 * self.lowest()).contains(&id) {
            return None;
        }
        let cipher = ff1::cipher(&self.key);
        let decrypted = self.walk(id, |digits| cipher.decrypt(TWEAK, digits).ok());
        Some(decrypted - self.lowest() + 1)
    }

    fn lowest(&self) -> u64 {
        POWERS_OF_TEN[self.digits as usize - 1]
    }

    /// Cycle walking: repeating a permutation until there is no leading zero permutes the numbers
    /// that have none.
    fn walk(&self, value: u64, permute: impl Fn(&Digits) -> Option<Digits>) -> u64 {
        let mut digits = Digits {
            value,
            count: self.digits as usize,
        };
        loop {
            digits = permute(&digits).expect("the length is valid");
            if digits.value >= self.lowest() {
                return digits.value;
            }
        }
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
