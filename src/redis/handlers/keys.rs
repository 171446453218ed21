//! Tags as Redis keys: reading them, raising them, and the commands that must not work.

use std::sync::atomic::Ordering;

use crate::model::Tag;
use crate::redis::call::{Call, Handled, integer, shown, upper};
use crate::redis::error::Error;
use crate::resp::Value;
use crate::segment::{Change, Presence};

pub fn get(call: &mut Call<'_>) -> Handled {
    if let Some(value) = call.node().segments.current_in_memory(call.word(1)) {
        return call.reply(value);
    }
    let tag = call.tag(1)?;
    call.later(|service| async move { Ok(service.node.segments.current(&[tag]).await?.remove(0)) })
}

pub fn mget(call: &mut Call<'_>) -> Handled {
    let tags = tags(call)?;
    call.later(
        |service| async move { Ok(Value::array(service.node.segments.current(&tags).await?)) },
    )
}

pub fn exists(call: &mut Call<'_>) -> Handled {
    count_existing(call, Value::from)
}

pub fn kind(call: &mut Call<'_>) -> Handled {
    count_existing(call, |count| {
        Value::Status(if count > 0 { "string" } else { "none" })
    })
}

pub fn ttl(call: &mut Call<'_>) -> Handled {
    count_existing(call, |count| {
        Value::Integer(if count > 0 { -1 } else { -2 })
    })
}

fn count_existing(call: &mut Call<'_>, reply: fn(u64) -> Value) -> Handled {
    let cold = call
        .request
        .from(1)
        .filter(|name| !call.node().segments.exists_in_memory(name));
    let cold = cold.map(Tag::parse).collect::<Result<Vec<_>, _>>()?;
    let warm = call.request.len() - 1 - cold.len();
    if cold.is_empty() {
        return call.reply(reply(warm as u64));
    }
    call.later(|service| async move {
        Ok(reply(
            (warm
                + service
                    .node
                    .segments
                    .read_rows(&cold)
                    .await?
                    .iter()
                    .flatten()
                    .count()) as u64,
        ))
    })
}

fn tags(call: &Call<'_>) -> Result<Vec<Tag>, Error> {
    Ok(call
        .request
        .from(1)
        .map(Tag::parse)
        .collect::<Result<_, _>>()?)
}

pub fn set(call: &mut Call<'_>) -> Handled {
    let (mut only_if, mut expiry) = (None, None);
    let mut words = call.request.from(3);
    while let Some(word) = words.next() {
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        let timed = || ["EX", "PX", "EXAT", "PXAT"].into_iter().any(is);
        let fits_expiry =
            expiry.is_none_or(|(earlier, _): (&[u8], _)| earlier.eq_ignore_ascii_case(word));
        match () {
            () if is("NX") && only_if != Some(Presence::Present) => {
                only_if = Some(Presence::Absent)
            }
            () if is("XX") && only_if != Some(Presence::Absent) => {
                only_if = Some(Presence::Present)
            }
            () if is("KEEPTTL") && fits_expiry => expiry = Some((word, None)),
            () if timed() && fits_expiry => {
                expiry = Some((word, Some(words.next().ok_or_else(Error::syntax)?)))
            }
            () => return Err(Error::syntax()),
        }
    }
    if let Some((_, Some(time))) = expiry {
        accept_expiry(call, time)?;
    }
    set_floor(call, call.word(2), only_if, |applied| {
        if applied { Value::OK } else { Value::Null }
    })
}

pub fn setnx(call: &mut Call<'_>) -> Handled {
    set_floor(call, call.word(2), Some(Presence::Absent), Value::from)
}

/// `SETEX` and `PSETEX`.
pub fn setex(call: &mut Call<'_>) -> Handled {
    accept_expiry(call, call.word(2))?;
    set_floor(call, call.word(3), None, |_| Value::OK)
}

pub fn raise(call: &mut Call<'_>) -> Handled {
    let (tag, floor) = (call.tag(1)?, floor(call.word(2))?);
    call.later(|service| async move {
        service.node.change(tag, Change::Raise { floor }).await?;
        Ok(Value::OK)
    })
}

fn floor(word: &[u8]) -> Result<u64, Error> {
    u64::try_from(integer(word)?)
        .map_err(|_| Error::request("IDs are positive, so a tag cannot be set below 0"))
}

fn accept_expiry(call: &Call<'_>, time: &[u8]) -> Result<(), Error> {
    if integer(time)? <= 0 {
        let command = shown(call.word(0)).to_lowercase();
        return Err(Error::request(format_args!(
            "invalid expire time in '{command}' command"
        )));
    }
    note_expiry(call);
    Ok(())
}

fn set_floor(
    call: &mut Call<'_>,
    value: &[u8],
    only_if: Option<Presence>,
    reply: fn(bool) -> Value,
) -> Handled {
    let floor = floor(value)?;
    if only_if == Some(Presence::Absent) && call.node().segments.exists_in_memory(call.word(1)) {
        return call.reply(reply(false));
    }
    let tag = call.tag(1)?;
    call.later(|service| async move {
        Ok(reply(
            service
                .node
                .change(tag, Change::Set { floor, only_if })
                .await?,
        ))
    })
}

pub fn expire(call: &mut Call<'_>) -> Handled {
    let unknown = call
        .request
        .from(3)
        .find(|word| !["NX", "XX", "GT", "LT"].contains(&&*upper(word)));
    if let Some(option) = unknown {
        return Err(Error::request(format_args!(
            "Unsupported option {}",
            shown(option)
        )));
    }
    integer(call.word(2))?;
    note_expiry(call);
    call.reply(false)
}

pub fn persist(call: &mut Call<'_>) -> Handled {
    call.reply(false)
}

fn note_expiry(call: &Call<'_>) {
    let logged = &call.service.expiry_logged;
    if !logged.load(Ordering::Relaxed) && !logged.swap(true, Ordering::Relaxed) {
        tracing::info!(
            "a client asked for a tag to expire; tags never expire, so that has no effect"
        );
    }
}

pub fn refuse(call: &mut Call<'_>) -> Handled {
    let name = upper(call.word(0));
    Err(Error::request(format_args!(
        "{name} is refused because it could issue IDs twice; to start again, use a new tag"
    )))
}
