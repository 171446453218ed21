//! Hashes of counters. Each field is the tag `key:field`, and the hash itself is nothing.

use super::{draw, set, watch};
use crate::issue::{self, Applied, Change, Issuer, MaybeReady, Presence};
use crate::model::Tag;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::integer;
use crate::resp::Value;

pub fn field_tag(key: &[u8], field: &[u8]) -> Result<Tag, Error> {
    Ok(Tag::parse(&Tag::field_name(key, field))?)
}

/// The tags and the numbers of an `HSET`, given all of its words.
pub fn assignments(words: &[&[u8]]) -> Result<Vec<(Tag, u64)>, Error> {
    let pairs = set::pairs(words[0], &words[2..])?.into_iter();
    pairs
        .map(|(field, number)| Ok((field_tag(words[1], field)?, number)))
        .collect()
}

pub fn hincrby(call: &mut Call<'_>) -> Handled {
    call.issuer().note_hash_field();
    let tag = Tag::field_name(call.word(1), call.word(2));
    draw::add(call, &tag, integer(call.word(3))?)
}

pub fn hget(call: &mut Call<'_>) -> Handled {
    if watch::is_watched(call, call.word(1)) {
        return watch_and_read(call, |mut values| values.remove(0).into());
    }
    let tag = Tag::field_name(call.word(1), call.word(2));
    let value = call.issuer().current(&tag)?;
    call.reply_when_ready(value, Value::from)
}

pub fn hmget(call: &mut Call<'_>) -> Handled {
    if watch::is_watched(call, call.word(1)) {
        return watch_and_read(call, Value::array);
    }
    let tags = field_tags(call)?;
    let values = call.issuer().current_of_each(&tags)?;
    call.reply_when_ready(values, Value::array)
}

pub fn hexists(call: &mut Call<'_>) -> Handled {
    if watch::is_watched(call, call.word(1)) {
        return watch_and_read(call, |values| values[0].is_some().into());
    }
    let tag = Tag::field_name(call.word(1), call.word(2));
    let count = call.issuer().count_existing([&tag[..]].into_iter())?;
    call.reply_when_ready(count, Value::from)
}

/// A hash has no row that could be watched, so its fields are watched as they are read.
fn watch_and_read(call: &mut Call<'_>, show: fn(Vec<Option<String>>) -> Value) -> Handled {
    let tags = field_tags(call)?;
    call.hold_later_commands();
    let begun = watch::begin(call, tags.iter().cloned().collect())?;
    call.reply_later(|issuer| async move {
        begun.await?;
        Ok(show(issuer.current_of_each(&tags)?.await?))
    })
}

/// The tags of a request whose arguments are a key and its fields.
fn field_tags(call: &Call<'_>) -> Result<Vec<Tag>, Error> {
    let key = call.word(1);
    call.request
        .from(2)
        .map(|field| field_tag(key, field))
        .collect()
}

pub fn hsetnx(call: &mut Call<'_>) -> Handled {
    call.issuer().note_hash_field();
    let tag = Tag::field_name(call.word(1), call.word(2));
    let assignment = set::Assignment::of_setnx(call.word(3))?;
    let applied = call.issuer().change(&tag, assignment.into())?;
    call.reply_when_ready(applied, set::one_or_zero)
}

/// Sets the fields in order, each as `SET` would, and answers how many of them are new.
pub fn hset(call: &mut Call<'_>) -> Handled {
    call.issuer().note_hash_field();
    let assignments = assignments(&call.request.from(0).collect::<Vec<_>>())?;
    call.reply_later(|issuer| async move {
        let mut created = 0_u64;
        for (tag, number) in assignments {
            match assign(&issuer, &tag, number, Some(Presence::Absent)).await? {
                Applied::Yes => created += 1,
                Applied::No => drop(assign(&issuer, &tag, number, None).await?),
            }
        }
        Ok(created)
    })
}

async fn assign(
    issuer: &Issuer,
    tag: &Tag,
    floor: u64,
    only_if: Option<Presence>,
) -> Result<Applied, issue::Error> {
    match issuer.change(tag.as_bytes(), Change::Set { floor, only_if })? {
        MaybeReady::Ready(applied) => Ok(applied),
        MaybeReady::Pending(applied) => applied.await,
    }
}
