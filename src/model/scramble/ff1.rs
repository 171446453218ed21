//! The `fpe` crate's FF1, fitted to run without allocating or copying for each ID.

use std::rc::Rc;

use aes::Aes128Enc;
use aes::cipher::consts::U16;
use aes::cipher::{
    BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, Key, KeyInit, KeySizeUser,
};
use fpe::ff1::{FF1, NumeralString, Operations};

pub fn cipher(key: &[u8; 16]) -> FF1<SharedAes> {
    FF1::new(key, 10).expect("10 is a valid radix")
}

/// FF1 clones its block cipher in every round, which for AES itself copies all the round keys.
#[derive(Clone)]
pub struct SharedAes(Rc<Aes128Enc>);

impl KeySizeUser for SharedAes {
    type KeySize = U16;
}

impl BlockSizeUser for SharedAes {
    type BlockSize = U16;
}

impl KeyInit for SharedAes {
    fn new(key: &Key<Self>) -> Self {
        Self(Aes128Enc::new(key).into())
    }
}

impl BlockCipherEncrypt for SharedAes {
    #[inline]
    fn encrypt_with_backend(&self, work: impl BlockCipherEncClosure<BlockSize = U16>) {
        self.0.encrypt_with_backend(work);
    }
}

pub const POWERS_OF_TEN: [u64; 16] = {
    let mut powers = [1; 16];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Decimal digits held in an integer, which spares the cipher its big numbers and allocations.
pub struct Digits {
    pub value: u64,
    pub count: usize,
}

/// The last `length` bytes of a big-endian integer.
pub struct Tail {
    bytes: [u8; 8],
    length: usize,
}

impl AsRef<[u8]> for Tail {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[8 - self.length..]
    }
}

/// A half is at most 8 digits, for which FF1 draws 8 bytes.
#[inline(always)]
fn residue(mut bytes: impl Iterator<Item = u8>, modulus: u64) -> u64 {
    let mut number = 0;
    for _ in 0..8 {
        number = number << 8 | u64::from(bytes.next().unwrap_or_default());
    }
    number % modulus
}

impl Operations for Digits {
    type Bytes = Tail;

    fn numeral_count(&self) -> usize {
        self.count
    }

    fn to_be_bytes(&self, _radix: u32, length: usize) -> Tail {
        Tail {
            bytes: self.value.to_be_bytes(),
            length,
        }
    }

    #[inline(always)]
    fn add_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, count: usize) -> Self {
        let modulus = POWERS_OF_TEN[count];
        let sum = self.value + residue(other, modulus);
        Self {
            value: sum.checked_sub(modulus).unwrap_or(sum),
            count,
        }
    }

    fn sub_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, count: usize) -> Self {
        let modulus = POWERS_OF_TEN[count];
        Self {
            value: (self.value + modulus - residue(other, modulus)) % modulus,
            count,
        }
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
        (
            Self {
                value: self.value / divisor,
                count: high,
            },
            Self {
                value: self.value % divisor,
                count: low,
            },
        )
    }

    fn concat(high: Self, low: Self) -> Self {
        Self {
            value: high.value * POWERS_OF_TEN[low.count] + low.value,
            count: high.count + low.count,
        }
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
        let cipher = cipher(&NIST_KEY);
        for (tweak, expected) in [(&b""[..], 2433477484), (b"9876543210", 6124200773)] {
            let encrypted = cipher
                .encrypt(
                    tweak,
                    &Digits {
                        value: 123456789,
                        count: 10,
                    },
                )
                .unwrap();
            assert_eq!(encrypted.value, expected);
            assert_eq!(cipher.decrypt(tweak, &encrypted).unwrap().value, 123456789);
        }
    }

    #[test]
    fn integer_digits_agree_with_the_crates_own_at_every_length() {
        for count in 6..=15 {
            let cipher = cipher(&NIST_KEY);
            for value in [0, 1, 654321, 10_u64.pow(count as u32) - 1] {
                let numerals: Vec<u16> = format!("{value:0count$}")
                    .bytes()
                    .map(|b| (b - b'0').into())
                    .collect();
                let theirs: Vec<u16> = cipher
                    .encrypt(&[], &FlexibleNumeralString::from(numerals))
                    .unwrap()
                    .into();
                let theirs = theirs
                    .iter()
                    .fold(0, |number, &digit| number * 10 + u64::from(digit));
                assert_eq!(
                    cipher.encrypt(&[], &Digits { value, count }).unwrap().value,
                    theirs
                );
            }
        }
    }
}
