//! Where a store is. No text made here holds a password.

mod server;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub(super) use self::server::{CertificateCheck, ServerUrl, address};
use super::Dialect;
use crate::model::{Invalid, require};

/// A SQLite file, or a database on a server.
#[derive(Clone, PartialEq, Eq)]
pub struct StoreUrl(pub(super) Location);

/// Which kind of database a URL names, and where it is.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Location {
    Sqlite(PathBuf),
    Postgres(ServerUrl),
    MySql(ServerUrl),
}

impl StoreUrl {
    pub fn sqlite(path: &Path) -> Self {
        Self(Location::Sqlite(path.into()))
    }

    /// Whether there is a database server, which can restart or fail over.
    pub fn is_networked(&self) -> bool {
        self.dialect() != Dialect::Sqlite
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self.0 {
            Location::Sqlite(_) => Dialect::Sqlite,
            Location::Postgres(_) => Dialect::Postgres,
            Location::MySql(_) => Dialect::MySql,
        }
    }
}

impl FromStr for StoreUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let location = match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => Location::Sqlite(file(rest)?),
            "postgres" | "postgresql" => {
                Location::Postgres(ServerUrl::parse(text, Dialect::Postgres)?)
            }
            "mysql" | "mariadb" => {
                let url = ServerUrl::parse(text, Dialect::MySql)?;
                require!(
                    url.hosts[0].path().len() > 1,
                    "the store's URL needs a database, as in mysql://user@host/ids"
                );
                Location::MySql(url)
            }
            _ => {
                let forms =
                    "sqlite://PATH, postgres://user@host/database or mysql://user@host/database";
                return Err(Invalid(format!("a store's URL is {forms}")));
            }
        };
        Ok(Self(location))
    }
}

fn file(path: &str) -> Result<PathBuf, Invalid> {
    require!(
        !path.is_empty() && !path.contains(":memory:") && !path.contains("mode=memory"),
        "an in-memory store would forget its IDs; name a file, as in sqlite://ids.db"
    );
    require!(
        !path.contains('?'),
        "a SQLite URL takes no options; give only the path, as in sqlite://ids.db"
    );
    Ok(path.into())
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Location::Postgres(server) | Location::MySql(server) => f.write_str(&server.shown),
        }
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
