//! `GETEX` and `INCREX`, which also ask for an expiry. As everywhere, the expiry has no effect.

use super::{draw, keys, set};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::{integer, upper};

pub fn getex(call: &mut Call<'_>) -> Handled {
    accept_getex(&call.request.from(2).collect::<Vec<_>>())?;
    keys::get(call)
}

pub fn accept_getex(options: &[&[u8]]) -> Result<(), Error> {
    match options {
        [] => Ok(()),
        [keyword] if upper(keyword) == "PERSIST" => Ok(()),
        [keyword, time] if set::is_expiry(keyword) => set::accept_expiry(b"getex", time),
        _ => Err(Error::syntax()),
    }
}

/// Answers with the last ID of the block, and the increment.
pub fn increx(call: &mut Call<'_>) -> Handled {
    let increment = increment_of(&call.request.from(2).collect::<Vec<_>>())?;
    draw::add_and_echo(call, call.word(1), increment)
}

/// The increment among the options of an `INCREX`.
pub fn increment_of(options: &[&[u8]]) -> Result<i64, Error> {
    let mut increment = None;
    let mut expiry_time = None;
    let mut persists = false;
    let mut only_without_expiry = false;
    let mut words = options.iter();
    while let Some(word) = words.next() {
        let has_expiry = expiry_time.is_some() || persists;
        match upper(word).as_str() {
            "BYINT" if increment.is_none() => {
                increment = Some(words.next().ok_or_else(Error::syntax)?);
            }
            _ if set::is_expiry(word) && !has_expiry => {
                expiry_time = Some(words.next().ok_or_else(Error::syntax)?);
            }
            "PERSIST" if !has_expiry && !only_without_expiry => persists = true,
            "ENX" if !persists && !only_without_expiry => only_without_expiry = true,
            "BYFLOAT" => return Err(Error::request("IDs are whole numbers; use BYINT")),
            option @ ("LBOUND" | "UBOUND" | "SATURATE") => {
                return Err(Error::request(format_args!(
                    "{option} is refused because at a bound INCREX answers the same number \
                     again; give the tag a MAX with IDGEN.ALTER"
                )));
            }
            _ => return Err(Error::syntax()),
        }
    }
    match expiry_time {
        Some(time) => set::accept_expiry(b"increx", time)?,
        None if only_without_expiry => {
            return Err(Error::request("ENX flag requires an expiration"));
        }
        None => {}
    }
    increment.map_or(Ok(1), |word| integer(word))
}
