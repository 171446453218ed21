//! The commands that issue IDs: `INCR`, `INCRBY`, `IDGEN.SEG`, `IDGEN.SNOW` and `IDGEN.UUID`.
//!
//! A request for one ID is answered together with the identical requests that follow it.

use std::num::NonZeroU64;

use super::ids::array;
use super::seg_options::SegOptions;
use crate::issue::{DrawRequest, Fill, IdWriter, Ids, MaybeReady, UuidVersion, Written};
use crate::model::Tag;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::pending::WriteReply;
use crate::redis::quick;
use crate::redis::words::{integer, shown};
use crate::resp::{Replies, Value};

pub fn incr(call: &mut Call<'_>) -> Handled {
    add_one(call, call.word(1))
}

pub fn incrby(call: &mut Call<'_>) -> Handled {
    add(call, call.word(1), integer(call.word(2))?)
}

/// Answers as `INCRBY` does.
#[inline]
pub fn add(call: &mut Call<'_>, tag: &[u8], increment: i64) -> Handled {
    match increment {
        0 => read(call, tag, |value| value),
        1 => add_one(call, tag),
        _ => add_block(call, tag, increment),
    }
}

fn add_block(call: &mut Call<'_>, tag: &[u8], increment: i64) -> Handled {
    if let Some(count) = NonZeroU64::new(increment.max(0) as u64)
        && quick::answer(call, tag, |call, tag| {
            let block = call.issuer().try_draw_block(tag, count)?;
            call.out().integer(block.last());
            Some(())
        })
    {
        return Ok(());
    }
    let block = draw_block(call, tag, increment)?;
    call.stream_when_ready(block, last)
}

/// Answers with an array of what `INCRBY` would answer, and the increment.
pub fn add_and_echo(call: &mut Call<'_>, tag: &[u8], increment: i64) -> Handled {
    if increment == 0 {
        return read(call, tag, |value| Value::array([value, Value::Integer(0)]));
    }
    let block = draw_block(call, tag, increment)?;
    call.stream_when_ready(block, move |ids| {
        let mut write_id = last(ids);
        array(2, move |out: &mut Replies| {
            let written = write_id(out);
            out.integer(increment);
            written
        })
    })
}

#[inline]
fn add_one(call: &mut Call<'_>, tag: &[u8]) -> Handled {
    let request = DrawRequest {
        count: call.take_repeats(),
        fill: Fill::Partial,
        takes_text: false,
        at: None,
        creates: true,
    };
    one_each(call, tag, request)
}

/// A negative increment becomes 0, which the issuer refuses.
#[inline]
fn draw_block(call: &mut Call<'_>, tag: &[u8], increment: i64) -> Result<MaybeReady<Ids>, Error> {
    let request = DrawRequest {
        count: increment.max(0) as u64,
        // One ID is no block, so a scrambled tag and a site can give it.
        fill: if increment == 1 {
            Fill::All
        } else {
            Fill::Consecutive
        },
        takes_text: false,
        at: None,
        creates: true,
    };
    if call.issuer().is_jump(tag, request.count) {
        call.hold_later_commands();
    }
    draw(call, tag, request)
}

/// Answers with `show` of what `GET` would answer, as an integer. An unknown tag is at 0.
#[cold]
fn read(call: &mut Call<'_>, tag: &[u8], show: fn(Value) -> Value) -> Handled {
    let tags = [Tag::parse(tag)?];
    call.hold_later_commands();
    call.reply_later(|issuer| async move {
        let number = match issuer.current_of_each(&tags)?.await?.remove(0) {
            Some(text) => integer(text.as_bytes())?,
            None => 0,
        };
        Ok(show(number.into()))
    })
}

pub fn seg(call: &mut Call<'_>) -> Handled {
    let SegOptions { count, at, key } = SegOptions::parse(call)?;
    let tag = call.word(1);
    if let Some(key) = key {
        let id = call.issuer().number(tag, key, at)?;
        return call.reply_when_ready(id, Value::from);
    }
    let Some(count) = count else {
        let request = DrawRequest {
            count: call.take_repeats(),
            fill: Fill::Partial,
            takes_text: true,
            at,
            creates: true,
        };
        return one_each(call, tag, request);
    };
    let request = DrawRequest {
        count,
        fill: Fill::All,
        takes_text: true,
        at,
        creates: true,
    };
    let ids = draw(call, tag, request)?;
    call.stream_when_ready(ids, batch)
}

