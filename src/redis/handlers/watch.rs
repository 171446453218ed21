//! `WATCH` and `UNWATCH`, and the `EXEC` that depends on them.
//!
//! A watch is the value that the tag had. The tag is strict from then on, and its value never
//! falls, so the same value at `EXEC` means that nobody has been given an ID in between.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::issue::{MAX_TRANSACTION_TAGS, Transaction, Written};
use crate::model::Tag;
use crate::redis::atomic::{WatchedExec, write_reply};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::resp::{Replies, Value};

/// The tags that one connection watches. A `WATCH` that waits for the store shares them.
#[derive(Clone, Default)]
pub struct Watches(Arc<Mutex<BTreeMap<Tag, Watch>>>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Watch {
    /// Its `WATCH` has failed, or has not been answered yet.
    Unread,
    Found(Option<u64>),
}

pub fn watch(call: &mut Call<'_>) -> Handled {
    if call.state.transaction.is_some() {
        return Err(Error::request("WATCH inside MULTI is not allowed"));
    }
    let tags = call.request.from(1).map(Tag::parse);
    let begun = begin(call, tags.collect::<Result<_, _>>()?)?;
    call.reply_later(|_| async move { begun.await.map(|()| Value::OK) })
}

pub fn is_watched(call: &Call<'_>, key: &[u8]) -> bool {
    let Some(watches) = &call.state.watches else {
        return false;
    };
    Tag::parse(key).is_ok_and(|tag| watches.0.lock().contains_key(&tag))
}

/// Watches those of the tags that the connection does not watch yet.
pub fn begin(
    call: &mut Call<'_>,
    mut tags: SmallVec<[Tag; 2]>,
) -> Result<impl Future<Output = Result<(), Error>> + use<>, Error> {
    let watches = call.state.watches.get_or_insert_default().clone();
    {
        let mut watches = watches.0.lock();
        if watches.len() >= MAX_TRANSACTION_TAGS {
            return Err(Error::limit(format_args!(
                "a connection watches at most {MAX_TRANSACTION_TAGS} tags"
            )));
        }
        tags.retain(|tag| *watches.entry(tag.clone()).or_insert(Watch::Unread) == Watch::Unread);
    }
    let to_read = tags.clone();
    let read = move |tx: &mut Transaction<'_>| {
        let values = to_read.iter().map(|tag| tx.watch(tag));
        values.collect::<Result<Vec<_>, _>>()
    };
    let values = call.issuer().transact_once(tags.clone(), read)?;
    Ok(async move {
        let found = values.await?.into_iter().map(Watch::Found);
        watches.0.lock().extend(tags.into_iter().zip(found));
        Ok(())
    })
}

pub fn unwatch(call: &mut Call<'_>) -> Handled {
    call.state.watches = None;
    call.reply(Value::OK)
}

/// Runs the `queued` requests as one transaction, unless a watched tag has moved.
pub fn exec(call: &mut Call<'_>, watches: &Watches, queued: &[u8]) -> Handled {
    let mut watched = Vec::new();
    for (tag, watch) in std::mem::take(&mut *watches.0.lock()) {
        let Watch::Found(value) = watch else {
            let message = format_args!("the WATCH of '{tag}' failed; send it again");
            return Err(Error::request(message).into_exec_abort());
        };
        watched.push((tag, value));
    }
    let exec = WatchedExec::parse(watched, queued, &call.service.scripts);
    let exec = exec.map_err(Error::into_exec_abort)?;
    let tags = exec.tags().map_err(Error::into_exec_abort)?;
    let run = move |tx: &mut Transaction<'_>| exec.run(tx).map_err(Error::into_exec_abort);
    let replies = call.issuer().transact_once(tags, run)?;
    call.stream_later(async move {
        let replies = replies.await?;
        Ok(move |out: &mut Replies| {
            match &replies {
                None => out.null_array(),
                Some(replies) => {
                    out.array(replies.len());
                    for reply in replies {
                        write_reply(reply, out);
                    }
                }
            }
            Written::All
        })
    })
}
