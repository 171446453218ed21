//! `CLIENT`.

use crate::redis::Client;
use crate::redis::call::{Call, Handled, integer, shown, upper};
use crate::redis::error::Error;
use crate::resp::Value;

/// Bounds what `CLIENT LIST` has to write.
const LABEL_BYTES: usize = 1024;

pub fn id(call: &mut Call<'_>) -> Handled {
    call.reply(call.state.client.id)
}

pub fn setname(call: &mut Call<'_>) -> Handled {
    call.state.client.labels.lock().name = check_label("Client names", call.word(2))?;
    call.reply(Value::OK)
}

pub fn getname(call: &mut Call<'_>) -> Handled {
    let name = call.state.client.labels.lock().name.clone();
    call.reply(Some(name).filter(|name| !name.is_empty()))
}

pub fn setinfo(call: &mut Call<'_>) -> Handled {
    let (attribute, mut labels) = (shown(call.word(2)), call.state.client.labels.lock());
    let label = match &*attribute.to_ascii_uppercase() {
        "LIB-NAME" => &mut labels.library,
        "LIB-VER" => &mut labels.library_version,
        _ => {
            return Err(Error::request(format_args!(
                "Unrecognized option '{attribute}'"
            )));
        }
    };
    *label = check_label(&attribute, call.word(3))?;
    drop(labels);
    call.reply(Value::OK)
}

pub fn check_label(what: &str, label: &[u8]) -> Result<String, Error> {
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
    call.out.text(&describe(&call.state.client));
    Ok(())
}

pub fn list(call: &mut Call<'_>) -> Handled {
    let mut clients = call.service.clients.all();
    match (&*upper(call.word(2)), call.request.len()) {
        (_, 2) => {}
        ("TYPE", 4) => clients.retain(|_| call.word(3).eq_ignore_ascii_case(b"normal")),
        ("ID", 4..) => {
            let ids = call
                .request
                .from(3)
                .map(integer)
                .collect::<Result<Vec<_>, _>>()?;
            clients.retain(|client| ids.contains(&(client.id as i64)));
        }
        _ => return Err(Error::syntax()),
    }
    call.out.text(
        &clients
            .iter()
            .map(|client| describe(client))
            .collect::<String>(),
    );
    Ok(())
}

fn describe(client: &Client) -> String {
    let labels = client.labels.lock();
    format!(
        "id={} addr={} name={} age={} flags=N db={} qbuf={} user=default resp={} lib-name={} lib-ver={}\n",
        client.id,
        client.address,
        labels.name,
        client.since.elapsed().as_secs(),
        labels.database,
        client.backlog_bytes(),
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
    if keywords.contains(&&*upper(call.word(2))) {
        call.reply(Value::OK)
    } else {
        Err(Error::syntax())
    }
}
