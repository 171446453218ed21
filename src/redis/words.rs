//! Reading the words of a request.

use super::error::Error;
use crate::resp;

/// The most of a client's input that an error quotes.
pub const QUOTED_BYTES: usize = 128;

#[inline]
pub fn integer(word: &[u8]) -> Result<i64, Error> {
    resp::integer(word).ok_or_else(Error::not_an_integer)
}

/// A negative number becomes 0, which the issuer then refuses with the range that it allows.
#[inline]
pub fn positive(word: &[u8]) -> Result<u64, Error> {
    Ok(integer(word)?.max(0) as u64)
}

/// A keyword, for comparing in any letter case.
pub fn upper(word: &[u8]) -> String {
    shown(word).to_ascii_uppercase()
}

/// As much of a client's word as an error may quote.
pub fn shown(word: &[u8]) -> String {
    String::from_utf8_lossy(&word[..word.len().min(QUOTED_BYTES)]).into_owned()
}