pub fn snow(call: &mut Call<'_>) -> Handled {
    let (layout, count_index) = leading_name(call);
    let generator = call.service.issuer.generator(layout)?;
    if let Some(count) = call.optional_count(count_index)? {
        let ids = call.issuer().snowflakes(generator, count)?;
        return call.stream_when_ready(ids, batch);
    }
    let requests = call.take_repeats();
    if let Some(ids) = call.issuer().try_snowflakes(generator, requests)? {
        call.answer_only(ids.count());
        return call.stream(each(ids));
    }
    // Only the first request waits. The others will find IDs when it has.
    call.answer_only(1);
    let ids = call.issuer().snowflakes(generator, 1)?;
    call.stream_when_ready(ids, each)
}

pub fn uuid(call: &mut Call<'_>) -> Handled {
    let (name, count_index) = leading_name(call);
    let version = match name {
        None | Some(b"V7" | b"v7") => UuidVersion::V7,
        Some(b"V4" | b"v4") => UuidVersion::V4,
        Some(other) => {
            let other = shown(other);
            return Err(Error::request(format_args!(
                "unknown UUID version '{other}'; use V7 or V4"
            )));
        }
    };
    let mut uuids = if let Some(count) = call.optional_count(count_index)? {
        let uuids = call.issuer().uuids(version, count)?;
        call.out().array(count as usize);
        uuids
    } else {
        let requests = call.take_repeats();
        call.issuer().one_uuid_each(version, requests)?
    };
    call.stream(move |out: &mut Replies| uuids.write_slice(out))
}

/// One ID from the tag for each of the call's requests, or for as many as its buffer can serve.
#[inline]
fn one_each(call: &mut Call<'_>, tag: &[u8], request: DrawRequest) -> Handled {
    if request.at.is_none() && request.count == 1 {
        let draw_one = |call: &mut Call<'_>, tag: &[u8]| {
            let id = call.issuer().try_draw(tag, 1)?;
            call.out().integer(id.first);
            Some(())
        };
        if quick::answer(call, tag, draw_one) {
            return Ok(());
        }
    } else if request.at.is_none()
        && call.is_next()
        && let Some(ids) = call.issuer().try_draw(tag, request.count)
    {
        call.answer_only(ids.count);
        call.out().write_integers(ids);
        return Ok(());
    }
    one_each_of_any_tag(call, tag, request)
}

/// Kept apart, so that the usual case above stays small.
#[inline(never)]
fn one_each_of_any_tag(call: &mut Call<'_>, tag: &[u8], request: DrawRequest) -> Handled {
    match draw(call, tag, request)? {
        MaybeReady::Ready(ids) => {
            call.answer_only(ids.count());
            call.stream(each(ids))
        }
        // Later requests may have run by the time that the lease comes, so none can be put back.
        MaybeReady::Pending(ids) => {
            let stats = call.issuer().stats().clone();
            call.stream_later(async move {
                let mut ids = ids.await?;
                let unserved = request.count - ids.count();
                let shortfall = ids.shortfall().cloned().map(Error::from);
                let mut write_errors = shortfall.map(|error| error.for_each_of(unserved, &stats));
                Ok(
                    move |out: &mut Replies| match (ids.write_slice(out), &mut write_errors) {
                        (Written::All, Some(write_errors)) => write_errors(out),
                        (written, _) => written,
                    },
                )
            })
        }
    }
}

#[inline]
fn draw(call: &mut Call<'_>, tag: &[u8], request: DrawRequest) -> Result<MaybeReady<Ids>, Error> {
    let queueing = call.queueing();
    Ok(call.issuer().draw(tag, request, queueing)?)
}

/// Each ID as a reply of its own.
#[inline]
fn each(mut ids: Ids) -> impl WriteReply {
    move |out: &mut Replies| ids.write_slice(out)
}

/// The last ID of a block, which stands for the whole.
#[inline]
fn last(mut block: Ids) -> impl WriteReply {
    block.keep_last();
    each(block)
}

/// All the IDs as one array.
#[inline]
fn batch(ids: Ids) -> impl WriteReply {
    array(ids.count(), each(ids))
}

/// The name that may come before a count, and the index at which the count then is.
#[inline]
fn leading_name<'a>(call: &Call<'a>) -> (Option<&'a [u8]>, usize) {
    match call.request.get(1) {
        Some(name @ [first, ..]) if first.is_ascii_alphabetic() => (Some(name), 2),
        _ => (None, 1),
    }
}
