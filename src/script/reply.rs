//! Redis replies, and Redis's rules for turning them into Lua values and back.

use mlua::{IntoLua, Lua, Table, Value};

use super::error::{ScriptError, one_line};
use super::limits::{Limit, MAX_REPLY_BYTES, MAX_REPLY_DEPTH};

/// What a command answers to a script, or a script to its client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Nil,
    Integer(i64),
    Bulk(Vec<u8>),
    /// One line, such as `OK`.
    Status(String),
    /// One line that begins with its code, such as `ERR`.
    Error(String),
    Array(Vec<Reply>),
}

impl IntoLua for Reply {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        Ok(match self {
            Self::Nil => Value::Boolean(false),
            Self::Integer(number) => Value::Integer(number),
            Self::Bulk(bytes) => Value::String(lua.create_string(bytes)?),
            Self::Status(text) => Value::Table(lua.create_table_from([("ok", text)])?),
            Self::Error(text) => Value::Table(lua.create_table_from([("err", text)])?),
            Self::Array(items) => Value::Table(lua.create_sequence_from(items)?),
        })
    }
}

impl Reply {
    /// The reply of a script that returned `value`.
    pub(super) fn from_returned(value: &Value) -> Result<Self, ScriptError> {
        let mut conversion = Conversion { bytes: 0 };
        conversion.value(value, 0)
    }
}

/// Counts the size of a reply as it is built, since a table may hold itself, or another many times.
struct Conversion {
    bytes: usize,
}

impl Conversion {
    fn value(&mut self, value: &Value, depth: usize) -> Result<Reply, ScriptError> {
        self.count(size_of::<Reply>())?;
        Ok(match value {
            Value::Boolean(true) => Reply::Integer(1),
            Value::Integer(number) => Reply::Integer(*number),
            Value::Number(number) => Reply::Integer(*number as i64),
            Value::String(text) => {
                let bytes = text.as_bytes();
                self.count(bytes.len())?;
                Reply::Bulk(bytes.to_vec())
            }
            Value::Table(table) => self.table(table, depth + 1)?,
            _ => Reply::Nil,
        })
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<Reply, ScriptError> {
        if depth > MAX_REPLY_DEPTH {
            return Err(Limit::Reply.into());
        }
        // A table takes several lookups, so it counts for more than a number does.
        self.count(4 * size_of::<Reply>())?;
        if let Some(text) = self.line(table, "err")? {
            let text = text.strip_prefix('-').unwrap_or(&text);
            return Ok(Reply::Error(text.into()));
        }
        if let Some(text) = self.line(table, "ok")? {
            return Ok(Reply::Status(text));
        }
        for field in ["double", "big_number", "verbatim_string", "map", "set"] {
            if !table.raw_get::<Value>(field)?.is_nil() {
                return Err(ScriptError::Resp3Reply(field));
            }
        }
        let mut items = Vec::new();
        for item in table.sequence_values() {
            items.push(self.value(&item?, depth)?);
        }
        Ok(Reply::Array(items))
    }

    fn line(&mut self, table: &Table, field: &str) -> Result<Option<String>, ScriptError> {
        let Value::String(text) = table.raw_get(field)? else {
            return Ok(None);
        };
        let line = one_line(&text.as_bytes());
        self.count(line.len())?;
        Ok(Some(line))
    }

    fn count(&mut self, bytes: usize) -> Result<(), Limit> {
        self.bytes += bytes;
        if self.bytes > MAX_REPLY_BYTES {
            return Err(Limit::Reply);
        }
        Ok(())
    }
}
