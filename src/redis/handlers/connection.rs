//! The commands with which clients open, test and close a connection.

use super::client::check_label;
use super::info::REDIS_VERSION;
use crate::redis::call::{Call, Handled, integer, shown, upper};
use crate::redis::error::{Cause, Error};
use crate::resp::{self, Protocol, Value};

pub fn ping(call: &mut Call<'_>) -> Handled {
    match call.request.len() {
        1 => call.reply(Value::Status("PONG")),
        2 => echo(call),
        _ => Err(Error::wrong_arity("ping")),
    }
}

pub fn echo(call: &mut Call<'_>) -> Handled {
    call.out.bulk(call.word(1));
    Ok(())
}

pub fn auth(call: &mut Call<'_>) -> Handled {
    match call.request.len() {
        2 if !call.service.passwords.required() => Err(Error::request(
            "AUTH <password> called without any password configured for the default user. \
             Are you sure your configuration is correct?",
        )),
        words @ (2 | 3) => {
            authenticate(call, call.word(words - 1)).and_then(|()| call.reply(Value::OK))
        }
        _ => Err(Error::syntax()),
    }
}

fn authenticate(call: &mut Call<'_>, password: &[u8]) -> Handled {
    if !call.service.passwords.accept(password) {
        return Err(Error::coded(
            Cause::Auth,
            "WRONGPASS invalid username-password pair or user is disabled.",
        ));
    }
    call.state.authenticated = true;
    Ok(())
}

pub fn hello(call: &mut Call<'_>) -> Handled {
    let protocol = match call.request.get(1).map(resp::integer) {
        None => call.out.protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => {
            return Err(Error::coded(
                Cause::Request,
                "NOPROTO unsupported protocol version",
            ));
        }
        Some(None) => {
            return Err(Error::request(
                "Protocol version is not an integer or out of range",
            ));
        }
    };
    let (mut password, mut name, mut words) = (None, None, call.request.from(2));
    while let Some(option) = words.next() {
        match (&*upper(option), words.len()) {
            ("AUTH", 2..) => password = words.nth(1),
            ("SETNAME", 1..) => {
                name = words
                    .next()
                    .map(|name| check_label("Client names", name))
                    .transpose()?
            }
            _ => {
                return Err(Error::request(format_args!(
                    "Syntax error in HELLO option '{}'",
                    shown(option)
                )));
            }
        }
    }
    password.map_or(Ok(()), |password| authenticate(call, password))?;
    if !call.state.authenticated {
        return Err(Error::coded(
            Cause::Auth,
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH \
             <user> <pass> option can be used to authenticate the client and select the RESP protocol \
             version at the same time",
        ));
    }
    let mut labels = call.state.client.labels.lock();
    (labels.protocol, call.out.protocol) = (protocol, protocol);
    labels.name = name.unwrap_or_else(|| labels.name.clone());
    drop(labels);
    // Clients choose features by the server's name and version, so these are Redis's.
    call.reply(Value::map([
        ("server", "redis".into()),
        ("version", REDIS_VERSION.into()),
        ("proto", (protocol as i64).into()),
        ("id", call.state.client.id.into()),
        ("mode", "standalone".into()),
        ("role", "master".into()),
        ("modules", Value::Array(Vec::new())),
    ]))
}

pub fn select(call: &mut Call<'_>) -> Handled {
    let index = integer(call.word(1))?;
    if !(0..16).contains(&index) {
        return Err(Error::request("DB index is out of range"));
    }
    call.state.client.labels.lock().database = index;
    call.reply(Value::OK)
}

pub fn reset(call: &mut Call<'_>) -> Handled {
    *call.state.client.labels.lock() = Default::default();
    (call.state.transaction, call.out.protocol) = (None, Protocol::Resp2);
    call.state.authenticated = !call.service.passwords.required();
    call.reply(Value::Status("RESET"))
}

pub fn quit(call: &mut Call<'_>) -> Handled {
    call.state.closing = true;
    call.reply(Value::OK)
}

/// A web page can make a browser post to this port, with commands in the body. None of them runs.
pub fn hang_up(call: &mut Call<'_>) -> Handled {
    call.state.closing = true;
    Ok(())
}
