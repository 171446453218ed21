//! Lets a request run, sends it to another node, or makes it wait while its slot moves.

use std::sync::Arc;

use crate::issue::{Cause, Written};
use crate::node::slots::{Route, Slot};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::handlers::{script, transaction};
use crate::redis::table::{Command, InTransaction};
use crate::resp::Replies;

/// Answers in the command's place, unless it is to run here and now.
#[inline]
pub fn divert(command: &Command, call: &mut Call<'_>) -> Option<Handled> {
    if let Some(key) = command.only_key(call.request)
        && call.state.transaction.is_none()
        && serves(call, key)
    {
        return None;
    }
    divert_any(command, call)
}

/// Whether this connection serves the key here and now, as the ordinary port always does.
#[inline]
pub fn serves(call: &Call<'_>, key: &[u8]) -> bool {
    let slots = call.state.slots.as_ref();
    slots.is_none_or(|slots| slots.serves(Slot::of(key)))
}

/// Kept apart, so that the usual case above stays small.
#[inline(never)]
fn divert_any(command: &Command, call: &mut Call<'_>) -> Option<Handled> {
    // The map is not shown to a stranger.
    if !call.state.is_authenticated() {
        return None;
    }
    let slot = match slot_of(command, call) {
        Ok(slot) => slot?,
        Err(error) => return Some(Err(transaction::abort(call, error))),
    };
    let slots = call.state.slots.as_ref()?;
    if slots.serves(slot) {
        return None;
    }
    let (slots, current) = (Arc::clone(slots), slots.current());
    match current.map.route(slot.block()) {
        Route::Serve => None,
        Route::Redirect(node) => {
            end_transaction(command, call);
            // It is no failure, so it is not counted as one.
            let target = format!("{} {node}", slot.0);
            Some(call.stream(move |out: &mut Replies| {
                out.error("MOVED", &target);
                Written::All
            }))
        }
        Route::Wait if current.is_overdue() => {
            end_transaction(command, call);
            let message = "the nodes have not yet agreed which of them serves this slot";
            let code = match command.in_transaction {
                InTransaction::Script => script::RETRY_CODE,
                _ => "TRYAGAIN",
            };
            Some(Err(Error::new(Cause::Coordinator, code, message)))
        }
        Route::Wait => Some(call.run_again_after(async move { slots.changed_from(current).await })),
    }
}

/// The slot of a request's keys, or for `EXEC` that of the queued commands.
fn slot_of(command: &Command, call: &mut Call<'_>) -> Result<Option<Slot>, Error> {
    let mut found = None;
    let mut transaction = call.state.transaction.as_mut();
    if is_exec(command) {
        let to_run = transaction.filter(|transaction| !transaction.aborted);
        return Ok(to_run.and_then(|transaction| transaction.slot));
    }
    for slot in command.keys_in(call.request.from(0)).map(Slot::of) {
        let shared = match &mut transaction {
            Some(transaction) => &mut transaction.slot,
            None => &mut found,
        };
        if *shared.get_or_insert(slot) != slot {
            let message = "Keys in request don't hash to the same slot; give them a common part \
                           in braces, or use the ordinary port";
            return Err(Error::new(Cause::Request, "CROSSSLOT", message));
        }
        found = Some(slot);
    }
    Ok(found)
}

/// As in Redis, a command that is turned away spoils its transaction, and an `EXEC` discards it.
fn end_transaction(command: &Command, call: &mut Call<'_>) {
    if is_exec(command) {
        call.state.transaction = None;
        call.state.watches = None;
    } else if let Some(transaction) = &mut call.state.transaction {
        transaction.aborted = true;
    }
}

fn is_exec(command: &Command) -> bool {
    command.name == "exec"
}
