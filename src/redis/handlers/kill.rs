//! `CLIENT KILL`.

use std::sync::Arc;

use crate::redis::call::{Call, Handled};
use crate::redis::clients::{Client, Order};
use crate::redis::error::Error;
use crate::redis::words::{integer, shown, upper};
use crate::resp::Value;

pub fn kill(call: &mut Call<'_>) -> Handled {
    call.issuer().user().require_unrestricted()?;
    let words: Vec<_> = call.request.from(2).collect();
    if let [address] = words[..] {
        let clients = matching(call, &[[b"ADDR", address], [b"SKIPME", b"NO"]])?;
        if clients.is_empty() {
            return Err(Error::request("No such client"));
        }
        close(call, &clients);
        return call.reply(Value::OK);
    }
    let (filters, []) = words.as_chunks() else {
        return Err(Error::syntax());
    };
    let clients = matching(call, filters)?;
    close(call, &clients);
    call.reply(clients.len() as u64)
}

/// The clients that pass every filter, each of which is a keyword and its value.
fn matching(call: &Call<'_>, filters: &[[&[u8]; 2]]) -> Result<Vec<Arc<Client>>, Error> {
    let mut clients = call.service.clients.all();
    let mut skips_caller = true;
    for &[keyword, value] in filters {
        match (upper(keyword).as_str(), upper(value).as_str()) {
            ("ID", _) => {
                let id = integer(value)?;
                clients.retain(|client| client.id as i64 == id);
            }
            ("ADDR", _) => clients.retain(|client| client.address.as_bytes() == value),
            ("USER", _) => clients.retain(|client| {
                let user = client.user();
                user.is_some_and(|user| user.name().as_bytes() == value)
            }),
            ("MAXAGE", _) => {
                let seconds = integer(value)?;
                clients.retain(|client| client.since.elapsed().as_secs() as i64 >= seconds);
            }
            ("TYPE", "NORMAL") => {}
            ("TYPE", "MASTER" | "REPLICA" | "SLAVE" | "PUBSUB") => clients.clear(),
            ("TYPE", _) => {
                let kind = shown(value);
                return Err(Error::request(format_args!("Unknown client type '{kind}'")));
            }
            ("SKIPME", "YES") => skips_caller = true,
            ("SKIPME", "NO") => skips_caller = false,
            _ => return Err(Error::syntax()),
        }
    }
    if skips_caller {
        clients.retain(|client| client.id != call.state.client.id);
    }
    Ok(clients)
}

/// The caller's own connection closes after its reply.
fn close(call: &mut Call<'_>, clients: &[Arc<Client>]) {
    let caller = &call.state.client;
    tracing::info!(
        connections = clients.len(),
        user = call.state.issuer.user().name(),
        client = caller.address,
        "CLIENT KILL closes connections"
    );
    for client in clients {
        if client.id == caller.id {
            call.state.closing = true;
        } else {
            client.orders.give(Order::Kill);
        }
    }
}
