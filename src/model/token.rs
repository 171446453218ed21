//! A random identity.

use std::fmt;

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Identifies a node, a claim, a store or a coordinator. Shown as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Token(Uuid);

impl Token {
    pub fn fresh() -> Self {
        Self::random(&mut rand::rng())
    }

    /// For code that a simulator must be able to replay.
    pub fn random(rng: &mut impl Rng) -> Self {
        Self(Uuid::from_u128(rng.random()))
    }

    /// A key for `name`, which tells nothing of this token or of the key for any other name.
    pub fn derive(self, name: &[u8]) -> [u8; 16] {
        Uuid::new_v5(&self.0, name).into_bytes()
    }
}

impl std::str::FromStr for Token {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tag that is created again must get the same key in every release.
    #[test]
    fn a_derived_key_never_changes() {
        let secret: Token = "6ba7b8109dad11d180b400c04fd430c8".parse().unwrap();
        let key = u128::from_be_bytes(secret.derive(b"python.org"));
        assert_eq!(key, 0x886313e1_3b8a_5372_9b90_0c9aee199e5d);
    }
}
