//! Every command, described once. Dispatch, `COMMAND` and the command reference all read this.

mod commands;
mod docs;
mod info;

use std::sync::LazyLock;

pub use commands::COMMANDS;
use commands::HTTP_REQUEST;
use smallvec::SmallVec;

use super::atomic;
use super::call::{Call, Handled};
use super::error::Error;
use super::words::{QUOTED_BYTES, shown};
use crate::resp::{self, Request};

type Handler = fn(&mut Call<'_>) -> Handled;

/// All that is known of one command.
pub struct Command {
    /// Lower case; a subcommand's is `parent|child`.
    pub name: &'static str,
    /// As Redis counts it: the number of words, name included, or minus the least number.
    arity: i32,
    access: Access,
    keys: Keys,
    pub handler: Handler,
    pub subcommands: &'static [Command],
    pub in_transaction: InTransaction,
    pub overlap: Overlap,
    /// It runs at once inside `MULTI`.
    pub never_queued: bool,
    pub before_auth: bool,
    /// What Redis calls fast: its time does not depend on how much is stored.
    fast: bool,
    group: Group,
    syntax: &'static str,
    summary: &'static str,
}

/// How a command runs inside a script, or in the `EXEC` after a `WATCH`.
#[derive(Clone, Copy)]
pub enum InTransaction {
    Refused,
    Handler(atomic::Handler),
    /// It runs a script, which `EXEC` may do, and another script may not.
    Script,
}

/// The earlier commands that may still be waiting when a command begins. If there can be any, its
/// handler must not write its reply directly.
///
/// Each kind waits in a queue of its own, so a mix of kinds would take effect out of order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    None,
    Draws,
    Scripts,
    Changes,
    Reads,
    /// It neither has an effect on a tag nor sees one.
    Any,
}

/// What a command does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// It takes IDs.
    Issue,
    /// It reads tags or IDs, and changes nothing.
    Read,
    /// It creates, raises or alters a tag, or asks for some other change to one.
    Change,
    /// It concerns the connection or the server, and no tag.
    Connection,
}

/// Which words of a request are tags.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keys {
    None,
    /// The first argument.
    First,
    /// Every argument.
    All,
    /// The first argument, and every second one after it.
    Alternate,
    /// As many as the second argument says, after it.
    Counted,
    /// The argument after this keyword, if the request has it.
    AfterKeyword(&'static str),
}

/// The heading under which the manual lists a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    Ids,
    Options,
    Tags,
    Refused,
    Transactions,
    Scripts,
    Connection,
    Server,
    Cluster,
}

impl Command {
    pub fn writes(&self) -> bool {
        matches!(self.access, Access::Issue | Access::Change)
    }

    /// The key of a command that always has exactly one.
    #[inline]
    pub fn only_key<'a>(&self, request: Request<'a>) -> Option<&'a [u8]> {
        match self.keys {
            Keys::First => request.get(1),
            _ => None,
        }
    }

    /// The words of a request that are keys.
    pub fn keys_in<'a>(
        &self,
        words: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> impl Iterator<Item = &'a [u8]> {
        let (first, count, step) = match self.keys {
            Keys::None => (0, 0, 1),
            Keys::First => (1, 1, 1),
            Keys::All => (1, usize::MAX, 1),
            Keys::Alternate => (1, usize::MAX, 2),
            Keys::Counted => {
                let count = words.clone().nth(2).and_then(resp::integer);
                (3, count.map_or(0, |count| count.max(0) as usize), 1)
            }
            Keys::AfterKeyword(keyword) => {
                let is_keyword = |word: &[u8]| word.eq_ignore_ascii_case(keyword.as_bytes());
                let found = words.clone().skip(2).position(is_keyword);
                found.map_or((0, 0, 1), |index| (index + 3, 1, 1))
            }
        };
        words.skip(first).step_by(step).take(count)
    }

    pub fn takes(&self, words: usize) -> bool {
        if self.arity < 0 {
            words >= self.arity.unsigned_abs() as usize
        } else {
            words == self.arity as usize
        }
    }

    /// Its own name is in lower case already, which halves the work.
    #[inline]
    fn is_named(&self, name: &[u8]) -> bool {
        let mut letters = self.name.bytes().zip(name);
        self.name.len() == name.len() && letters.all(|(own, it)| own == it.to_ascii_lowercase())
    }

    fn subcommand(&self, word: &[u8]) -> Result<&'static Self, Error> {
        let own_name = |child: &Self| &child.name.as_bytes()[self.name.len() + "|".len()..];
        let mut children = self.subcommands.iter();
        children
            .find(|child| own_name(child).eq_ignore_ascii_case(word))
            .ok_or_else(|| {
                let (word, parent) = (shown(word), self.name.to_uppercase());
                Error::request(format_args!(
                    "unknown subcommand '{word}'. Try {parent} HELP."
                ))
            })
    }
}

/// The command that a request names, if it has a number of arguments that the command takes.
#[inline(always)]
pub fn find(request: Request<'_>) -> Result<&'static Command, Error> {
    let Some(mut command) = named(request.get(0).unwrap_or_default()) else {
        return find_unlisted(request);
    };
    if !command.subcommands.is_empty()
        && let Some(word) = request.get(1)
    {
        command = command.subcommand(word)?;
    }
    if !command.takes(request.len()) {
        return Err(Error::wrong_arity(command.name));
    }
    Ok(command)
}

#[inline(always)]
pub fn named(name: &[u8]) -> Option<&'static Command> {
    static BUCKETS: LazyLock<[SmallVec<[&Command; 2]>; 256]> = LazyLock::new(|| {
        let mut buckets = std::array::from_fn(|_| SmallVec::new());
        for command in COMMANDS {
            let bucket = bucket_of(command.name.as_bytes()).expect("a name is not empty");
            buckets[bucket].push(command);
        }
        buckets
    });
    let mut bucket = BUCKETS[bucket_of(name)?].iter().copied();
    bucket.find(|command| command.is_named(name))
}

/// A hash that is the same in any letter case, and much quicker than a general one.
#[inline]
fn bucket_of(name: &[u8]) -> Option<usize> {
    let letter = |byte: &u8| usize::from(byte % 32);
    Some((9 * letter(name.first()?) + letter(name.last()?) + 37 * name.len()) % 256)
}

#[cold]
fn find_unlisted(request: Request<'_>) -> Result<&'static Command, Error> {
    let name = request.get(0).unwrap_or_default();
    if name.eq_ignore_ascii_case(b"POST") || name.eq_ignore_ascii_case(b"Host:") {
        return Ok(&HTTP_REQUEST);
    }
    let mut arguments = String::new();
    for word in request.from(1) {
        if arguments.len() >= QUOTED_BYTES {
            break;
        }
        let room = QUOTED_BYTES - arguments.len();
        arguments += &format!("'{}' ", shown(&word[..word.len().min(room)]));
    }
    let name = shown(name);
    Err(Error::request(format_args!(
        "unknown command '{name}', with args beginning with: {arguments}"
    )))
}
