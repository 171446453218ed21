//! The patterns that say which tags are a user's.

use serde::Deserialize;

use crate::model::Glob;

/// A [`Glob`] that is tested on every request. The usual forms are plain comparisons.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub enum TagPattern {
    Name(Box<[u8]>),
    Prefix(Box<[u8]>),
    Other(Glob),
}

impl TagPattern {
    pub fn new(pattern: &str) -> Self {
        let is_plain = |text: &str| !text.contains(['*', '?', '[', '\\']);
        match pattern.strip_suffix('*') {
            Some(prefix) if is_plain(prefix) => Self::Prefix(prefix.as_bytes().into()),
            None if is_plain(pattern) => Self::Name(pattern.as_bytes().into()),
            _ => Self::Other(Glob::new(pattern.as_bytes())),
        }
    }

    #[inline]
    pub fn matches(&self, tag: &[u8]) -> bool {
        match self {
            Self::Name(name) => tag == &name[..],
            Self::Prefix(prefix) => tag.starts_with(prefix),
            Self::Other(glob) => glob.matches(tag),
        }
    }
}

impl From<String> for TagPattern {
    fn from(pattern: String) -> Self {
        Self::new(&pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_forms_match_what_a_glob_does() {
        let texts = [
            "", "*", "a", "a*", "a**", "ab", "a:*", "a:b", "a\\*", "a\\", "*b", "a?", "a[b]*", "é*",
        ];
        for pattern in texts {
            for tag in texts.map(str::as_bytes) {
                assert_eq!(
                    TagPattern::new(pattern).matches(tag),
                    Glob::new(pattern.as_bytes()).matches(tag),
                    "{pattern} {tag:?}"
                );
            }
        }
    }
}
