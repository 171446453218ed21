//! What may follow the tag of `IDGEN.SEG`.

use crate::model::DocumentTime;
use crate::redis::call::Call;
use crate::redis::error::Error;
use crate::redis::keywords::Keywords;
use crate::redis::words::positive;

/// Each of these takes a value.
const KEYWORDS: [&str; 2] = ["AT", "KEY"];

/// The count and the keywords of one `IDGEN.SEG`.
#[derive(Default)]
pub struct SegOptions<'a> {
    pub count: Option<u64>,
    pub at: Option<DocumentTime>,
    pub key: Option<&'a [u8]>,
}

impl<'a> SegOptions<'a> {
    #[inline]
    pub fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut first_keyword = 2;
        if let Some(word) = call.request.get(2)
            && !is_keyword(word)
        {
            options.count = Some(positive(word)?);
            first_keyword = 3;
        }
        if call.request.len() > first_keyword {
            let given = Keywords::parse(call, first_keyword, &KEYWORDS, &[])?;
            options.at = given.at()?;
            options.key = given.bytes("KEY");
            if options.key.is_some() && options.count.is_some() {
                return Err(Error::request("a KEY has one ID, so it takes no count"));
            }
        }
        Ok(options)
    }
}

fn is_keyword(word: &[u8]) -> bool {
    KEYWORDS
        .iter()
        .any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}
