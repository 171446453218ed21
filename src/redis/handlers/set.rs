//! Raising tags with `SET` and its relatives, and the expiries that come with them.

use std::sync::Once;

use crate::issue::{Applied, Change, Presence};
use crate::model::Tag;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::keywords::Keywords;
use crate::redis::words::{integer, shown, upper};
use crate::resp::Value;

/// What `EXPIRE` and `PERSIST` answer.
pub const NO_EXPIRY: Value = Value::Integer(0);

/// What `SET`, or a relative of it, asks for.
pub struct Assignment {
    pub number: u64,
    pub only_if: Option<Presence>,
}

impl Assignment {
    #[inline]
    pub fn of_set<'a>(
        value: &[u8],
        options: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Self, Error> {
        let options = SetOptions::parse(options)?;
        if let Some(time) = options.expiry_time {
            accept_expiry(b"set", time)?;
        }
        Ok(Self {
            number: floor(value)?,
            only_if: options.only_if,
        })
    }

    #[inline]
    pub fn of_setnx(value: &[u8]) -> Result<Self, Error> {
        Ok(Self {
            number: floor(value)?,
            only_if: Some(Presence::Absent),
        })
    }

    pub fn of_setex(command: &[u8], time: &[u8], value: &[u8]) -> Result<Self, Error> {
        accept_expiry(command, time)?;
        Ok(Self {
            number: floor(value)?,
            only_if: None,
        })
    }
}

impl From<Assignment> for Change {
    #[inline]
    fn from(Assignment { number, only_if }: Assignment) -> Self {
        Self::Set {
            floor: number,
            only_if,
        }
    }
}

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
            } else if is_expiry(word) && fits_expiry {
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
    let assignment = Assignment::of_set(call.word(2), call.request.from(3))?;
    change(call, assignment.into(), ok_or_null)
}

pub fn setnx(call: &mut Call<'_>) -> Handled {
    let assignment = Assignment::of_setnx(call.word(2))?;
    change(call, assignment.into(), one_or_zero)
}

/// `SETEX` and `PSETEX`.
pub fn setex(call: &mut Call<'_>) -> Handled {
    let assignment = Assignment::of_setex(call.word(0), call.word(2), call.word(3))?;
    change(call, assignment.into(), ok_or_null)
}

pub fn mset(call: &mut Call<'_>) -> Handled {
    set_all(call, None, ok_or_null)
}

pub fn msetnx(call: &mut Call<'_>) -> Handled {
    set_all(call, Some(Presence::Absent), one_or_zero)
}

fn set_all(call: &mut Call<'_>, only_if: Option<Presence>, show: fn(Applied) -> Value) -> Handled {
    let arguments: Vec<_> = call.request.from(1).collect();
    let mut numbers = Vec::new();
    for (key, number) in pairs(call.word(0), &arguments)? {
        numbers.push((Tag::parse(key)?, number));
    }
    let applied = call.issuer().set_all(numbers, only_if)?;
    call.reply_when_ready(applied, show)
}

/// The names and the numbers of arguments that have them by turns.
pub fn pairs<'a>(command: &[u8], arguments: &[&'a [u8]]) -> Result<Vec<(&'a [u8], u64)>, Error> {
    let (pairs, []) = arguments.as_chunks() else {
        return Err(Error::wrong_arity(&shown(command).to_lowercase()));
    };
    pairs
        .iter()
        .map(|&[name, value]| Ok((name, floor(value)?)))
        .collect()
}

pub fn raise(call: &mut Call<'_>) -> Handled {
    let floor = floor(call.word(2))?;
    let at = Keywords::parse(call, 3, &["AT"], &[])?.at()?;
    change(call, Change::Raise { floor, at }, |_| Value::OK)
}

/// `EXPIRE` and its relatives, which answer that no expiry was set.
pub fn expire(call: &mut Call<'_>) -> Handled {
    let reply = ignore_expire(call.word(2), call.request.from(3))?;
    call.reply(reply)
}

pub fn ignore_expire<'a>(
    time: &[u8],
    options: impl Iterator<Item = &'a [u8]>,
) -> Result<Value, Error> {
    for option in options {
        if !["NX", "XX", "GT", "LT"].contains(&upper(option).as_str()) {
            let option = shown(option);
            return Err(Error::request(format_args!("Unsupported option {option}")));
        }
    }
    integer(time)?;
    log_first_expiry();
    Ok(NO_EXPIRY)
}

pub fn persist(call: &mut Call<'_>) -> Handled {
    call.reply(NO_EXPIRY)
}

#[inline]
fn change(call: &mut Call<'_>, change: Change, show: fn(Applied) -> Value) -> Handled {
    let tag = call.word(1);
    let applied = call.issuer().change(tag, change)?;
    call.reply_when_ready(applied, show)
}

pub fn one_or_zero(applied: Applied) -> Value {
    Value::from(applied == Applied::Yes)
}

pub fn ok_or_null(applied: Applied) -> Value {
    match applied {
        Applied::Yes => Value::OK,
        Applied::No => Value::Null,
    }
}

pub fn floor(word: &[u8]) -> Result<u64, Error> {
    u64::try_from(integer(word)?)
        .map_err(|_| Error::request("IDs are positive, so a tag cannot be set below 0"))
}

/// Whether the word is a keyword that a time of expiry follows.
pub fn is_expiry(word: &[u8]) -> bool {
    let keywords = ["EX", "PX", "EXAT", "PXAT"];
    keywords
        .iter()
        .any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

pub fn accept_expiry(command: &[u8], time: &[u8]) -> Result<(), Error> {
    if integer(time)? <= 0 {
        let command = shown(command).to_lowercase();
        return Err(Error::request(format_args!(
            "invalid expire time in '{command}' command"
        )));
    }
    log_first_expiry();
    Ok(())
}

fn log_first_expiry() {
    static LOGGED: Once = Once::new();
    LOGGED.call_once(|| {
        tracing::info!(
            "a client asked for a tag to expire; tags never expire, so that has no effect"
        );
    });
}
