//! Redis's key patterns: `*`, `?`, `[a-c]`, `[^a]` and `\`, over bytes.

use serde::Deserialize;

/// A pattern for the names of tags.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Glob(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
enum Part {
    AnyRun,
    OneOf(ByteSet),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct ByteSet([u128; 2]);

impl ByteSet {
    fn add(mut self, one_end: u8, other_end: u8) -> Self {
        for byte in one_end.min(other_end)..=one_end.max(other_end) {
            self.0[usize::from(byte >> 7)] |= 1 << (byte & 127);
        }
        self
    }

    fn inverse(self) -> Self {
        Self(self.0.map(|bits| !bits))
    }

    fn only_byte(&self) -> Option<u8> {
        let mut bytes = (0..=u8::MAX).filter(|byte| self.contains(*byte));
        match (bytes.next(), bytes.next()) {
            (Some(byte), None) => Some(byte),
            _ => None,
        }
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 7)] >> (byte & 127) & 1 == 1
    }
}

impl Glob {
    pub fn new(mut pattern: &[u8]) -> Self {
        let mut parts = Vec::new();
        while let Some((part, rest)) = first_part(pattern) {
            if part != Part::AnyRun || parts.last() != Some(&part) {
                parts.push(part);
            }
            pattern = rest;
        }
        Self(parts)
    }

    /// Patterns that together match every name that `pattern` does, and every beginning of such a
    /// name that a colon follows. They may match more.
    pub fn names_and_stems(pattern: &str) -> Vec<&str> {
        let (mut found, mut unread) = (Vec::new(), pattern.as_bytes());
        while let Some((part, rest)) = first_part(unread) {
            match part {
                // Whatever else matches begins so too.
                Part::AnyRun => {
                    found.push(&pattern[..pattern.len() - rest.len()]);
                    return found;
                }
                Part::OneOf(set) if set.contains(b':') => {
                    found.push(&pattern[..pattern.len() - unread.len()]);
                }
                Part::OneOf(_) => {}
            }
            unread = rest;
        }
        found.push(pattern);
        found
    }

    /// The one text that matches, if the pattern has no wildcard.
    pub fn only_match(&self) -> Option<Vec<u8>> {
        let only_byte = |part: &Part| match part {
            Part::OneOf(set) => set.only_byte(),
            Part::AnyRun => None,
        };
        self.0.iter().map(only_byte).collect()
    }

    /// Only the latest `*` is ever retried, so no pattern takes exponential time.
    pub fn matches(&self, text: &[u8]) -> bool {
        let (mut part, mut at) = (0, 0);
        let mut retry = None;
        while at < text.len() {
            match (self.0.get(part), retry) {
                (Some(Part::AnyRun), _) => {
                    part += 1;
                    retry = Some((part, at));
                }
                (Some(Part::OneOf(set)), _) if set.contains(text[at]) => {
                    (part, at) = (part + 1, at + 1)
                }
                (_, Some((after_star, matched_up_to))) => {
                    (part, at) = (after_star, matched_up_to + 1);
                    retry = Some((part, at));
                }
                (_, None) => return false,
            }
        }
        matches!(self.0[part..], [] | [Part::AnyRun])
    }
}

/// The first part of a pattern, and the rest.
fn first_part(pattern: &[u8]) -> Option<(Part, &[u8])> {
    let none = ByteSet::default();
    Some(match pattern {
        [] => return None,
        [b'*', rest @ ..] => (Part::AnyRun, rest),
        [b'?', rest @ ..] => (Part::OneOf(none.inverse()), rest),
        [b'[', b'^', rest @ ..] => class(rest, ByteSet::inverse),
        [b'[', rest @ ..] => class(rest, |set| set),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Part::OneOf(none.add(*byte, *byte)), rest),
    })
}

/// Reads a `[...]` from after its opening, and returns it with the rest of the pattern.
fn class(mut pattern: &[u8], finish: fn(ByteSet) -> ByteSet) -> (Part, &[u8]) {
    let mut set = ByteSet::default();
    loop {
        (set, pattern) = match pattern {
            [] => return (Part::OneOf(finish(set)), pattern),
            [b']', rest @ ..] => return (Part::OneOf(finish(set)), rest),
            [b'\\', byte, rest @ ..] => (set.add(*byte, *byte), rest),
            [from, b'-', to, rest @ ..] => (set.add(*from, *to), rest),
            [byte, rest @ ..] => (set.add(*byte, *byte), rest),
        };
    }
}

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        Self::new(pattern.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_redis() {
        let cases = [
            ("*", "", true),
            ("invoice:*", "invoice:2027", true),
            ("invoice:*", "Invoice:2027", false),
            ("h?llo", "hello", true),
            ("h?llo", "hllo", false),
            ("h[a-f]llo", "hello", true),
            ("h[^e]llo", "hello", false),
            ("a\\*", "a*", true),
            ("a\\*", "ab", false),
            ("*a**b*", "xxaxxb", true),
            ("*ab", "aaba", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(
                Glob::new(pattern.as_bytes()).matches(text.as_bytes()),
                expected,
                "{pattern} {text}"
            );
        }
        assert!(!Glob::new(format!("{}b", "a*".repeat(60)).as_bytes()).matches(&[b'a'; 128]));
    }
}
