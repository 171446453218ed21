//! One `EVAL` or a relative of it, ready to run inside a transaction.

use std::cell::RefCell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::reply::reply_of;
use super::{Context, Watched};
use crate::issue::{Cause, Mode, Transaction};
use crate::model::Tag;
use crate::redis::error::Error;
use crate::redis::table::{self, InTransaction};
use crate::redis::words::{integer, upper};
use crate::resp::{Request, Value};
use crate::script::{Engine, Reply, Script, ScriptCache};

thread_local! {
    static ENGINE: RefCell<Engine> = RefCell::default();
}

/// A script with its keys and arguments.
pub struct Invocation {
    script: Arc<Script>,
    pub keys: SmallVec<[Tag; 2]>,
    arguments: SmallVec<[SmallVec<[u8; 24]>; 2]>,
    pub mode: Mode,
}

impl Invocation {
    /// Reads a request for `EVAL`, `EVALSHA`, `EVAL_RO` or `EVALSHA_RO`.
    pub fn parse(request: Request<'_>, scripts: &ScriptCache) -> Result<Self, Error> {
        let word = |index| request.get(index).unwrap_or_default();
        let key_count = match usize::try_from(integer(word(2))?) {
            Ok(count) if count <= request.len() - 3 => count,
            Ok(_) => {
                let message = "Number of keys can't be greater than number of args";
                return Err(Error::request(message));
            }
            Err(_) => return Err(Error::request("Number of keys can't be negative")),
        };
        let (name, is_read_only) = match word(0) {
            [name @ .., b'_', _, _] => (name, true),
            name => (name, false),
        };
        let script = if name.eq_ignore_ascii_case(b"EVAL") {
            scripts.for_eval(word(1))?
        } else {
            let message = "No matching script. Please use EVAL.";
            let unknown = || Error::new(Cause::Request, "NOSCRIPT", message);
            scripts.get(word(1)).ok_or_else(unknown)?
        };
        let keys = request.from(3).take(key_count).map(Tag::parse);
        Ok(Self {
            keys: keys.collect::<Result<_, _>>()?,
            arguments: request.from(3 + key_count).map(SmallVec::from).collect(),
            mode: if is_read_only || script.is_read_only() {
                Mode::Read
            } else {
                Mode::Write
            },
            script,
        })
    }

    pub fn run(&self, tx: &mut Transaction<'_>, watched: &[Watched]) -> Result<Reply, Error> {
        let keys: SmallVec<[&[u8]; 4]> = self.keys.iter().map(Tag::as_bytes).collect();
        let mut cx = Context::new(tx, &self.keys, watched);
        let mut call = |words: &[&[u8]]| match self.call(&mut cx, words) {
            Ok(value) => reply_of(value),
            Err(error) => Reply::Error(error.to_string()),
        };
        let run = |engine: &mut Engine| engine.run(&self.script, &keys, &self.arguments, &mut call);
        Ok(ENGINE.with_borrow_mut(run)?)
    }

    fn call(&self, cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Result<Value, Error> {
        let Some(command) = table::named(words[0]) else {
            let name = upper(words[0]);
            return Err(Error::request(format_args!(
                "Unknown Redis command called from script: idgen keeps only counters, and has no \
                 {name}"
            )));
        };
        if !command.takes(words.len()) {
            let message = "Wrong number of args calling Redis command from script";
            return Err(Error::request(message));
        }
        let InTransaction::Handler(handler) = command.in_transaction else {
            let name = upper(words[0]);
            return Err(Error::request(format_args!(
                "This Redis command is not allowed from script: send {name} by itself"
            )));
        };
        if self.mode == Mode::Read && command.writes() {
            let message = "Write commands are not allowed from read-only scripts.";
            return Err(Error::request(message));
        }
        handler(cx, words)
    }
}
