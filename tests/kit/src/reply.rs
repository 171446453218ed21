//! A reply in either protocol. Each accessor panics on a reply of another kind.

use std::collections::BTreeMap;
use std::fmt;

use redis_protocol::resp2::types::OwnedFrame as Resp2;
use redis_protocol::resp3::types::OwnedFrame as Resp3;
use redis_protocol::{resp2, resp3};

/// One decoded reply, in RESP2 or RESP3.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Nil,
    Status(String),
    Error(String),
    Int(i64),
    Double(f64),
    Bool(bool),
    Bulk(String),
    Array(Vec<Reply>),
    Map(BTreeMap<String, Reply>),
}

impl Reply {
    pub fn decode(bytes: &[u8]) -> Self {
        if let Ok(Some((frame, _))) = resp2::decode::decode(bytes) {
            return frame.into();
        }
        match resp3::decode::complete::decode(bytes) {
            Ok(Some((frame, _))) => frame.into(),
            _ => panic!("not a reply: {}", bytes.escape_ascii()),
        }
    }

    pub fn bulk(text: impl ToString) -> Self {
        Self::Bulk(text.to_string())
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    #[track_caller]
    pub fn ok(&self) {
        assert_eq!(*self, Self::Status("OK".into()));
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        let Self::Int(number) = self else {
            panic!("not an integer: {self:?}")
        };
        *number
    }

    /// A status or a bulk string.
    #[track_caller]
    pub fn text(&self) -> String {
        let (Self::Status(text) | Self::Bulk(text)) = self else {
            panic!("not text: {self:?}")
        };
        text.clone()
    }

    #[track_caller]
    pub fn error(&self) -> String {
        let Self::Error(text) = self else {
            panic!("not an error: {self:?}")
        };
        text.clone()
    }

    /// Asserts an error with this code (`ERR`, `TRYAGAIN`) that mentions `cause`.
    #[track_caller]
    pub fn fails(&self, code: &str, cause: &str) {
        assert!(
            !cause.trim().is_empty(),
            "name the cause: an empty one matches any error"
        );
        let text = self.error();
        assert!(
            text.split(' ').next() == Some(code) && text.contains(cause),
            "not {code} {cause:?}: {text}"
        );
    }

    /// An integer, or a bulk string that holds one.
    #[track_caller]
    pub fn id(&self) -> u64 {
        match self {
            Self::Bulk(digits) => digits.parse().unwrap(),
            _ => self.int().try_into().unwrap(),
        }
    }

    /// One ID, or an array of them.
    #[track_caller]
    pub fn ids(&self) -> Vec<u64> {
        match self {
            Self::Array(items) => items.iter().map(Self::id).collect(),
            _ => vec![self.id()],
        }
    }

    #[track_caller]
    pub fn items(&self) -> &[Self] {
        let Self::Array(items) = self else {
            panic!("not an array: {self:?}")
        };
        items
    }

    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    /// A map, or the flat array that stands for one in RESP2.
    #[track_caller]
    pub fn map(&self) -> BTreeMap<String, Self> {
        match self {
            Self::Map(map) => map.clone(),
            _ => self
                .items()
                .chunks(2)
                .map(|pair| (pair[0].text(), pair[1].clone()))
                .collect(),
        }
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> Self {
        let Some(value) = self.map().remove(name) else {
            panic!("no {name} in {self:?}")
        };
        value
    }
}

/// Every word in the reply, for searching.
impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("(nil)"),
            Self::Status(text) | Self::Error(text) | Self::Bulk(text) => f.write_str(text),
            Self::Int(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Bool(truth) => truth.fmt(f),
            Self::Array(items) => {
                write!(
                    f,
                    "[{}]",
                    items
                        .iter()
                        .map(Self::to_string)
                        .collect::<Vec<_>>()
                        .join(" ")
                )
            }
            Self::Map(map) => map
                .iter()
                .try_for_each(|(key, value)| write!(f, "{key} {value} ")),
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

impl From<Resp2> for Reply {
    fn from(frame: Resp2) -> Self {
        match frame {
            Resp2::Null => Self::Nil,
            Resp2::SimpleString(data) => Self::Status(text(&data)),
            Resp2::Error(data) => Self::Error(data),
            Resp2::Integer(number) => Self::Int(number),
            Resp2::BulkString(data) => Self::Bulk(text(&data)),
            Resp2::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
        }
    }
}

impl From<Resp3> for Reply {
    fn from(frame: Resp3) -> Self {
        match frame {
            Resp3::Null => Self::Nil,
            Resp3::SimpleString { data, .. } => Self::Status(text(&data)),
            Resp3::SimpleError { data, .. } => Self::Error(data),
            Resp3::Number { data, .. } => Self::Int(data),
            Resp3::Double { data, .. } => Self::Double(data),
            Resp3::Boolean { data, .. } => Self::Bool(data),
            Resp3::BlobString { data, .. } | Resp3::VerbatimString { data, .. } => {
                Self::Bulk(text(&data))
            }
            Resp3::Array { data, .. } => Self::Array(data.into_iter().map(Self::from).collect()),
            Resp3::Set { data, .. } => Self::Array(data.into_iter().map(Self::from).collect()),
            Resp3::Map { data, .. } => Self::Map(
                data.into_iter()
                    .map(|(key, value)| (Self::from(key).text(), value.into()))
                    .collect(),
            ),
            other => panic!("a kind of reply that clients do not expect: {other:?}"),
        }
    }
}
