//! Checks every reply, at a few nanoseconds each, so that the load is neither blind nor the limit.

use anyhow::{Result, anyhow};

/// What the next bytes from the server must be.
#[derive(PartialEq)]
pub enum Token {
    /// An integer above the last one of this series.
    Rising(usize),
    /// A bulk string that is longer than the last one of this series, or sorts after it.
    RisingText(usize),
    /// A value that starts with this byte and has no error in it.
    Kind(u8),
    Exactly(Box<[u8]>),
    /// An HTTP response of status 200, with this series and so many of its numbers, all rising.
    Http(usize, usize),
}

/// The last IDs that one connection was given.
pub struct Scanner {
    /// The bytes of the reply, read as one big-endian number, which orders as the IDs do.
    integers: Vec<u128>,
    texts: Vec<Vec<u8>>,
    frame: Frame,
}

impl Scanner {
    pub fn new(integer_series: usize, text_series: usize) -> Self {
        Self {
            integers: vec![0; integer_series],
            texts: vec![Vec::new(); text_series],
            frame: Frame::new(4),
        }
    }

    /// Moves `input` past up to `wanted` of `token`, and returns how many were whole.
    pub fn scan(&mut self, token: &Token, wanted: usize, input: &mut &[u8]) -> Result<usize> {
        let mut found = 0;
        loop {
            if let Token::Rising(series) = token {
                found += self
                    .frame
                    .skip_rising(&mut self.integers[*series], wanted - found, input);
            }
            if found == wanted {
                return Ok(found);
            }
            match self.one(token, input) {
                Ok(length) => *input = &input[length..],
                Err(Stop::Partial) => return Ok(found),
                Err(Stop::Wrong) => return Err(wrong("unexpected reply", input)),
                Err(Stop::NotRising) => {
                    return Err(wrong("an ID is not above the one before it", input));
                }
            }
            found += 1;
        }
    }

    fn one(&mut self, token: &Token, input: &[u8]) -> Result<usize, Stop> {
        match token {
            Token::Rising(series) => {
                let length = value_of_kind(b':', input)?;
                require((4..=WINDOW).contains(&length), Stop::Wrong)?;
                require(
                    input[1..length - 2].iter().all(u8::is_ascii_digit),
                    Stop::Wrong,
                )?;
                let id = input[..length]
                    .iter()
                    .fold(0, |id, &byte| id << 8 | u128::from(byte));
                require(
                    id > std::mem::replace(&mut self.integers[*series], id),
                    Stop::NotRising,
                )?;
                self.frame = FRAMES[length];
                Ok(length)
            }
            Token::RisingText(series) => {
                let reply = &input[..value_of_kind(b'$', input)?];
                let last = &mut self.texts[*series];
                require((reply.len(), reply) > (last.len(), last), Stop::NotRising)?;
                reply.clone_into(last);
                Ok(reply.len())
            }
            Token::Http(series, count) => {
                let (head, body) = http_response(input)?;
                let found = count_rising(body, &mut self.integers[*series])?;
                require(found == *count, Stop::Wrong)?;
                Ok(head.len() + body.len())
            }
            Token::Kind(kind) => value_of_kind(*kind, input),
            Token::Exactly(bytes) if input.starts_with(bytes) => Ok(bytes.len()),
            Token::Exactly(bytes) if bytes.starts_with(input) => Err(Stop::Partial),
            Token::Exactly(_) => Err(Stop::Wrong),
        }
    }
}

/// The length of the value that starts `input`, if it is whole. An error reply is an error.
pub fn whole_value(input: &[u8]) -> Result<Option<usize>> {
    match value(input) {
        Ok(length) => Ok(Some(length)),
        Err(Stop::Partial) => Ok(None),
        Err(_) => Err(wrong("unexpected reply", input)),
    }
}

enum Stop {
    Partial,
    Wrong,
    NotRising,
}

fn require(holds: bool, otherwise: Stop) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(otherwise) }
}

#[cold]
fn wrong(what: &str, input: &[u8]) -> anyhow::Error {
    anyhow!("{what}: {}", input[..input.len().min(160)].escape_ascii())
}

fn value_of_kind(kind: u8, input: &[u8]) -> Result<usize, Stop> {
    let length = value(input)?;
    require(input[0] == kind && !input.starts_with(b"$-"), Stop::Wrong)?;
    Ok(length)
}

