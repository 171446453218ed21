//! The passwords that clients may give: several at once, so that they can be rotated.

use parking_lot::RwLock;
use ring::digest::{Digest, SHA256, digest};
use subtle::{Choice, ConstantTimeEq};

/// Kept as digests, so that a comparison takes the same time whatever the lengths.
#[derive(Default)]
pub struct Passwords(RwLock<Vec<Digest>>);

impl Passwords {
    /// Connections that have authenticated stay so.
    pub fn replace(&self, passwords: &[String]) {
        *self.0.write() = passwords
            .iter()
            .map(|password| digest(&SHA256, password.as_bytes()))
            .collect();
    }

    pub fn required(&self) -> bool {
        !self.0.read().is_empty()
    }

    pub fn accept(&self, attempt: &[u8]) -> bool {
        let (attempt, known) = (digest(&SHA256, attempt), self.0.read());
        let matches = known
            .iter()
            .map(|known| known.as_ref().ct_eq(attempt.as_ref()));
        known.is_empty() || matches.fold(Choice::from(0), |any, this| any | this).into()
    }
}
