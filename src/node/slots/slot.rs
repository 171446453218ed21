//! Redis Cluster's hash slots, and the blocks in which they move between nodes.

use serde::{Deserialize, Serialize};

use super::crc::crc16;

/// One of the 16,384 groups into which cluster clients divide keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub u16);

/// One of 256 runs of consecutive slots. A node serves all of a block, or none of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block(u8);

/// A set of blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocks([u64; Block::COUNT / 64]);

impl Slot {
    pub const COUNT: u16 = 16384;

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let hashed = if key.contains(&b'{') {
            in_braces(key).unwrap_or(key)
        } else {
            key
        };
        Self(crc16(hashed) % Self::COUNT)
    }

    #[inline]
    pub fn block(self) -> Block {
        Block((self.0 / Block::SLOTS) as u8)
    }
}

/// What the first pair of braces holds, unless that is nothing.
fn in_braces(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    let inside = &rest[..memchr::memchr(b'}', rest)?];
    (!inside.is_empty()).then_some(inside)
}

impl Block {
    pub const COUNT: usize = 256;
    const SLOTS: u16 = Slot::COUNT / Self::COUNT as u16;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn first_slot(self) -> Slot {
        Slot(u16::from(self.0) * Self::SLOTS)
    }

    pub fn last_slot(self) -> Slot {
        Slot(self.first_slot().0 + Self::SLOTS - 1)
    }
}

impl Blocks {
    pub fn filter(keep: impl Fn(Block) -> bool) -> Self {
        let mut blocks = Self::default();
        for block in Block::all().filter(|&block| keep(block)) {
            blocks.0[block.index() / 64] |= 1 << (block.index() % 64);
        }
        blocks
    }

    pub fn contains(self, block: Block) -> bool {
        self.0[block.index() / 64] >> (block.index() % 64) & 1 == 1
    }

    pub fn without(self, other: Self) -> Self {
        Self::filter(|block| self.contains(block) && !other.contains(block))
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn slots(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum::<u32>() * u32::from(Block::SLOTS)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_key_has_the_slot_that_another_implementation_finds() {
        let mut rng = SmallRng::seed_from_u64(0);
        for length in (0..40).cycle().take(4000) {
            let byte = |_| match rng.random_range(0..16) {
                0 => b'{',
                1 => b'}',
                _ => rng.random(),
            };
            let key: Vec<u8> = (0..length).map(byte).collect();
            assert_eq!(Slot::of(&key).0, redis_protocol::redis_keyslot(&key));
        }
    }
}