fn value(input: &[u8]) -> Result<usize, Stop> {
    let (mut at, mut pending) = (0, 1);
    while pending > 0 {
        let rest = &input[at..];
        let line = &rest[..rest
            .iter()
            .position(|&byte| byte == b'\n')
            .ok_or(Stop::Partial)?];
        at += line.len() + 1;
        pending -= 1;
        match line {
            [b'+' | b':' | b'_' | b',' | b'#', .., b'\r'] | b"$-1\r" => {}
            [b'*' | b'~', count @ .., b'\r'] => pending += number(count)?,
            [b'%', count @ .., b'\r'] => pending += 2 * number(count)?,
            [b'$' | b'=', length @ .., b'\r'] => {
                at += number(length)? + 2;
                require(
                    input.get(at - 2..at).ok_or(Stop::Partial)? == b"\r\n",
                    Stop::Wrong,
                )?;
            }
            _ => return Err(Stop::Wrong),
        }
    }
    Ok(at)
}

/// The head and the body of the response that starts `input`.
fn http_response(input: &[u8]) -> Result<(&[u8], &[u8]), Stop> {
    const LENGTH: &[u8] = b"content-length: ";
    let head_length = input.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let (head, rest) = input.split_at(head_length.ok_or(Stop::Partial)? + 4);
    require(head.starts_with(b"HTTP/1.1 200 "), Stop::Wrong)?;
    let mut lines = head.split(|&byte| byte == b'\n');
    let length = lines.find_map(|line| line.strip_prefix(LENGTH));
    let length = number(length.ok_or(Stop::Wrong)?.trim_ascii())?;
    Ok((head, rest.get(..length).ok_or(Stop::Partial)?))
}

/// How many numbers the text has. Each must be above the one before.
fn count_rising(text: &[u8], last: &mut u128) -> Result<usize, Stop> {
    let (mut found, mut id) = (0, 0_u64);
    for &byte in text.iter().chain(b" ") {
        if byte.is_ascii_digit() {
            id = id * 10 + u64::from(byte - b'0');
        } else if id > 0 {
            require(u128::from(id) > *last, Stop::NotRising)?;
            (*last, found, id) = (id.into(), found + 1, 0);
        }
    }
    Ok(found)
}

fn number(digits: &[u8]) -> Result<usize, Stop> {
    digits.iter().try_fold(0, |number, digit| {
        require(digit.is_ascii_digit(), Stop::Wrong)
            .map(|()| number * 10 + usize::from(digit - b'0'))
    })
}

const WINDOW: usize = size_of::<u128>();

/// The form of an integer reply of one length. Most replies are as long as the one before, and can
/// then be checked as one word, with no loop over their bytes.
#[derive(Clone, Copy)]
struct Frame {
    length: usize,
    /// Covers the colon, the line end and the high half of each digit.
    mask: u128,
    expected: u128,
    /// Added to the digits, carries into the high half of any that is past '9'.
    sixes: u128,
}

static FRAMES: [Frame; WINDOW + 1] = {
    let mut frames = [Frame::new(4); WINDOW + 1];
    let mut length = 5;
    while length <= WINDOW {
        frames[length] = Frame::new(length);
        length += 1;
    }
    frames
};

impl Frame {
    const fn new(length: usize) -> Self {
        let first = 8 * (length - 1);
        let digits = ((u128::MAX / 0xff) >> (8 * (WINDOW + 3 - length))) << 16;
        Self {
            length,
            mask: (0xff << first) | (digits * 0xf0) | 0xffff,
            expected: ((b':' as u128) << first) | (digits * 0x30) | 0x0d0a,
            sixes: digits * 6,
        }
    }

    /// Skips the replies that fit the frame and rise. The first that does not is left to be judged.
    #[inline]
    fn skip_rising(&self, last: &mut u128, wanted: usize, input: &mut &[u8]) -> usize {
        let (mut found, mut highest, mut rest) = (0, *last, *input);
        while found < wanted
            && let Some(window) = rest.first_chunk()
        {
            let id = u128::from_be_bytes(*window) >> (8 * (WINDOW - self.length));
            let misfit = (id ^ self.expected) | (id.wrapping_add(self.sixes) ^ self.expected);
            if misfit & self.mask != 0 || id <= highest {
                break;
            }
            (found, highest, rest) = (found + 1, id, &rest[self.length..]);
        }
        (*last, *input) = (highest, rest);
        found
    }
}
