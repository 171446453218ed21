//! One user's tags and rights.

use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::TagPattern;
use crate::model::Tag;

/// An effect that a user's requests may have. Reading the user's own tags needs no right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// To take IDs, snowflakes and UUIDs.
    Draw,
    /// To make a tag come to exist.
    Create,
    /// To raise or alter a tag that exists.
    Change,
}

/// A name, with the tags that it may use and what it may do with them.
#[derive(Debug, Default, PartialEq)]
pub struct User {
    name: String,
    tags: Vec<TagPattern>,
    has_every_tag: bool,
    rights: [bool; Right::ALL.len()],
}

/// A user at an address, for whom a request is carried out. The default one may do nothing.
#[derive(Debug, Default)]
pub struct Actor {
    pub user: Arc<User>,
    pub address: String,
}

/// Why a user may not do something.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Denied {
    #[error("user '{user}' may not use tag '{tag}', which is not among the user's tags")]
    Tag { user: String, tag: Tag },
    #[error("user '{user}' may not {}; that needs the right '{right}'", right.effect())]
    Right { user: String, right: Right },
    #[error("user '{user}' may not do this; it needs all rights, on the tags \"*\"")]
    Restricted { user: String },
}

impl Right {
    pub const ALL: [Self; 3] = [Self::Draw, Self::Create, Self::Change];

    fn effect(self) -> &'static str {
        match self {
            Self::Draw => "take IDs",
            Self::Create => "create a tag, and this one does not exist",
            Self::Change => "raise or alter a tag",
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Draw => "draw",
            Self::Create => "create",
            Self::Change => "change",
        })
    }
}

impl User {
    /// The name of whoever gives no name, as in Redis.
    pub const DEFAULT_NAME: &str = "default";

    pub fn new(name: &str, tags: Vec<TagPattern>, rights: &[Right]) -> Self {
        Self {
            name: name.into(),
            has_every_tag: tags.contains(&TagPattern::new("*")),
            tags,
            rights: Right::ALL.map(|right| rights.contains(&right)),
        }
    }

    /// Whoever gives a shared password, or needs none.
    pub fn unrestricted() -> Arc<Self> {
        // HTTP asks for it on every request.
        static USER: LazyLock<Arc<User>> = LazyLock::new(|| {
            let every_tag = vec![TagPattern::new("*")];
            Arc::new(User::new(User::DEFAULT_NAME, every_tag, &Right::ALL))
        });
        USER.clone()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn has(&self, right: Right) -> bool {
        self.rights[right as usize]
    }

    #[inline]
    pub fn has_tag(&self, tag: &[u8]) -> bool {
        self.has_every_tag || self.tags.iter().any(|pattern| pattern.matches(tag))
    }

    pub fn has_every_tag(&self) -> bool {
        self.has_every_tag
    }

    pub fn is_unrestricted(&self) -> bool {
        self.has_every_tag && !self.rights.contains(&false)
    }

    #[inline]
    pub fn require(&self, right: Right) -> Result<(), Denied> {
        if self.has(right) {
            return Ok(());
        }
        Err(self.lacks(right))
    }

    #[inline]
    pub fn require_tag(&self, tag: &Tag) -> Result<(), Denied> {
        if self.has_tag(tag.as_bytes()) {
            return Ok(());
        }
        Err(Denied::Tag {
            user: self.name.clone(),
            tag: tag.clone(),
        })
    }

    pub fn require_unrestricted(&self) -> Result<(), Denied> {
        if self.is_unrestricted() {
            return Ok(());
        }
        Err(Denied::Restricted {
            user: self.name.clone(),
        })
    }

    #[cold]
    pub fn lacks(&self, right: Right) -> Denied {
        Denied::Right {
            user: self.name.clone(),
            right,
        }
    }
}
