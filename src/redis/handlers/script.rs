//! `EVAL` with its relatives, and `SCRIPT`.

use crate::issue::{self, Plan, Results, Retry, Written};
use crate::redis::atomic::{Invocation, write_reply};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::upper;
use crate::resp::{Replies, Value};

/// Identical requests in a row are one transaction, which takes effect once for each.
pub fn eval(call: &mut Call<'_>) -> Handled {
    let requests = call.take_repeats();
    let invocation = Invocation::parse(call.request, &call.service.scripts)?;
    let plan = Plan {
        tags: invocation.keys.clone(),
        mode: invocation.mode,
        times: requests as usize,
    };
    let budget = call.state.reply_budget.get_or_insert_default().clone();
    let results = call
        .issuer()
        .transact(plan, move |tx| budget.hold(invocation.run(tx, &[])));
    let results = results.map_err(failure)?;
    let stats = call.issuer().stats().clone();
    call.stream_later(async move {
        let Results { each, shortfall } = results.await;
        let unserved = requests - each.len() as u64;
        let mut write_errors = shortfall.map(|error| failure(error).for_each_of(unserved, &stats));
        let mut each = each.into_iter();
        Ok(move |out: &mut Replies| {
            while !out.is_full() {
                match (each.next(), &mut write_errors) {
                    (Some(Ok(reply)), _) => write_reply(&reply.value, out),
                    (Some(Err(error)), _) => error.value.write(out, &stats),
                    (None, Some(write_errors)) => return write_errors(out),
                    (None, None) => return Written::All,
                }
            }
            Written::Part
        })
    })
}

/// django-redis answers every error but `LOADING` by trying `GET` and `SET` in the script's place.
pub const RETRY_CODE: &str = "LOADING";

fn failure(error: issue::Error) -> Error {
    match error.retry() {
        Retry::Later => Error::from(error).with_code(RETRY_CODE),
        Retry::Never => error.into(),
    }
}

pub fn load(call: &mut Call<'_>) -> Handled {
    let script = call.service.scripts.load(call.word(2))?;
    call.reply(script.sha().to_string())
}

pub fn exists(call: &mut Call<'_>) -> Handled {
    let scripts = &call.service.scripts;
    let digests = call.request.from(2);
    call.reply(Value::array(digests.map(|sha| scripts.get(sha).is_some())))
}

pub fn flush(call: &mut Call<'_>) -> Handled {
    // Every user's scripts would go.
    call.issuer().user().require_unrestricted()?;
    let options: Vec<_> = call.request.from(2).map(upper).collect();
    if options.len() > 1 || options.iter().any(|word| word != "SYNC" && word != "ASYNC") {
        let message = "SCRIPT FLUSH only support SYNC|ASYNC option";
        return Err(Error::request(message));
    }
    call.service.scripts.flush();
    call.reply(Value::OK)
}
