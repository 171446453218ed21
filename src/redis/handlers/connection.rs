//! The commands with which clients open, test and close a connection.

use super::client::parse_name;
use super::server::REDIS_VERSION;
use crate::access::User;
use crate::issue::Cause;
use crate::redis::call::{Call, Handled};
use crate::redis::clients::Labels;
use crate::redis::error::Error;
use crate::redis::words::{integer, shown, upper};
use crate::resp::{self, Protocol, Value};

pub fn ping(call: &mut Call<'_>) -> Handled {
    match call.request.len() {
        1 => call.reply(Value::Status("PONG")),
        2 => echo(call),
        _ => Err(Error::wrong_arity("ping")),
    }
}

pub fn echo(call: &mut Call<'_>) -> Handled {
    let message = call.word(1);
    call.out().bulk(message);
    Ok(())
}

pub fn auth(call: &mut Call<'_>) -> Handled {
    let (name, password) = match call.request.len() {
        2 if call.service.users.anonymous().is_some() => {
            return Err(Error::request(
                "AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        2 => (User::DEFAULT_NAME.as_bytes(), call.word(1)),
        3 => (call.word(1), call.word(2)),
        _ => return Err(Error::syntax()),
    };
    authenticate(call, name, password)?;
    call.reply(Value::OK)
}

fn authenticate(call: &mut Call<'_>, name: &[u8], password: &[u8]) -> Result<(), Error> {
    let Some(login) = call.service.users.log_in(name, password) else {
        let message = "invalid username-password pair or user is disabled.";
        return Err(Error::new(Cause::Auth, "WRONGPASS", message));
    };
    call.state.set_login(Some(login));
    Ok(())
}

/// `ACL WHOAMI`.
pub fn whoami(call: &mut Call<'_>) -> Handled {
    let name = call.issuer().user().name().to_owned();
    call.reply(name)
}

pub fn hello(call: &mut Call<'_>) -> Handled {
    let protocol = match call.request.get(1) {
        Some(version) => parse_protocol(version)?,
        None => call.out().protocol,
    };
    let mut credentials = None;
    let mut name = None;
    let mut words = call.request.from(2);
    while let Some(option) = words.next() {
        match (upper(option).as_str(), words.len()) {
            ("AUTH", 2..) => credentials = words.next().zip(words.next()),
            ("SETNAME", 1..) => name = words.next().map(parse_name).transpose()?,
            _ => {
                let option = shown(option);
                return Err(Error::request(format_args!(
                    "Syntax error in HELLO option '{option}'"
                )));
            }
        }
    }
    if let Some((user, password)) = credentials {
        authenticate(call, user, password)?;
    }
    if !call.state.is_authenticated() {
        return Err(Error::new(
            Cause::Auth,
            "NOAUTH",
            "HELLO must be called with the client already authenticated, otherwise the HELLO \
             AUTH <user> <pass> option can be used to authenticate the client and select the \
             RESP protocol version at the same time",
        ));
    }
    call.out().protocol = protocol;
    call.state.client.labels.lock().protocol = protocol;
    if let Some(name) = name {
        call.state.client.labels.lock().name = name;
    }
    // Clients choose features by the server's name and version, so these are Redis's.
    call.reply(Value::map([
        ("server", "redis".into()),
        ("version", REDIS_VERSION.into()),
        ("proto", (protocol as i64).into()),
        ("id", call.state.client.id.into()),
        ("mode", call.state.mode().into()),
        ("role", "master".into()),
        ("modules", Value::Array(Vec::new())),
    ]))
}

fn parse_protocol(version: &[u8]) -> Result<Protocol, Error> {
    match resp::integer(version) {
        Some(2) => Ok(Protocol::Resp2),
        Some(3) => Ok(Protocol::Resp3),
        Some(_) => Err(Error::new(
            Cause::Request,
            "NOPROTO",
            "unsupported protocol version",
        )),
        None => Err(Error::request(
            "Protocol version is not an integer or out of range",
        )),
    }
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
    *call.state.client.labels.lock() = Labels::default();
    call.out().protocol = Protocol::Resp2;
    call.state.transaction = None;
    call.state.watches = None;
    call.state.set_login(call.service.users.anonymous());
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
