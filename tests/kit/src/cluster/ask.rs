//! A request for IDs, and how to read them from its replies.

use super::record::Run;
use crate::Request;

/// Reads a counter and writes it back, which only a transaction makes safe.
const READ_AND_WRITE: &str = "local last = tonumber(redis.call('GET', KEYS[1]) or 0) + ARGV[1] \
                              redis.call('SET', KEYS[1], last) \
                              return last";

/// Some commands that draw IDs from one source, and what their replies must hold.
#[derive(Clone)]
pub struct Ask {
    /// The tag, layout or UUID version, within which no ID may repeat.
    pub source: String,
    /// The document that a gapless tag is asked to number.
    pub key: Option<String>,
    pub order: Order,
    pub bytes: Vec<u8>,
    pub replies: usize,
    /// How many IDs the replies hold, unless they are errors.
    pub expected: u64,
    /// The code of the errors that will pass.
    pub passing_code: &'static str,
    /// How many consecutive IDs each number in a reply stands for.
    span: u64,
    radix: u32,
}

/// The order in which a source's IDs must arrive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Any,
    /// Increasing on one connection.
    PerNode,
    /// Above every ID that any client had received when it was asked for.
    RealTime,
}

impl Ask {
    /// `COMMAND SOURCE [COUNT]`.
    pub fn new(command: impl AsRef<str>) -> Self {
        let words: Vec<_> = command.as_ref().split(' ').collect();
        let expected = words.get(2).map_or(1, |count| count.parse().unwrap());
        Self {
            source: words[1].into(),
            key: None,
            order: Order::PerNode,
            bytes: words[..].encode(),
            replies: 1,
            expected,
            passing_code: "TRYAGAIN",
            span: if words[0] == "INCRBY" { expected } else { 1 },
            radix: if words[0] == "IDGEN.UUID" { 16 } else { 10 },
        }
    }

    /// A block of `count` IDs, which a script takes.
    pub fn script(tag: &str, count: u64) -> Self {
        Self {
            bytes: ["EVAL", READ_AND_WRITE, "1", tag, &count.to_string()].encode(),
            passing_code: "LOADING",
            ..Self::new(format!("INCRBY {tag} {count}"))
        }
    }

    /// The number of one document, from a gapless tag.
    pub fn numbered(tag: &str, key: &str) -> Self {
        Self {
            key: Some(key.into()),
            order: Order::Any,
            bytes: ["IDGEN.SEG", tag, "KEY", key].encode(),
            ..Self::new(format!("IDGEN.SEG {tag}"))
        }
    }

    /// The same IDs, from a route of the HTTP API.
    pub fn over_http(self, path: &str) -> Self {
        let key = self.key.iter();
        let header: String = key
            .map(|key| format!("Idempotency-Key: {key}\r\n"))
            .collect();
        Self {
            bytes: format!("POST {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n").into(),
            ..self
        }
    }

    pub fn times(self, times: usize) -> Self {
        let (bytes, replies) = (self.bytes.repeat(times), self.replies * times);
        Self {
            bytes,
            replies,
            expected: self.expected * times as u64,
            ..self
        }
    }

    pub fn in_multi(self) -> Self {
        let bytes = ["MULTI".encode(), self.bytes, "EXEC".encode()].concat();
        Self {
            bytes,
            replies: self.replies + 2,
            ..self
        }
    }

    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Adds a reply's IDs to `runs`, in order. A UUID or a formatted ID counts as the number that
    /// its digits spell.
    pub fn read(&self, reply: &[u8], runs: &mut Vec<Run>, errors: &mut Vec<String>) {
        for line in reply.split(|&byte| byte == b'\n') {
            match line {
                [] | [b'*' | b'$' | b'+', ..] => {}
                [b'-', text @ ..] => errors.push(String::from_utf8_lossy(text).trim().into()),
                _ => {
                    let digits = line
                        .iter()
                        .filter_map(|&byte| char::from(byte).to_digit(self.radix));
                    let last = digits.fold(0, |id, digit| {
                        id * u128::from(self.radix) + u128::from(digit)
                    });
                    let first = last + 1 - u128::from(self.span);
                    match runs.last_mut() {
                        Some(run) if run.last + 1 == first => run.last = last,
                        _ => runs.push(Run { first, last }),
                    }
                }
            }
        }
    }
}
