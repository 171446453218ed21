//! Turns a load into the bytes to send and the replies to expect, before the clock starts.

use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{SeedableRng, seq::SliceRandom};
use testkit::Request;

use super::fresh::FreshKeys;
use super::scan::{Scanner, Token};
use super::{Load, Reply};

/// Enough commands that a processor cannot learn the order of their keys.
const SHUFFLED_COMMANDS: usize = 32_768;

/// One pipeline.
#[derive(Default)]
pub struct Batch {
    pub request: Vec<u8>,
    pub fresh_keys: FreshKeys,
    /// Each token, and how many times it comes.
    pub replies: Vec<(Token, usize)>,
    /// A command that gives no ID counts as one.
    pub ids: u64,
}

/// The batches that each connection goes round.
#[derive(Default)]
pub struct Script {
    pub batches: Vec<Batch>,
    integer_series: HashMap<String, usize>,
    text_series: HashMap<String, usize>,
}

impl Script {
    /// Uses the load's keys equally often, in random order.
    pub fn new(load: &Load) -> Self {
        let length = if load.keys == 1 {
            load.depth
        } else {
            load.keys.max(SHUFFLED_COMMANDS)
        };
        let mut keys: Vec<_> = (0..length.next_multiple_of(load.depth))
            .map(|at| at % load.keys)
            .collect();
        keys.shuffle(&mut StdRng::seed_from_u64(1));
        Self::with_keys(load, &keys)
    }

    pub fn with_keys(load: &Load, keys: &[usize]) -> Self {
        let mut script = Self::default();
        script.batches = keys
            .chunks(load.depth)
            .map(|keys| script.batch(load, keys))
            .collect();
        script
    }

    pub fn scanner(&self) -> Scanner {
        Scanner::new(self.integer_series.len(), self.text_series.len())
    }

    fn batch(&mut self, load: &Load, keys: &[usize]) -> Batch {
        let mut batch = Batch::default();
        if load.multi {
            batch.request = "MULTI".encode();
            batch.expect(exactly("+OK\r\n"), 1);
            batch.expect(exactly("+QUEUED\r\n"), keys.len());
            batch.expect(exactly(&format!("*{}\r\n", keys.len())), 1);
        }
        for (key, (command, reply)) in keys.iter().zip(load.commands.iter().cycle()) {
            let command = command.replace("{n}", &format!("{key:06}"));
            if let Reply::Http(ids) = *reply {
                let request = format!("{command} HTTP/1.1\r\nHost: localhost\r\n\r\n");
                batch.request.extend(request.bytes());
                batch.expect(self.token(reply, &command), 1);
                batch.ids += ids as u64;
                continue;
            }
            batch.request.extend(command.encode());
            let (reply, count) = match *reply {
                Reply::Array(count, element) => {
                    batch.expect(exactly(&format!("*{count}\r\n")), 1);
                    (element, count)
                }
                _ => (reply, 1),
            };
            batch.expect(self.token(reply, &command), count);
            batch.ids += count as u64;
        }
        if load.multi {
            batch.request.extend("EXEC".encode());
        }
        batch.fresh_keys = FreshKeys::in_request(&batch.request);
        batch
    }

    fn token(&mut self, reply: &Reply, command: &str) -> Token {
        let word = |at| command.split(' ').nth(at).unwrap_or_default();
        match *reply {
            Reply::Id => Token::Rising(series(&mut self.integer_series, word(1))),
            Reply::TextId => Token::RisingText(series(&mut self.text_series, word(0))),
            Reply::Http(ids) => Token::Http(series(&mut self.integer_series, word(1)), ids),
            Reply::Kind(kind) => Token::Kind(kind),
            Reply::Exactly(text) => exactly(text),
            Reply::Echo => Token::Exactly(command.encode().into()),
            Reply::Array(..) => unreachable!("arrays of IDs do not nest"),
        }
    }
}

impl Batch {
    fn expect(&mut self, token: Token, count: usize) {
        match self.replies.last_mut() {
            Some((last, times)) if *last == token => *times += count,
            _ => self.replies.push((token, count)),
        }
    }
}

/// Series are numbered as they first appear, so that the scanner walks its memory in order.
fn series(known: &mut HashMap<String, usize>, name: &str) -> usize {
    let next = known.len();
    *known.entry(name.to_owned()).or_insert(next)
}

fn exactly(text: &str) -> Token {
    Token::Exactly(text.as_bytes().into())
}
