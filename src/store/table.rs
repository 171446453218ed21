//! The tables in which counters can be kept.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::Invalid;

/// The table that holds the counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    /// idgen's own `IdGen`.
    #[default]
    Idgen,
    /// An existing `leaf_alloc`, shared with running Leaf servers.
    Leaf,
}

impl Table {
    /// Its name in the database.
    pub const fn sql_name(self) -> &'static str {
        match self {
            Self::Idgen => "IdGen",
            Self::Leaf => "leaf_alloc",
        }
    }

    pub const fn tag_column(self) -> &'static str {
        match self {
            Self::Idgen => "tag",
            Self::Leaf => "biz_tag",
        }
    }

    /// How far the stored `max_id` is past the last ID reserved. Leaf stores the first free one.
    pub const fn offset(self) -> u64 {
        match self {
            Self::Idgen => 0,
            Self::Leaf => 1,
        }
    }
}

impl FromStr for Table {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        match name {
            "idgen" => Ok(Self::Idgen),
            "leaf" => Ok(Self::Leaf),
            _ => Err(Invalid("the table is idgen or leaf".into())),
        }
    }
}
