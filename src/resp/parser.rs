//! Finds one request at the front of some bytes, without copying it.

mod runs;

use std::ops::Range;

use memchr::memchr;
pub use runs::repeats;

use super::inline;

/// Redis's own limits. A request past them gets Redis's error, and not that of [`Limits`].
const REDIS_TOO_MANY_ARGUMENTS: i64 = 1 << 31;
const REDIS_LONGEST_BULK: i64 = 512 * 1024 * 1024;

/// How large a request may be. A client that has not authenticated may send only small ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limits {
    Authenticated,
    Unauthenticated,
}

impl Limits {
    pub fn bytes(self) -> usize {
        match self {
            Self::Authenticated => 64 * 1024,
            Self::Unauthenticated => 16 * 1024,
        }
    }

    pub fn arguments(self) -> usize {
        match self {
            Self::Authenticated => 1024,
            Self::Unauthenticated => 10,
        }
    }
}

/// Why some input is not a request. The text is Redis's, where Redis has the error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    ArrayLength,
    #[error("invalid bulk length")]
    BulkLength,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedArrayLength,
    #[error("unauthenticated bulk length")]
    UnauthenticatedBulkLength,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("too big mbulk count string")]
    LongArrayHeader,
    #[error("too big bulk count string")]
    LongBulkHeader,
    #[error("too big inline request")]
    LongInline,
    #[error("unbalanced quotes in request")]
    Quotes,
    #[error("a command has at most {} arguments", .0.arguments())]
    TooManyArguments(Limits),
    #[error("a command is at most {} bytes long", .0.bytes())]
    TooLong(Limits),
}

/// A command's name and arguments. There are none for an empty line.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
    size: usize,
}

impl<'a> Request<'a> {
    /// How many bytes of the input it takes up.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The number of words.
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        self.spans.get(index).map(|span| &self.bytes[span.clone()])
    }

    /// The words from `index` on.
    pub fn from(&self, index: usize) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        let bytes = self.bytes;
        self.spans
            .iter()
            .skip(index)
            .map(move |span| &bytes[span.clone()])
    }
}

/// Reads requests. It holds only space to work in, so the same input may be offered again with
/// more at its end.
#[derive(Default)]
pub struct Parser {
    spans: Vec<Range<usize>>,
    unquoted: Vec<u8>,
}

impl Parser {
    /// The first request, or `None` if it is not all there yet.
    #[inline(always)]
    pub fn parse<'a>(
        &'a mut self,
        input: &'a [u8],
        limits: Limits,
    ) -> Result<Option<Request<'a>>, ProtocolError> {
        self.spans.clear();
        // Nothing past the limit is looked at, so the outcome does not depend on how input arrives.
        let input = &input[..input.len().min(limits.bytes())];
        let (size, bytes) = match input.first() {
            None => return Ok(None),
            Some(b'*') => (self.array(input, limits)?, input),
            Some(_) => (self.inline(input, limits)?, &self.unquoted[..]),
        };
        let spans = &self.spans;
        Ok(size.map(|size| Request { bytes, spans, size }))
    }

    /// Frees the space that an unusually large request took.
    pub fn shrink(&mut self) {
        if self.spans.capacity() > 32 || self.unquoted.capacity() > 1024 {
            *self = Self::default();
        }
    }

    /// Returns the size of the request, if it is all there.
    #[inline(always)]
    fn array(&mut self, input: &[u8], limits: Limits) -> Result<Option<usize>, ProtocolError> {
        let unfinished = |error| {
            if input.len() < limits.bytes() {
                Ok(None)
            } else {
                Err(error)
            }
        };
        let Some((count, mut at)) = header(input, 0) else {
            return unfinished(ProtocolError::LongArrayHeader);
        };
        let count = match count {
            Some(count) if count <= limits.arguments() as i64 => count,
            None | Some(REDIS_TOO_MANY_ARGUMENTS..) => return Err(ProtocolError::ArrayLength),
            _ if limits == Limits::Unauthenticated => {
                return Err(ProtocolError::UnauthenticatedArrayLength);
            }
            _ => return Err(ProtocolError::TooManyArguments(limits)),
        };
        for _ in 0..count {
            let Some((length, start)) = header(input, at) else {
                return unfinished(ProtocolError::LongBulkHeader);
            };
            if input[at] != b'$' {
                return Err(ProtocolError::NotBulk(input[at]));
            }
            let Some(length @ 0..=REDIS_LONGEST_BULK) = length else {
                return Err(ProtocolError::BulkLength);
            };
            let end = start + length as usize;
            at = end + 2;
            if at > input.len() {
                return match limits {
                    _ if at <= limits.bytes() => Ok(None),
                    Limits::Authenticated => Err(ProtocolError::TooLong(limits)),
                    Limits::Unauthenticated => Err(ProtocolError::UnauthenticatedBulkLength),
                };
            }
            self.spans.push(start..end);
        }
        Ok(Some(at))
    }

    fn inline(&mut self, input: &[u8], limits: Limits) -> Result<Option<usize>, ProtocolError> {
        let Some(end) = memchr(b'\n', input) else {
            return if input.len() < limits.bytes() {
                Ok(None)
            } else {
                Err(ProtocolError::LongInline)
            };
        };
        self.unquoted.clear();
        inline::split(&input[..end], &mut self.unquoted, &mut self.spans)
            .ok_or(ProtocolError::Quotes)?;
        if self.spans.len() > limits.arguments() {
            return Err(ProtocolError::TooManyArguments(limits));
        }
        Ok(Some(end + 1))
    }
}

/// The number on the line that begins at `at` with a type byte, and where the next line begins.
/// The result is `None` if the line is unfinished, and the number is `None` if it is malformed.
#[inline(always)]
fn header(input: &[u8], at: usize) -> Option<(Option<i64>, usize)> {
    let digit = |byte: u8| i64::from(byte - b'0');
    match input[at..] {
        [b'*' | b'$', ones @ b'0'..=b'9', b'\r', _, ..] => Some((Some(digit(ones)), at + 4)),
        [
            b'*' | b'$',
            tens @ b'1'..=b'9',
            ones @ b'0'..=b'9',
            b'\r',
            _,
            ..,
        ] => Some((Some(10 * digit(tens) + digit(ones)), at + 5)),
        _ => any_header(input, at),
    }
}

#[cold]
fn any_header(input: &[u8], at: usize) -> Option<(Option<i64>, usize)> {
    let end = at + memchr(b'\r', &input[at..])?;
    if end + 2 > input.len() {
        return None;
    }
    Some((input.get(at + 1..end).and_then(integer), end + 2))
}

/// A decimal integer as Redis reads one: no plus sign, space or leading zero.
#[inline]
pub fn integer(text: &[u8]) -> Option<i64> {
    match text {
        [digit @ b'0'..=b'9'] => Some((digit - b'0').into()),
        [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => str::from_utf8(text).ok()?.parse().ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
