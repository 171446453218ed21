//! The keys of gapless tags, and the numbers that they own.

use smol_str::SmolStr;

use super::{Invalid, require};

/// A caller's name for one document: 1 to 255 bytes of UTF-8, compared byte for byte.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(SmolStr);

/// The number that a key was given, as the store keeps it. It never changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRow {
    /// The digits of the period's date. It is empty for a plain tag.
    pub period: SmolStr,
    pub number: u64,
    /// The ID as the caller got it.
    pub id: SmolStr,
}

impl Key {
    pub const MAX_BYTES: usize = 255;

    pub fn parse(key: &[u8]) -> Result<Self, Invalid> {
        require!(
            (1..=Self::MAX_BYTES).contains(&key.len()),
            "a key is 1 to {} bytes long, and this one is {}",
            Self::MAX_BYTES,
            key.len()
        );
        match str::from_utf8(key) {
            Ok(text) if !text.contains(char::is_control) => Ok(Self(text.into())),
            _ => Err(Invalid(
                "a key is UTF-8 text without control characters; send other bytes as hex".into(),
            )),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
