//! The counter commands inside a transaction. The table has checked the number of their words.

use super::Context;
use crate::issue::{Applied, Presence, Rewrite};
use crate::redis::error::Error;
use crate::redis::handlers::set::{self, Assignment};
use crate::redis::handlers::{expiring, keys, server};
use crate::redis::words::integer;
use crate::resp::Value;

type Answer = Result<Value, Error>;

pub fn get(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    value_of(cx, words[1])
}

pub fn getex(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    expiring::accept_getex(&words[2..])?;
    value_of(cx, words[1])
}

pub fn mget(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let values = words[1..].iter().map(|key| value_of(cx, key));
    Ok(Value::Array(values.collect::<Result<_, _>>()?))
}

fn value_of(cx: &mut Context<'_, '_>, key: &[u8]) -> Answer {
    let value = cx.tx.value(cx.tag(key)?)?;
    Ok(value.map(|value| value.to_string()).into())
}

pub fn exists(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    count_existing(cx, words[1..].iter()).map(Value::from)
}

/// `TYPE`.
pub fn kind(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    count_existing(cx, words[1..].iter()).map(keys::show_type)
}

pub fn ttl(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    cx.rewrite = Rewrite::Refused;
    cx.rewrite_fields = Rewrite::Refused;
    count_existing(cx, words[1..].iter()).map(keys::show_ttl)
}

fn count_existing<'a>(
    cx: &mut Context<'_, '_>,
    keys: impl Iterator<Item = &'a &'a [u8]>,
) -> Result<u64, Error> {
    let mut count = 0;
    for key in keys {
        if cx.tx.presence(cx.tag(key)?)? == Presence::Present {
            count += 1;
        } else {
            cx.rewrite_fields = Rewrite::Refused;
        }
    }
    Ok(count)
}

pub fn incr(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    Ok(cx.tx.add(cx.tag(words[1])?, 1)?.into())
}

pub fn incrby(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    Ok(cx.tx.add(cx.tag(words[1])?, integer(words[2])?)?.into())
}

pub fn increx(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let increment = expiring::increment_of(&words[2..])?;
    let value = cx.tx.add(cx.tag(words[1])?, increment)?;
    Ok(Value::Array(vec![value.into(), increment.into()]))
}

pub fn set(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let assignment = Assignment::of_set(words[2], words[3..].iter().copied())?;
    assign(cx, words[1], assignment).map(set::ok_or_null)
}

pub fn setnx(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    assign(cx, words[1], Assignment::of_setnx(words[2])?).map(set::one_or_zero)
}

pub fn setex(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let assignment = Assignment::of_setex(words[0], words[2], words[3])?;
    assign(cx, words[1], assignment).map(set::ok_or_null)
}

fn assign(cx: &mut Context<'_, '_>, key: &[u8], assignment: Assignment) -> Result<Applied, Error> {
    let Assignment { number, only_if } = assignment;
    Ok(cx.tx.set(cx.tag(key)?, number, only_if, cx.rewrite)?)
}

pub fn mset(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    assign_all(cx, &set::pairs(words[0], &words[1..])?)?;
    Ok(Value::OK)
}

pub fn msetnx(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let pairs = set::pairs(words[0], &words[1..])?;
    if count_existing(cx, pairs.iter().map(|(key, _)| key))? > 0 {
        return Ok(set::one_or_zero(Applied::No));
    }
    assign_all(cx, &pairs)?;
    Ok(set::one_or_zero(Applied::Yes))
}

fn assign_all(cx: &mut Context<'_, '_>, pairs: &[(&[u8], u64)]) -> Result<(), Error> {
    let tags = pairs.iter().map(|(key, _)| cx.tag(key));
    let tags: Vec<_> = tags.collect::<Result<_, _>>()?;
    cx.tx.all_or_none(|tx| {
        for (tag, (_, number)) in tags.into_iter().zip(pairs) {
            tx.set(tag, *number, None, cx.rewrite)?;
        }
        Ok(())
    })
}

pub fn raise(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    if words.len() > 3 {
        return Err(Error::request(
            "IDGEN.RAISE takes no AT in a script or after WATCH, which work on plain tags only",
        ));
    }
    cx.tx.raise(cx.tag(words[1])?, set::floor(words[2])?)?;
    Ok(Value::OK)
}

pub fn expire(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    cx.tag(words[1])?;
    set::ignore_expire(words[2], words[3..].iter().copied())
}

pub fn persist(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    cx.tag(words[1])?;
    Ok(set::NO_EXPIRY)
}

pub fn time(cx: &mut Context<'_, '_>, _: &[&[u8]]) -> Answer {
    Ok(server::show_time(cx.tx.now()))
}

pub fn ping(_: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    match words {
        [_] => Ok(Value::Status("PONG")),
        [_, message] => Ok(String::from_utf8_lossy(message).into_owned().into()),
        _ => Err(Error::wrong_arity("ping")),
    }
}

/// The watches have been checked by the time that this runs.
pub fn unwatch(_: &mut Context<'_, '_>, _: &[&[u8]]) -> Answer {
    Ok(Value::OK)
}

pub fn refuse(_: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    Err(keys::refusal(words[0]))
}
