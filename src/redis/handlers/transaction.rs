//! `MULTI`, `EXEC` and `DISCARD`.
//!
//! The queue is the requests' own bytes, which the session then runs like any other input. So a
//! transaction is as quick as a pipeline, and its replies are made only as fast as they are read.
//! After `WATCH` it is one transaction of the store instead.

use super::watch;
use crate::issue::{Cause, Written};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::state::Transaction;
use crate::resp::{Replies, Value};

pub fn multi(call: &mut Call<'_>) -> Handled {
    if call.state.transaction.is_some() {
        return Err(Error::request("MULTI calls can not be nested"));
    }
    call.state.transaction = Some(Transaction::default());
    call.reply(Value::OK)
}

/// Stands in for the handler of any command that is sent after `MULTI`.
pub fn queue(call: &mut Call<'_>) -> Handled {
    let requests = call.take_repeats() as usize;
    let (bytes, _) = call.split_input();
    let transaction = call.state.transaction.get_or_insert_default();
    transaction.queued.extend_from_slice(bytes);
    transaction.commands += requests;
    call.stream(move |out: &mut Replies| {
        for _ in 0..requests {
            out.status("QUEUED");
        }
        Written::All
    })
}

/// Notes that a command could not be queued, and returns the error to answer it with.
#[cold]
pub fn abort(call: &mut Call<'_>, error: Error) -> Error {
    if call.word(0).eq_ignore_ascii_case(b"EXEC") {
        call.state.transaction = None;
        call.state.watches = None;
        return error.into_exec_abort();
    }
    if let Some(transaction) = &mut call.state.transaction {
        transaction.aborted = true;
    }
    error
}

pub fn exec(call: &mut Call<'_>) -> Handled {
    let Some(transaction) = call.state.transaction.take() else {
        return Err(Error::request("EXEC without MULTI"));
    };
    let watches = call.state.watches.take();
    if transaction.aborted {
        let message = "Transaction discarded because of previous errors.";
        return Err(Error::new(Cause::Request, "EXECABORT", message));
    }
    if let Some(watches) = watches {
        return watch::exec(call, &watches, &transaction.queued);
    }
    call.state.to_execute = Some(transaction.queued);
    call.stream(move |out: &mut Replies| {
        out.array(transaction.commands);
        Written::All
    })
}

pub fn discard(call: &mut Call<'_>) -> Handled {
    if call.state.transaction.is_none() {
        return Err(Error::request("DISCARD without MULTI"));
    }
    call.state.transaction = None;
    call.state.watches = None;
    call.reply(Value::OK)
}
