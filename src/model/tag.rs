//! The name of a counter.

use std::fmt;

use smallvec::SmallVec;
use smol_str::SmolStr;
use uuid::Uuid;

use super::{Invalid, Period, require};

/// 1 to 128 bytes of UTF-8, compared byte for byte. Users' tags have no control characters.
///
/// A short one is held inline, which spares a lookup one cache miss.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(SmolStr);

impl Tag {
    pub const MAX_BYTES: usize = 128;

    /// Begins the name of a period's counter. It is a control character, so no user's tag does.
    pub const PERIOD_MARK: char = '\x1f';

    pub fn parse(name: &[u8]) -> Result<Self, Invalid> {
        require!(
            !name.starts_with(b"\xac\xed\x00\x05"),
            "this key is Java-serialised, which is not a valid tag; use StringRedisTemplate"
        );
        require!(
            (1..=Self::MAX_BYTES).contains(&name.len()),
            "a tag is 1 to {} bytes long, and this one is {}",
            Self::MAX_BYTES,
            name.len()
        );
        match str::from_utf8(name) {
            Ok(text) if !text.contains(char::is_control) => Ok(Self(text.into())),
            _ => Err(Invalid(
                "a tag is UTF-8 text without control characters".into(),
            )),
        }
    }

    /// The name of the tag that stands for one field of a Redis hash.
    #[inline]
    pub fn field_name(key: &[u8], field: &[u8]) -> SmallVec<[u8; 64]> {
        let mut name = SmallVec::from_slice(key);
        name.push(b':');
        name.extend_from_slice(field);
        name
    }

    /// A name read back from the store, which may be a period's.
    pub fn stored(name: &str) -> Self {
        Self(name.into())
    }

    /// The counter behind one period of this formatted tag. The tag is hashed so that the name
    /// fits the store's column; a collision would share a counter, and repeat nothing.
    pub fn period(&self, period: &Period) -> Self {
        let hash = Uuid::new_v5(&Uuid::NAMESPACE_OID, self.as_bytes()).simple();
        Self(format!("{}{hash}:{}", Self::PERIOD_MARK, period.digits()).into())
    }

    pub fn is_period(&self) -> bool {
        self.0.starts_with(Self::PERIOD_MARK)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_short_printable_text() {
        for good in ["a", "order id", "örder", "<script>", &"x".repeat(128)] {
            assert_eq!(Tag::parse(good.as_bytes()).unwrap().as_str(), good);
        }
        for bad in [
            &b""[..],
            b"a\n",
            b"\x1fa",
            b"\xff",
            "a\u{85}".as_bytes(),
            &[b'x'; 129],
        ] {
            assert!(Tag::parse(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_java_serialised_key_points_to_the_remedy() {
        let refusal = Tag::parse(b"\xac\xed\x00\x05t\x00\x05order").unwrap_err();
        assert!(refusal.0.contains("StringRedisTemplate"));
    }
}
