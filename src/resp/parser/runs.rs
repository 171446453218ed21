//! Finds the requests that follow one and are like it, at much less than the cost of parsing them.

use super::{Request, header};

/// The requests after one that differ from it only in their first argument.
pub struct Similar<'a> {
    /// What each has before that argument's header, and after its line's end.
    before: &'a [u8],
    after: &'a [u8],
    input: &'a [u8],
}

impl<'a> Request<'a> {
    /// `None` if this request has no argument, or is inline.
    #[inline]
    pub fn similar(&self) -> Option<Similar<'a>> {
        let [name, argument, ..] = self.spans else {
            return None;
        };
        // The bytes of an inline request are only its words, which are less than its size.
        let (own, input) = self.bytes.split_at_checked(self.size)?;
        Some(Similar {
            before: &own[..name.end + 2],
            after: &own[argument.end + 2..],
            input,
        })
    }
}

impl<'a> Iterator for Similar<'a> {
    /// A request's first argument, and its size.
    type Item = (&'a [u8], usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (before, from_header) = self.input.split_at_checked(self.before.len())?;
        if differ_at_the_end(before, self.before) || before != self.before {
            return None;
        }
        let (length, start) = header(from_header, 0).filter(|_| from_header[0] == b'$')?;
        let length = usize::try_from(length?).ok()?;
        let (argument, mut rest) = from_header[start..].split_at_checked(length)?;
        rest = rest.get(2..)?;
        // Most have no more words, and to compare nothing still costs a call.
        if !self.after.is_empty() {
            rest = rest.strip_prefix(self.after)?;
        }
        let size = self.input.len() - rest.len();
        self.input = rest;
        Some((argument, size))
    }
}

/// How many times, up to `most`, the first `length` bytes of `input` occur back to back.
#[inline]
pub fn repeats(input: &[u8], length: usize, most: usize) -> usize {
    let second = input.get(length..2 * length);
    if second.is_none_or(|second| differ_at_the_end(second, &input[..length])) {
        return 1;
    }
    count_repeats(input, length, most)
}

fn count_repeats(input: &[u8], length: usize, most: usize) -> usize {
    // Input that repeats is equal to itself shifted by one request, so many are compared at once.
    let (mut count, most) = (1, most.min(input.len() / length));
    for stride in [64, 8, 1] {
        let span = |from: usize| &input[from * length..(from + stride) * length];
        while count + stride <= most && span(count) == span(count - 1) {
            count += stride;
        }
    }
    count
}

/// Requests and names differ mostly at their ends, and one word is quicker to compare than a slice.
#[inline]
fn differ_at_the_end(one: &[u8], other: &[u8]) -> bool {
    one.last_chunk::<8>() != other.last_chunk()
}
