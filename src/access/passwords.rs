//! The passwords that clients may give: several at once, so that they can be rotated.

use parking_lot::RwLock;
use ring::digest::{Digest, SHA256, digest};
use subtle::{Choice, ConstantTimeEq};

/// The passwords in force. They are kept as digests, so that a comparison takes the same time
/// whatever their lengths.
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

    /// Any attempt is accepted if no password is required.
    pub fn accept(&self, attempt: &[u8]) -> bool {
        let attempt = digest(&SHA256, attempt);
        let known = self.0.read();
        // Every password is compared, so that the time does not show which one matched.
        let mut matches = Choice::from(0);
        for password in known.iter() {
            matches |= password.as_ref().ct_eq(attempt.as_ref());
        }
        known.is_empty() || matches.into()
    }
}
