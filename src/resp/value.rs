//! A structured reply, for commands that are not on the path of IDs.

use super::Replies;

/// A whole reply, which can be written in either version of the protocol.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Status(&'static str),
    Integer(i64),
    Bulk(String),
    Array(Vec<Value>),
    Set(Vec<Value>),
    Map(Vec<(String, Value)>),
}

impl Value {
    pub const OK: Self = Self::Status("OK");

    pub fn array<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn map<K: Into<String>>(pairs: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(
            pairs
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
        )
    }

    /// A set of status strings, as Redis writes the flags of a command.
    pub fn flags(flags: impl IntoIterator<Item = &'static str>) -> Self {
        Self::Set(flags.into_iter().map(Self::Status).collect())
    }

    pub fn write(&self, out: &mut Replies) {
        match self {
            Self::Null => out.null(),
            Self::Status(text) => out.status(text),
            Self::Integer(value) => out.integer(*value),
            Self::Bulk(text) => out.bulk(text.as_bytes()),
            Self::Array(items) => {
                out.array(items.len());
                items.iter().for_each(|item| item.write(out));
            }
            Self::Set(items) => {
                out.set(items.len());
                items.iter().for_each(|item| item.write(out));
            }
            Self::Map(pairs) => {
                out.map(pairs.len());
                for (key, value) in pairs {
                    out.bulk(key.as_bytes());
                    value.write(out);
                }
            }
        }
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Self::Integer(value.try_into().unwrap_or(i64::MAX))
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Integer(value.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Bulk(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bulk(text.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
