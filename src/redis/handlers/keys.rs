//! Reading tags as Redis keys, and the commands on keys that must not work.

use crate::model::Tag;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::quick;
use crate::redis::words::upper;
use crate::resp::Value;

pub fn get(call: &mut Call<'_>) -> Handled {
    let tag = call.word(1);
    let from_memory = |call: &mut Call<'_>, tag: &[u8]| {
        let number = call.issuer().try_current(tag)?;
        call.out()
            .bulk(itoa::Buffer::new().format(number).as_bytes());
        Some(())
    };
    if quick::answer(call, tag, from_memory) {
        return Ok(());
    }
    let value = call.issuer().current(tag)?;
    call.reply_when_ready(value, Value::from)
}

pub fn mget(call: &mut Call<'_>) -> Handled {
    let tags: Vec<_> = call
        .request
        .from(1)
        .map(Tag::parse)
        .collect::<Result<_, _>>()?;
    let values = call.issuer().current_of_each(&tags)?;
    call.reply_when_ready(values, Value::array)
}

pub fn exists(call: &mut Call<'_>) -> Handled {
    count_existing(call, Value::from)
}

/// `TYPE`.
pub fn kind(call: &mut Call<'_>) -> Handled {
    count_existing(call, show_type)
}

pub fn show_type(existing: u64) -> Value {
    Value::Status(if existing > 0 { "string" } else { "none" })
}

/// `TTL` and `PTTL`.
pub fn ttl(call: &mut Call<'_>) -> Handled {
    count_existing(call, show_ttl)
}

pub fn show_ttl(existing: u64) -> Value {
    Value::Integer(if existing > 0 { -1 } else { -2 })
}

fn count_existing(call: &mut Call<'_>, show: fn(u64) -> Value) -> Handled {
    let tags = call.request.from(1);
    let count = call.issuer().count_existing(tags)?;
    call.reply_when_ready(count, show)
}

pub fn refuse(call: &mut Call<'_>) -> Handled {
    Err(refusal(call.word(0)))
}

pub fn refusal(command: &[u8]) -> Error {
    let name = upper(command);
    Error::request(format_args!(
        "{name} is refused because it could issue IDs twice; to start again, use a new tag"
    ))
}
