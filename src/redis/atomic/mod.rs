//! Commands as they run inside a transaction, which is a script or the `EXEC` after a `WATCH`.
//!
//! Their rows in the table name the handlers in [`commands`]. Those read their arguments and show
//! their results with the same functions as the ordinary handlers.

pub mod commands;
mod exec;
pub mod hashes;
mod held;
mod invocation;
mod reply;

pub use exec::WatchedExec;
pub use held::ReplyBudget;
pub use invocation::Invocation;
pub use reply::write_reply;

use super::error::Error;
use super::words::shown;
use crate::issue::{Rewrite, Transaction};
use crate::model::Tag;
use crate::resp::Value;

/// Answers one command, given its name and its arguments.
pub type Handler = fn(&mut Context<'_, '_>, &[&[u8]]) -> Result<Value, Error>;

/// A watched tag, with the value that its `WATCH` found.
pub type Watched = (Tag, Option<u64>);

/// What a command inside a transaction works with.
pub struct Context<'a, 'tx> {
    tx: &'a mut Transaction<'tx>,
    /// The only keys that may be used.
    keys: &'a [Tag],
    watched: &'a [Watched],
    /// A script that is told that a key never expires may take it for one that has just been
    /// created, and start it again at the value that it has.
    rewrite: Rewrite,
    /// The same for a hash's fields. A hash's own key always seems absent.
    rewrite_fields: Rewrite,
}

impl<'a, 'tx> Context<'a, 'tx> {
    fn new(tx: &'a mut Transaction<'tx>, keys: &'a [Tag], watched: &'a [Watched]) -> Self {
        Self {
            tx,
            keys,
            watched,
            rewrite: Rewrite::Allowed,
            rewrite_fields: Rewrite::Allowed,
        }
    }

    fn tag(&self, key: &[u8]) -> Result<&'a Tag, Error> {
        let found = self.keys.iter().find(|tag| tag.as_bytes() == key);
        found.ok_or_else(|| {
            let key = shown(key);
            Error::request(format_args!(
                "the script used the key '{key}', which is not in KEYS; pass every key in KEYS"
            ))
        })
    }
}
