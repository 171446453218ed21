//! The hash commands inside a transaction. A field counts as in `KEYS` if its hash is.

use super::Context;
use crate::issue::Presence;
use crate::model::Tag;
use crate::redis::error::Error;
use crate::redis::handlers::hashes::{assignments, field_tag};
use crate::redis::handlers::set;
use crate::redis::words::integer;
use crate::resp::Value;

type Answer = Result<Value, Error>;

fn field(cx: &Context<'_, '_>, key: &[u8], field: &[u8]) -> Result<Tag, Error> {
    check_hash(cx, key)?;
    field_tag(key, field)
}

/// The watch on a hash covers only the fields that the connection has read since.
fn check_hash(cx: &Context<'_, '_>, key: &[u8]) -> Result<(), Error> {
    let hash = cx.tag(key)?;
    cx.tx.note_hash_field();
    if !cx.watched.iter().any(|(tag, _)| tag == hash) {
        return Ok(());
    }
    let prefix = Tag::field_name(key, b"");
    if cx
        .watched
        .iter()
        .any(|(tag, _)| tag.as_bytes().starts_with(&prefix))
    {
        return Ok(());
    }
    Err(Error::request(format_args!(
        "the WATCH of the hash '{hash}' covers no field; read the field on this connection \
         before MULTI, or use a script"
    )))
}

pub fn hincrby(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let tag = field(cx, words[1], words[2])?;
    Ok(cx.tx.add(&tag, integer(words[3])?)?.into())
}

pub fn hget(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    value_of(cx, words[1], words[2])
}

pub fn hmget(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let values = words[2..].iter().map(|name| value_of(cx, words[1], name));
    Ok(Value::Array(values.collect::<Result<_, _>>()?))
}

fn value_of(cx: &mut Context<'_, '_>, key: &[u8], name: &[u8]) -> Answer {
    let tag = field(cx, key, name)?;
    Ok(cx.tx.value(&tag)?.map(|value| value.to_string()).into())
}

pub fn hexists(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let tag = field(cx, words[1], words[2])?;
    Ok((cx.tx.presence(&tag)? == Presence::Present).into())
}

pub fn hsetnx(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    let tag = field(cx, words[1], words[2])?;
    let only_if = Some(Presence::Absent);
    let applied = cx
        .tx
        .set(&tag, set::floor(words[3])?, only_if, cx.rewrite_fields)?;
    Ok(set::one_or_zero(applied))
}

pub fn hset(cx: &mut Context<'_, '_>, words: &[&[u8]]) -> Answer {
    check_hash(cx, words[1])?;
    let assignments = assignments(words)?;
    cx.tx.all_or_none(|tx| {
        let mut created = 0_u64;
        for (tag, number) in &assignments {
            if tx.presence(tag)? == Presence::Absent {
                created += 1;
            }
            tx.set(tag, *number, None, cx.rewrite_fields)?;
        }
        Ok(created.into())
    })
}
