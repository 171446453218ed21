//! FF1 (NIST SP 800-38G) with AES-128, for numbers of 6 to 15 decimal digits.
//!
//! Each of its ten rounds waits for one AES block. So many numbers go through a round side by side,
//! which the `fpe` crate cannot do. The tests hold this code to that crate.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes128Enc, Block};

/// The most numbers that go through the rounds together.
pub const MAX_BATCH: usize = 64;

const ROUNDS: u8 = 10;

/// The tweak is this many zeros, so that a round's input is one block. That is part of the stored
/// format.
const TWEAK_BYTES: u8 = 11;

/// A permutation of the numbers below `10^digits`.
pub struct Ff1 {
    aes: Aes128Enc,
    /// The encrypted first block, which is the same in every round.
    prefix: u128,
    /// The moduli of the high and of the low half of a number.
    moduli: [u64; 2],
    /// How many bits a half takes up in a round's input.
    half_bits: u32,
}

impl Ff1 {
    pub fn new(key: &[u8; 16], digits: u32) -> Self {
        let aes = Aes128Enc::new(key.into());
        let (high, all) = (digits as u8 / 2, digits as u8);
        #[rustfmt::skip]
        let mut prefix = Block::from([
            1, 2, 1, 0, 0, 10, ROUNDS, high, 0, 0, 0, all, 0, 0, 0, TWEAK_BYTES,
        ]);
        aes.encrypt_block(&mut prefix);
        let moduli = [high, all - high].map(|digits| 10_u64.pow(digits.into()));
        Self {
            aes,
            prefix: u128::from_be_bytes(prefix.into()),
            moduli,
            half_bits: (moduli[1].ilog2() + 1).next_multiple_of(8),
        }
    }

    /// Encrypts up to [`MAX_BATCH`] numbers in place.
    pub fn encrypt(&self, numbers: &mut [u64]) {
        let mut halves = [[0; 2]; MAX_BATCH];
        let mut blocks = [Block::default(); MAX_BATCH];
        let (halves, blocks) = (&mut halves[..numbers.len()], &mut blocks[..numbers.len()]);
        for (halves, number) in halves.iter_mut().zip(&*numbers) {
            *halves = self.split(*number);
        }
        for round in 0..ROUNDS {
            let side = usize::from(round % 2);
            for (block, halves) in blocks.iter_mut().zip(&*halves) {
                *block = self.input(round, halves[1 - side]);
            }
            self.aes.encrypt_blocks(blocks);
            let modulus = self.moduli[side];
            for (block, halves) in blocks.iter().zip(&mut *halves) {
                let sum = halves[side] + output(block) % modulus;
                halves[side] = sum.min(sum.wrapping_sub(modulus));
            }
        }
        for (halves, number) in halves.iter().zip(numbers) {
            *number = self.join(*halves);
        }
    }

    pub fn decrypt(&self, number: u64) -> u64 {
        let mut halves = self.split(number);
        for round in (0..ROUNDS).rev() {
            let side = usize::from(round % 2);
            let mut block = self.input(round, halves[1 - side]);
            self.aes.encrypt_block(&mut block);
            let modulus = self.moduli[side];
            halves[side] = (halves[side] + modulus - output(&block) % modulus) % modulus;
        }
        self.join(halves)
    }

    fn split(&self, number: u64) -> [u64; 2] {
        [number / self.moduli[1], number % self.moduli[1]]
    }

    fn join(&self, [high, low]: [u64; 2]) -> u64 {
        high * self.moduli[1] + low
    }

    fn input(&self, round: u8, half: u64) -> Block {
        let block = u64::from(round) << self.half_bits | half;
        (self.prefix ^ u128::from(block)).to_be_bytes().into()
    }
}

/// A half is at most 8 digits, for which FF1 takes 8 bytes of the block.
fn output(block: &Block) -> u64 {
    (u128::from_be_bytes((*block).into()) >> 64) as u64
}

#[cfg(test)]
mod tests {
    use fpe::ff1::{FF1, FlexibleNumeralString};
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn encrypted_by_fpe(key: &[u8; 16], digits: usize, number: u64) -> u64 {
        let text = format!("{number:0digits$}");
        let numerals: Vec<u16> = text.bytes().map(|digit| (digit - b'0').into()).collect();
        let cipher = FF1::<aes::Aes128>::new(key, 10).unwrap();
        let encrypted = cipher.encrypt(&[0; 11], &FlexibleNumeralString::from(numerals));
        let numerals: Vec<u16> = encrypted.unwrap().into();
        let append = |number, digit| number * 10 + u64::from(digit);
        numerals.into_iter().fold(0, append)
    }

    #[test]
    fn it_agrees_with_the_fpe_crate_at_every_length_and_batch_size() {
        let mut rng = SmallRng::seed_from_u64(1);
        for digits in 6..=15 {
            let end = 10_u64.pow(digits);
            for count in [1, 7, 8, 9, 33, MAX_BATCH] {
                let key = rng.random();
                let random = std::iter::repeat_with(|| rng.random_range(0..end));
                let plain: Vec<u64> = [end - 1, 0].into_iter().chain(random).take(count).collect();
                let (cipher, mut encrypted) = (Ff1::new(&key, digits), plain.clone());
                cipher.encrypt(&mut encrypted);
                for (plain, encrypted) in plain.into_iter().zip(encrypted) {
                    assert_eq!(encrypted, encrypted_by_fpe(&key, digits as usize, plain));
                    assert_eq!(cipher.decrypt(encrypted), plain);
                }
            }
        }
    }
}
