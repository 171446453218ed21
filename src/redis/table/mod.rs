//! Every command, described once. Dispatch, `COMMAND` and the command reference all read this.

mod commands;
pub(super) mod docs;

use commands::{COMMANDS, HTTP};

use super::call::{Call, Handled, shown, upper};
use super::error::Error;
use crate::resp::Request;

#[derive(Clone, Copy)]
pub(super) struct Command {
    /// Lower case; a subcommand's is `parent|child`.
    pub name: &'static str,
    /// As Redis counts it: the number of words, name included, or minus the least number.
    arity: i32,
    syntax: &'static str,
    summary: &'static str,
    group: Group,
    subcommands: &'static [Command],
    pub handler: fn(&mut Call<'_>) -> Handled,
    pub mode: Mode,
    pub before_auth: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Plain,
    /// Takes IDs from a tag, so it may begin while earlier draws are waiting.
    Draw,
    /// Runs at once inside `MULTI`.
    Immediate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    Ids,
    Options,
    Keys,
    Refused,
    Transactions,
    Connection,
    Server,
}

impl Command {
    fn last_word(&self) -> &'static str {
        self.name.rsplit('|').next().unwrap_or(self.name)
    }

    fn takes(&self, words: usize) -> bool {
        if self.arity < 0 {
            words >= self.arity.unsigned_abs() as usize
        } else {
            words == self.arity as usize
        }
    }
}

/// The command that a request names, if it has a number of arguments that the command takes.
#[inline]
pub(super) fn find(request: Request<'_>) -> Result<&'static Command, Error> {
    let name = request.get(0).unwrap_or_default();
    let is_http = || name.eq_ignore_ascii_case(b"POST") || name.eq_ignore_ascii_case(b"Host:");
    let mut command = named(name)
        .or_else(|| is_http().then_some(&HTTP))
        .ok_or_else(|| unknown(request))?;
    if let Some(word) = request.get(1).filter(|_| !command.subcommands.is_empty()) {
        let child = command
            .subcommands
            .iter()
            .find(|child| child.last_word().as_bytes().eq_ignore_ascii_case(word));
        command = child.ok_or_else(|| {
            Error::request(format_args!(
                "unknown subcommand '{}'. Try {} HELP.",
                shown(word),
                upper(command.name.as_bytes())
            ))
        })?;
    }
    if command.takes(request.len()) {
        Ok(command)
    } else {
        Err(Error::wrong_arity(command.name))
    }
}

pub(super) fn lacks(name: &[u8]) -> bool {
    named(name).is_none()
}

/// The busiest commands are first in the table, so a search of it is short.
#[inline]
fn named(name: &[u8]) -> Option<&'static Command> {
    COMMANDS
        .iter()
        .find(|command| command.name.as_bytes().eq_ignore_ascii_case(name))
}

#[cold]
fn unknown(request: Request<'_>) -> Error {
    let mut arguments = String::new();
    for word in request.from(1) {
        let Some(room @ 1..) = 128_usize.checked_sub(arguments.len()) else {
            break;
        };
        arguments += &format!("'{}' ", shown(&word[..word.len().min(room)]));
    }
    let name = shown(request.get(0).unwrap_or_default());
    Error::request(format_args!(
        "unknown command '{name}', with args beginning with: {arguments}"
    ))
}
