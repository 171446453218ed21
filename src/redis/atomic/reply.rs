//! A script's replies, from a command and to the client.

use crate::resp::{Replies, Value};
use crate::script::Reply;

/// A command's reply as a script is given it, which is as RESP2 has it.
pub fn reply_of(value: Value) -> Reply {
    match value {
        Value::Null => Reply::Nil,
        Value::Status(text) => Reply::Status(text.into()),
        Value::Integer(number) => Reply::Integer(number),
        Value::Bulk(text) => Reply::Bulk(text.into()),
        Value::Array(items) | Value::Set(items) => {
            Reply::Array(items.into_iter().map(reply_of).collect())
        }
        Value::Map(pairs) => {
            let flatten = |(key, value): (String, _)| [Reply::Bulk(key.into()), reply_of(value)];
            Reply::Array(pairs.into_iter().flat_map(flatten).collect())
        }
    }
}

pub fn write_reply(reply: &Reply, out: &mut Replies) {
    match reply {
        Reply::Nil => out.null(),
        Reply::Integer(number) => out.integer(*number),
        Reply::Bulk(bytes) => out.bulk(bytes),
        Reply::Status(line) => out.status_line(line),
        Reply::Error(line) => out.error_line(line),
        Reply::Array(items) => {
            out.array(items.len());
            for item in items {
                write_reply(item, out);
            }
        }
    }
}
