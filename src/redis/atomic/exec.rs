//! The commands between `MULTI` and `EXEC`, as one transaction that depends on watched tags.

use std::time::Duration;

use smallvec::SmallVec;

use super::reply::reply_of;
use super::{Context, Handler, Invocation, Watched};
use crate::clock::Monotonic;
use crate::issue::{MAX_TRANSACTION_TAGS, Transaction};
use crate::model::Tag;
use crate::redis::error::Error;
use crate::redis::table::{self, InTransaction};
use crate::redis::words::upper;
use crate::resp::{Limits, Parser, Request};
use crate::script::{Reply, ScriptCache};

/// Leases wait while the transaction runs, so it has to be short.
const MAX_QUEUED_BYTES: usize = 256 << 10;
const MAX_SCRIPT_TIME: Duration = Duration::from_millis(15);

/// What one `EXEC` is to do, if no watched tag has moved.
pub struct WatchedExec {
    watched: Vec<Watched>,
    steps: Vec<Step>,
}

enum Step {
    Command {
        handler: Handler,
        words: Vec<Box<[u8]>>,
        keys: Vec<Tag>,
    },
    Script(Invocation),
}

impl WatchedExec {
    /// `queued` holds whole requests, each of which the table knows.
    pub fn parse(
        watched: Vec<Watched>,
        mut queued: &[u8],
        scripts: &ScriptCache,
    ) -> Result<Self, Error> {
        if queued.len() > MAX_QUEUED_BYTES {
            return Err(Error::limit(format_args!(
                "after WATCH, at most {MAX_QUEUED_BYTES} bytes of commands may be queued"
            )));
        }
        let mut steps = Vec::new();
        let mut parser = Parser::default();
        while let Some(request) = parser.parse(queued, Limits::Authenticated)? {
            steps.push(Step::parse(request, scripts)?);
            queued = &queued[request.size()..];
        }
        Ok(Self { watched, steps })
    }

    pub fn tags(&self) -> Result<SmallVec<[Tag; 2]>, Error> {
        let watched = self.watched.iter().map(|(tag, _)| tag);
        let used = self.steps.iter().flat_map(Step::keys);
        let mut tags: SmallVec<_> = watched.chain(used).cloned().collect();
        tags.sort();
        tags.dedup();
        if tags.len() > MAX_TRANSACTION_TAGS {
            return Err(Error::limit(format_args!(
                "a transaction uses at most {MAX_TRANSACTION_TAGS} tags; split it"
            )));
        }
        Ok(tags)
    }

    /// The replies, or `None` if a watched tag has moved.
    ///
    /// Unlike Redis, it fails as a whole if one command does. Clients take any array for success,
    /// and would use a number that they were refused.
    pub fn run(&self, tx: &mut Transaction<'_>) -> Result<Option<Vec<Reply>>, Error> {
        for (tag, value) in &self.watched {
            if tx.value(tag)? != *value {
                return Ok(None);
            }
        }
        let mut script_time = Duration::ZERO;
        let mut replies = Vec::new();
        for step in &self.steps {
            replies.push(match step {
                Step::Command {
                    handler,
                    words,
                    keys,
                } => {
                    let words: Vec<&[u8]> = words.iter().map(|word| &word[..]).collect();
                    reply_of(handler(&mut Context::new(tx, keys, &self.watched), &words)?)
                }
                Step::Script(_) if script_time > MAX_SCRIPT_TIME => {
                    return Err(Error::limit(format_args!(
                        "its scripts ran for more than {MAX_SCRIPT_TIME:?}; send them apart"
                    )));
                }
                Step::Script(invocation) => {
                    let started = Monotonic::now();
                    let reply = invocation.run(tx, &self.watched)?;
                    script_time += started.elapsed();
                    reply
                }
            });
        }
        Ok(Some(replies))
    }
}

impl Step {
    fn parse(request: Request<'_>, scripts: &ScriptCache) -> Result<Self, Error> {
        let command = table::find(request)?;
        match command.in_transaction {
            InTransaction::Handler(handler) => {
                let keys = command.keys_in(request.from(0)).map(Tag::parse);
                Ok(Self::Command {
                    handler,
                    words: request.from(0).map(Box::from).collect(),
                    keys: keys.collect::<Result<_, _>>()?,
                })
            }
            InTransaction::Script => Ok(Self::Script(Invocation::parse(request, scripts)?)),
            InTransaction::Refused => {
                let name = upper(request.get(0).unwrap_or_default());
                Err(Error::request(format_args!(
                    "{name} cannot be queued after WATCH; send it by itself"
                )))
            }
        }
    }

    fn keys(&self) -> &[Tag] {
        match self {
            Self::Command { keys, .. } => keys,
            Self::Script(invocation) => &invocation.keys,
        }
    }
}
