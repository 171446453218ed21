//! The table as `COMMAND INFO` shows it, which is what clients route and cache by.

use super::{Access, Command, Keys};
use crate::resp::Value;

impl Command {
    pub fn info(&self) -> Value {
        let [first_key, last_key, key_step] = self.keys.positions().map(Value::Integer);
        let (acl_categories, tips) = (Value::Set(Vec::new()), Value::Set(Vec::new()));
        Value::array([
            self.name.into(),
            i64::from(self.arity).into(),
            self.flags(),
            first_key,
            last_key,
            key_step,
            acl_categories,
            tips,
            self.keys.specifications(),
            Value::array(self.subcommands.iter().map(Self::info)),
        ])
    }

    fn flags(&self) -> Value {
        let mut flags = vec![match self.access {
            // Taking an ID is a write, so that no client caches the reply or asks a replica.
            Access::Issue | Access::Change => "write",
            Access::Read => "readonly",
            Access::Connection => "stale",
        }];
        if self.fast {
            flags.push("fast");
        }
        if self.before_auth {
            flags.push("no_auth");
        }
        if self.keys == Keys::Counted {
            flags.push("movablekeys");
        }
        Value::flags(flags)
    }
}

impl Keys {
    /// The first key's index, the last one's, and the step between keys.
    fn positions(self) -> [i64; 3] {
        match self {
            Self::None | Self::Counted | Self::AfterKeyword(_) => [0, 0, 0],
            Self::First => [1, 1, 1],
            Self::All => [1, -1, 1],
            Self::Alternate => [1, -1, 2],
        }
    }

    /// Redis's key specifications, for the keys that [`Self::positions`] cannot describe.
    fn specifications(self) -> Value {
        let typed = |kind: &str, spec| Value::map([("type", kind.into()), ("spec", spec)]);
        let numbers = |fields: &[(&str, i64)]| {
            Value::map(fields.iter().map(|&(name, number)| (name, number.into())))
        };
        let (flag, begin_search, find_keys) = match self {
            Self::AfterKeyword(keyword) => {
                let search = [
                    ("keyword", keyword.into()),
                    ("startfrom", Value::Integer(2)),
                ];
                let one_key = numbers(&[("lastkey", 0), ("keystep", 1), ("limit", 0)]);
                (
                    "RO",
                    typed("keyword", Value::map(search)),
                    typed("range", one_key),
                )
            }
            Self::Counted => {
                let counted = numbers(&[("keynumidx", 0), ("firstkey", 1), ("keystep", 1)]);
                (
                    "RW",
                    typed("index", numbers(&[("index", 2)])),
                    typed("keynum", counted),
                )
            }
            Self::None | Self::First | Self::All | Self::Alternate => return Value::Set(Vec::new()),
        };
        Value::Set(vec![Value::map([
            ("flags", Value::flags([flag])),
            ("begin_search", begin_search),
            ("find_keys", find_keys),
        ])])
    }
}
