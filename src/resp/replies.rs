//! Writes replies in the protocol version that the client chose.

use std::fmt::Display;
use std::io::Write;

use lexical_write_integer::ToLexical;

/// The version of the protocol that a connection speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// How a connection is sent integers that a double cannot hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LargeIntegers {
    #[default]
    AsIntegers,
    /// For a client that would round them.
    AsText,
}

/// Just below 2^53. It is a multiple of ten, so that the neighbours that [`Replies::count_up`]
/// copies are all on one side of it.
const LEAST_LARGE_INTEGER: u128 = (1 << 53) / 10 * 10;

/// The bytes of replies that have not been sent yet.
#[derive(Default)]
pub struct Replies {
    pub bytes: Vec<u8>,
    pub protocol: Protocol,
    pub large_integers: LargeIntegers,
}

impl Replies {
    /// How much is gathered before it is sent.
    pub const BATCH_BYTES: usize = 64 * 1024;

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= Self::BATCH_BYTES
    }

    #[inline]
    pub fn status(&mut self, text: &'static str) {
        self.bytes.push(b'+');
        self.line(text.as_bytes());
    }

    /// A status that a client chose.
    pub fn status_line(&mut self, text: &str) {
        self.bytes.push(b'+');
        self.one_line(text);
    }

    /// An error that a client chose, with its code if it has one.
    pub fn error_line(&mut self, text: &str) {
        self.bytes.push(b'-');
        self.one_line(text);
    }

    /// `message` may quote a client, so it is kept to one line.
    pub fn error(&mut self, code: &str, message: &str) {
        self.bytes.push(b'-');
        self.bytes.extend_from_slice(code.as_bytes());
        self.bytes.push(b' ');
        self.one_line(message);
    }

    #[inline]
    pub fn integer(&mut self, value: impl itoa::Integer + ToLexical + Into<i128>) {
        if self.large_integers == LargeIntegers::AsText
            && value.into().unsigned_abs() >= LEAST_LARGE_INTEGER
        {
            return self.integer_as_text(value);
        }
        self.header(b':', value);
    }

    #[cold]
    fn integer_as_text(&mut self, value: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(value).as_bytes());
    }

    /// Always inlined, so that a constant such as a field's name costs two stores.
    #[inline(always)]
    pub fn bulk(&mut self, bytes: &[u8]) {
        match bytes.len() {
            length @ ..10 => {
                self.bytes
                    .extend_from_slice(&[b'$', b'0' + length as u8, b'\r', b'\n'])
            }
            length => self.header(b'$', length),
        }
        self.line(bytes);
    }

    /// One bulk string, of all the pieces joined.
    #[inline]
    pub fn bulk_of(&mut self, pieces: &[&str]) {
        self.header(b'$', pieces.iter().map(|piece| piece.len()).sum::<usize>());
        for piece in pieces {
            self.bytes.extend_from_slice(piece.as_bytes());
        }
        self.line(b"");
    }

    /// A bulk string of a value that is shown in at most 64 bytes.
    pub fn bulk_short(&mut self, value: impl Display) {
        let mut text = std::io::Cursor::new([0; 64]);
        write!(text, "{value}").expect("the value is short");
        self.bulk(&text.get_ref()[..text.position() as usize]);
    }

    /// Text for people, which RESP3 marks as such.
    pub fn text(&mut self, text: &str) {
        self.begin_text(text.len());
        self.line(text.as_bytes());
    }

    /// Begins a [`Self::text`] whose bytes the caller adds, before [`Self::end_text`].
    pub fn begin_text(&mut self, length: usize) {
        if self.protocol == Protocol::Resp2 {
            return self.header(b'$', length);
        }
        self.header(b'=', "txt:".len() + length);
        self.bytes.extend_from_slice(b"txt:");
    }

    pub fn end_text(&mut self) {
        self.line(b"");
    }

    pub fn null(&mut self) {
        match self.protocol {
            Protocol::Resp2 => self.line(b"$-1"),
            Protocol::Resp3 => self.line(b"_"),
        }
    }

    pub fn null_array(&mut self) {
        match self.protocol {
            Protocol::Resp2 => self.line(b"*-1"),
            Protocol::Resp3 => self.null(),
        }
    }

    pub fn array(&mut self, length: usize) {
        self.header(b'*', length);
    }

    pub fn set(&mut self, length: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(length),
            Protocol::Resp3 => self.header(b'~', length),
        }
    }

    pub fn map(&mut self, pairs: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(2 * pairs),
            Protocol::Resp3 => self.header(b'%', pairs),
        }
    }

    /// `count` replies for the numbers from `first` up, each as `write` would write it.
    ///
    /// Ten neighbours differ only in their last digit, so each is copied from the one before.
    /// `write` must follow that digit with `suffix_bytes` bytes, and then the line's end.
    #[inline]
    pub fn count_up(
        &mut self,
        first: u64,
        count: u64,
        suffix_bytes: usize,
        write: impl Fn(&mut Self, u64),
    ) {
        const COPY: usize = 32;
        let (mut number, end) = (first, first + count);
        while number < end {
            let start = self.bytes.len();
            write(self, number);
            let length = self.bytes.len() - start;
            let copies = (9 - number % 10).min(end - number - 1) as usize;
            number += 1;
            if copies == 0 || length > COPY {
                continue;
            }
            // Whole blocks are quicker to copy than exact lengths. Each overwrites the excess of
            // the one before.
            self.bytes.resize(start + copies * length + COPY, 0);
            let written = &mut self.bytes[start..];
            let block: [u8; COPY] = written[..COPY].try_into().expect("as long as a block");
            let digit = length - suffix_bytes - "0\r\n".len();
            for copy in 1..=copies {
                let target = &mut written[copy * length..][..COPY];
                target.copy_from_slice(&block);
                target[digit] = block[digit] + copy as u8;
            }
            self.bytes.truncate(start + (copies + 1) * length);
            number += copies as u64;
        }
    }

    #[inline]
    fn header(&mut self, kind: u8, value: impl ToLexical) {
        // The digits are written in place, which is quicker than to copy them there.
        const ROOM: usize = 32;
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[kind; ROOM]);
        let line = &mut self.bytes[start + 1..][..ROOM - 1];
        let digits = value.to_lexical(line).len();
        line[digits..][..2].copy_from_slice(b"\r\n");
        self.bytes.truncate(start + digits + 3);
    }

    fn one_line(&mut self, text: &str) {
        self.line(text.replace(['\r', '\n'], " ").as_bytes());
    }

    #[inline(always)]
    fn line(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(b"\r\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_up_writes_what_writing_each_would() {
        type Write = fn(&mut Replies, u64);
        let writers: [(usize, Write); 4] = [
            (0, |out, number| out.integer(number)),
            (0, |out, number| out.bulk_short(number)),
            (2, |out, number| {
                out.bulk_short(format_args!("N{number:04}/x"))
            }),
            (0, |out, number| {
                out.bulk_short(format_args!("{number:040}"))
            }),
        ];
        let firsts =
            (0..19).flat_map(|power| [10_u64.pow(power), 10_u64.pow(power).saturating_sub(13)]);
        for first in firsts.chain([i64::MAX as u64 - 30]) {
            for ((suffix_bytes, write), count) in writers
                .into_iter()
                .flat_map(|writer| [0, 1, 2, 31].map(|n| (writer, n)))
            {
                let (mut quick, mut plain) = (Replies::default(), Replies::default());
                quick.count_up(first, count, suffix_bytes, write);
                (first..first + count).for_each(|number| write(&mut plain, number));
                assert_eq!(quick.bytes, plain.bytes, "{first} {count}");
            }
        }
    }

    #[test]
    fn an_error_cannot_forge_a_reply() {
        let mut out = Replies::default();
        out.error("ERR", "'a\r\n:1'");
        assert_eq!(out.bytes, b"-ERR 'a  :1'\r\n");
    }
}
