//! A keyed permutation that hides how many IDs were issued: FF1 over decimal digits.

use std::fmt;
use std::ops::RangeInclusive;

use aes::Aes128;
use fpe::ff1::{FF1, NumeralString, Operations};
use serde::{Deserialize, Serialize};

use super::{Invalid, require};

/// Maps the counters `1..=capacity` one to one onto the numbers of exactly `digits` digits.
#[derive(Deserialize)]
#[serde(try_from = "Recipe")]
pub struct Scramble {
    recipe: Recipe,
    cipher: FF1<Aes128>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Recipe {
    digits: u32,
    key: [u8; 16],
}

impl Scramble {
    /// FF1 needs a million values, and 16 digits would not fit JavaScript's integers.
    const DIGITS: RangeInclusive<u32> = 6..=15;

    pub fn new(digits: u32, key: [u8; 16]) -> Result<Self, Invalid> {
        require!(Self::DIGITS.contains(&digits), "SCRAMBLE takes 6 to 15 digits");
        let cipher = FF1::new(&key, 10).expect("10 is a valid radix");
        Ok(Self { recipe: Recipe { digits, key }, cipher })
    }

    pub fn digits(&self) -> u32 {
        self.recipe.digits
    }

    pub fn capacity(&self) -> u64 {
        9 * self.lowest()
    }

    pub fn id(&self, counter: u64) -> u64 {
        assert!((1..=self.capacity()).contains(&counter), "a counter past the capacity would repeat an ID");
        self.walk(self.lowest() + counter - 1, |digits| self.cipher.encrypt(&[], digits).ok())
    }

    /// The counter behind `id`, if `id` has the right number of digits.
    pub fn counter(&self, id: u64) -> Option<u64> {
        let decrypt = || self.walk(id, |digits| self.cipher.decrypt(&[], digits).ok());
        (self.lowest()..10 * self.lowest()).contains(&id).then(|| decrypt() - self.lowest() + 1)
    }

    fn lowest(&self) -> u64 {
        POWERS_OF_TEN[self.digits() as usize - 1]
    }

    /// Cycle walking: repeating a permutation until there is no leading zero permutes the numbers
    /// that have none.
    fn walk(&self, value: u64, permute: impl Fn(&Digits) -> Option<Digits>) -> u64 {
        let mut digits = Digits { value, count: self.digits() as usize };
        loop {
            digits = permute(&digits).expect("the length is valid");
            if digits.value >= self.lowest() {
                return digits.value;
            }
        }
    }
}

impl TryFrom<Recipe> for Scramble {
    type Error = Invalid;

    fn try_from(recipe: Recipe) -> Result<Self, Invalid> {
        Self::new(recipe.digits, recipe.key)
    }
}

impl Serialize for Scramble {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.recipe.serialize(serializer)
    }
}

impl PartialEq for Scramble {
    fn eq(&self, other: &Self) -> bool {
        self.recipe == other.recipe
    }
}

/// Leaves the key out.
impl fmt::Debug for Scramble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scramble({} digits)", self.digits())
    }
}

const POWERS_OF_TEN: [u64; 16] = {
    let mut powers = [1; 16];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Decimal digits held in an integer, which spares the cipher its big numbers and allocations.
struct Digits {
    value: u64,
    count: usize,
}

/// The last `length` bytes of a big-endian integer.
struct Tail {
    bytes: [u8; 8],
    length: usize,
}

impl AsRef<[u8]> for Tail {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[8 - self.length..]
    }
}

/// A half is at most 8 digits, for which FF1 draws 8 bytes.
fn residue(bytes: impl Iterator<Item = u8>, modulus: u64) -> u64 {
    bytes.fold(0, |number: u64, byte| number << 8 | u64::from(byte)) % modulus
}

impl Operations for Digits {
    type Bytes = Tail;

    fn numeral_count(&self) -> usize {
        self.count
    }

    fn to_be_bytes(&self, _radix: u32, length: usize) -> Tail {
        Tail { bytes: self.value.to_be_bytes(), length }
    }

    fn add_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, count: usize) -> Self {
        let modulus = POWERS_OF_TEN[count];
        let sum = self.value + residue(other, modulus);
        Self { value: sum.checked_sub(modulus).unwrap_or(sum), count }
    }

    fn sub_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, count: usize) -> Self {
        let modulus = POWERS_OF_TEN[count];
        Self { value: (self.value + modulus - residue(other, modulus)) % modulus, count }
    }
}

impl NumeralString for Digits {
    type Ops = Self;

    fn is_valid(&self, _radix: u32) -> bool {
        self.value < POWERS_OF_TEN[self.count]
    }

    fn numeral_count(&self) -> usize {
        self.count
    }

    fn split(&self) -> (Self, Self) {
        let (high, low) = (self.count / 2, self.count - self.count / 2);
        let divisor = POWERS_OF_TEN[low];
        (Self { value: self.value / divisor, count: high }, Self { value: self.value % divisor, count: low })
    }

    fn concat(high: Self, low: Self) -> Self {
        Self { value: high.value * POWERS_OF_TEN[low.count] + low.value, count: high.count + low.count }
    }
}

#[cfg(test)]
mod tests {
    use fpe::ff1::FlexibleNumeralString;

    use super::*;

    const NIST_KEY: [u8; 16] = 0x2B7E1516_28AED2A6_ABF71588_09CF4F3C_u128.to_be_bytes();

    /// Samples 1 and 2 of NIST's FF1 examples: those with AES-128 and radix 10.
    #[test]
    fn the_cipher_gives_nists_samples() {
        let cipher = Scramble::new(10, NIST_KEY).unwrap().cipher;
        for (tweak, expected) in [(&b""[..], 2433477484), (b"9876543210", 6124200773)] {
            let encrypted = cipher.encrypt(tweak, &Digits { value: 123456789, count: 10 }).unwrap();
            assert_eq!(encrypted.value, expected);
            assert_eq!(cipher.decrypt(tweak, &encrypted).unwrap().value, 123456789);
        }
    }

    #[test]
    fn integer_digits_agree_with_the_crates_own_at_every_length() {
        for count in 6..=15 {
            let cipher = Scramble::new(count as u32, NIST_KEY).unwrap().cipher;
            for value in [0, 1, 654321, 10_u64.pow(count as u32) - 1] {
                let numerals: Vec<u16> =
                    format!("{value:0count$}").bytes().map(|b| (b - b'0').into()).collect();
                let theirs: Vec<u16> =
                    cipher.encrypt(&[], &FlexibleNumeralString::from(numerals)).unwrap().into();
                let theirs = theirs.iter().fold(0, |number, &digit| number * 10 + u64::from(digit));
                assert_eq!(cipher.encrypt(&[], &Digits { value, count }).unwrap().value, theirs);
            }
        }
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
