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
