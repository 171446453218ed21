//! `CLIENT`, but for `CLIENT KILL`.

use crate::redis::call::{Call, Handled};
use crate::redis::clients::Client;
use crate::redis::error::Error;
use crate::redis::words::{integer, shown, upper};
use crate::resp::{LargeIntegers, Replies, Value};

/// Bounds what `CLIENT LIST` has to write.
const LABEL_BYTES: usize = 1024;

/// How the names begin of the libraries that read every integer as a double.
const ROUNDING_LIBRARIES: [&str; 2] = ["ioredis", "node-redis"];

pub fn id(call: &mut Call<'_>) -> Handled {
    call.reply(call.state.client.id)
}

pub fn setname(call: &mut Call<'_>) -> Handled {
    call.state.client.labels.lock().name = parse_name(call.word(2))?;
    call.reply(Value::OK)
}

pub fn getname(call: &mut Call<'_>) -> Handled {
    let name = call.state.client.labels.lock().name.clone();
    if name.is_empty() {
        return call.reply(Value::Null);
    }
    call.reply(name)
}

pub fn setinfo(call: &mut Call<'_>) -> Handled {
    let (attribute, value) = (shown(call.word(2)), call.word(3));
    let labels = &call.state.client.labels;
    match attribute.to_ascii_uppercase().as_str() {
        "LIB-NAME" => {
            let library = parse_label(&attribute, value)?;
            let rounds = ROUNDING_LIBRARIES
                .iter()
                .any(|name| library.starts_with(name));
            labels.lock().library = library;
            if rounds {
                call.out().large_integers = LargeIntegers::AsText;
            }
        }
        "LIB-VER" => labels.lock().library_version = parse_label(&attribute, value)?,
        _ => {
            return Err(Error::request(format_args!(
                "Unrecognized option '{attribute}'"
            )));
        }
    }
    call.reply(Value::OK)
}

pub fn parse_name(name: &[u8]) -> Result<String, Error> {
    parse_label("Client names", name)
}

fn parse_label(what: &str, label: &[u8]) -> Result<String, Error> {
    if !label.iter().all(u8::is_ascii_graphic) {
        return Err(Error::request(format_args!(
            "{what} cannot contain spaces, newlines or special characters."
        )));
    }
    if label.len() > LABEL_BYTES {
        return Err(Error::request(format_args!(
            "{what} cannot be longer than {LABEL_BYTES} bytes."
        )));
    }
    Ok(String::from_utf8_lossy(label).into_owned())
}

pub fn info(call: &mut Call<'_>) -> Handled {
    let line = describe(&call.state.client);
    call.out().text(&line);
    Ok(())
}

pub fn list(call: &mut Call<'_>) -> Handled {
    let mut clients = call.service.clients.all();
    let own = call.state.issuer.user();
    if !own.is_unrestricted() {
        clients.retain(|client| client.user().is_some_and(|user| user.name() == own.name()));
    }
    match (upper(call.word(2)).as_str(), call.request.len()) {
        (_, 2) => {}
        ("TYPE", 4) if call.word(3).eq_ignore_ascii_case(b"normal") => {}
        ("TYPE", 4) => clients.clear(),
        ("ID", 4..) => {
            let ids: Vec<_> = call
                .request
                .from(3)
                .map(integer)
                .collect::<Result<_, _>>()?;
            clients.retain(|client| ids.contains(&(client.id as i64)));
        }
        _ => return Err(Error::syntax()),
    }
    let lines: String = clients.iter().map(|client| describe(client)).collect();
    let reader = call.state.client.clone();
    let listing = call.service.clients.listings.hold(reader, lines);
    call.stream(move |out: &mut Replies| listing.write_slice(out))
}

fn describe(client: &Client) -> String {
    let user = client.user().unwrap_or_default();
    let labels = client.labels.lock();
    format!(
        "id={} addr={} name={} age={} flags=N db={} qbuf={} user={} resp={} lib-name={} \
         lib-ver={}\n",
        client.id,
        client.address,
        labels.name,
        client.since.elapsed().as_secs(),
        labels.database,
        client.input.bytes(),
        user.name(),
        labels.protocol as u8,
        labels.library,
        labels.library_version
    )
}

pub fn tracking(call: &mut Call<'_>) -> Handled {
    accept_either(call, ["ON", "OFF"])
}

pub fn caching(call: &mut Call<'_>) -> Handled {
    accept_either(call, ["YES", "NO"])
}

fn accept_either(call: &mut Call<'_>, keywords: [&str; 2]) -> Handled {
    if !keywords.contains(&upper(call.word(2)).as_str()) {
        return Err(Error::syntax());
    }
    call.reply(Value::OK)
}
