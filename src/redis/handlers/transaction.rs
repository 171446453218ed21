//! `MULTI`, `EXEC` and `DISCARD`.
//!
//! The queue is the requests' own bytes, which the session then runs like any other input. So a
//! transaction is as quick as a pipeline, and its replies are made only as fast as they are read.

use crate::redis::call::{Call, Handled};
use crate::redis::error::{Cause, Error};
use crate::redis::state::Transaction;

pub fn multi(call: &mut Call<'_>) -> Handled {
    if call.state.transaction.is_some() {
        return Err(Error::request("MULTI calls can not be nested"));
    }
    call.state.transaction = Some(Transaction::default());
    call.out.status("OK");
    Ok(())
}

pub fn queue(call: &mut Call<'_>) -> Handled {
    let copies = call.take_repeats() as usize;
    let transaction = call.state.transaction.get_or_insert_default();
    transaction
        .queued
        .extend_from_slice(&call.input[..copies * call.length]);
    transaction.commands += copies;
    (0..copies).for_each(|_| call.out.status("QUEUED"));
    Ok(())
}

/// Notes that a command could not be queued, and returns the error to answer it with.
#[cold]
pub fn spoil(call: &mut Call<'_>, error: Error) -> Error {
    if call.word(0).eq_ignore_ascii_case(b"EXEC") {
        call.state.transaction = None;
        let why = error.text().trim_start_matches("ERR ");
        return Error::coded(
            Cause::Request,
            format!("EXECABORT Transaction discarded because of: {why}"),
        );
    }
    if let Some(transaction) = &mut call.state.transaction {
        transaction.spoiled = true;
    }
    error
}

pub fn exec(call: &mut Call<'_>) -> Handled {
    let transaction = call
        .state
        .transaction
        .take()
        .ok_or_else(|| Error::request("EXEC without MULTI"))?;
    if transaction.spoiled {
        return Err(Error::coded(
            Cause::Request,
            "EXECABORT Transaction discarded because of previous errors.",
        ));
    }
    call.out.array(transaction.commands);
    call.state.to_execute = Some(transaction.queued);
    Ok(())
}

pub fn discard(call: &mut Call<'_>) -> Handled {
    call.state
        .transaction
        .take()
        .ok_or_else(|| Error::request("DISCARD without MULTI"))?;
    call.out.status("OK");
    Ok(())
}
