//! Raising tags with `SET` and its relatives, and the expiries that come with them.

use std::sync::atomic::Ordering::Relaxed;

use crate::issue::{Applied, Change, Presence};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::{integer, shown, upper};
use crate::resp::Value;

/// What may follow the value of a `SET`.
struct SetOptions<'a> {
    only_if: Option<Presence>,
    expiry_time: Option<&'a [u8]>,
}

impl<'a> SetOptions<'a> {
    /// As in Redis, a keyword may be repeated, but not joined by one that contradicts it.
    #[inline]
    fn parse(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self, Error> {
        let mut only_if = None;
        let mut expiry_keyword: Option<&[u8]> = None;
        let mut expiry_time = None;
        while let Some(word) = words.next() {
            let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
            let fits_expiry = expiry_keyword.is_none_or(|other| other.eq_ignore_ascii_case(word));
            if is("NX") && only_if != Some(Presence::Present) {
                only_if = Some(Presence::Absent);
            } else if is("XX") && only_if != Some(Presence::Absent) {
                only_if = Some(Presence::Present);
            } else if is("KEEPTTL") && fits_expiry {
                expiry_keyword = Some(word);
            } else if ["EX", "PX", "EXAT", "PXAT"].into_iter().any(is) && fits_expiry {
                expiry_keyword = Some(word);
                expiry_time = Some(words.next().ok_or_else(Error::syntax)?);
            } else {
                return Err(Error::syntax());
            }
        }
        Ok(Self {
            only_if,
            expiry_time,
        })
    }
}

pub fn set(call: &mut Call<'_>) -> Handled {
    let options = SetOptions::parse(call.request.from(3))?;
    if let Some(time) = options.expiry_time {
        accept_expiry(call, time)?;
    }
    let set = Change::Set {
        floor: floor(call.word(2))?,
        only_if: options.only_if,
    };
    change(call, set, ok_or_null)
}

pub fn setnx(call: &mut Call<'_>) -> Handled {
    let set = Change::Set {
        floor: floor(call.word(2))?,
        only_if: Some(Presence::Absent),
    };
    change(call, set, |applied| Value::from(applied == Applied::Yes))
}

/// `SETEX` and `PSETEX`.
pub fn setex(call: &mut Call<'_>) -> Handled {
    accept_expiry(call, call.word(2))?;
    let set = Change::Set {
        floor: floor(call.word(3))?,
        only_if: None,
    };
    change(call, set, ok_or_null)
}

pub fn raise(call: &mut Call<'_>) -> Handled {
    let floor = floor(call.word(2))?;
    change(call, Change::Raise { floor }, |_| Value::OK)
}

/// `EXPIRE` and its relatives, which answer that no expiry was set.
pub fn expire(call: &mut Call<'_>) -> Handled {
    for option in call.request.from(3) {
        if !["NX", "XX", "GT", "LT"].contains(&upper(option).as_str()) {
            let option = shown(option);
            return Err(Error::request(format_args!("Unsupported option {option}")));
        }
    }
    integer(call.word(2))?;
    log_first_expiry(call);
    call.reply(Value::Integer(0))
}

pub fn persist(call: &mut Call<'_>) -> Handled {
    call.reply(Value::Integer(0))
}

#[inline]
fn change(call: &mut Call<'_>, change: Change, show: fn(Applied) -> Value) -> Handled {
    let tag = call.word(1);
    let applied = call.issuer().change(tag, change)?;
    call.reply_when_ready(applied, show)
}

fn ok_or_null(applied: Applied) -> Value {
    match applied {
        Applied::Yes => Value::OK,
        Applied::No => Value::Null,
    }
}

fn floor(word: &[u8]) -> Result<u64, Error> {
    u64::try_from(integer(word)?)
        .map_err(|_| Error::request("IDs are positive, so a tag cannot be set below 0"))
}

fn accept_expiry(call: &Call<'_>, time: &[u8]) -> Result<(), Error> {
    if integer(time)? <= 0 {
        let command = call.command_name();
        return Err(Error::request(format_args!(
            "invalid expire time in '{command}' command"
        )));
    }
    log_first_expiry(call);
    Ok(())
}

fn log_first_expiry(call: &Call<'_>) {
    let logged = &call.service.expiry_logged;
    // The load spares every later call a write to shared memory.
    if !logged.load(Relaxed) && !logged.swap(true, Relaxed) {
        tracing::info!(
            "a client asked for a tag to expire; tags never expire, so that has no effect"
        );
    }
}
