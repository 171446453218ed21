//! Where a store is. No text made here holds a password.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use url::Url;

use super::Dialect;
use crate::model::{Invalid, require};

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct StoreUrl(pub(super) Location);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Location {
    Sqlite(PathBuf),
    Postgres(Url),
    MySql(Url),
}

// The drivers ignore other options, so a mistyped `sslmode` would go unnoticed. One of them also
// logs the value, which may be a password.
const POSTGRES_OPTIONS: &str = "sslmode sslrootcert sslcert sslkey host hostaddr port dbname user password \
                                application_name options statement-cache-capacity";
const MYSQL_OPTIONS: &str =
    "ssl-mode ssl-ca ssl-cert ssl-key socket user password statement-cache-capacity";

const ENCODE: &str = "percent-encode any of / ? # @ & in its password";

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
            "postgres" | "postgresql" => Location::Postgres(server(text, POSTGRES_OPTIONS)?),
            "mysql" | "mariadb" => {
                let url = server(text, MYSQL_OPTIONS)?;
                require!(
                    url.path().len() > 1,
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

fn server(text: &str, options: &str) -> Result<Url, Invalid> {
    let url = Url::parse(text)
        .map_err(|why| Invalid(format!("the store's URL is wrong ({why}); {ENCODE}")))?;
    // In these cases part of a password was taken for something else, and would be shown.
    require!(
        url.fragment().is_none() && !url.path().contains('@'),
        "the store's URL is wrong; {ENCODE}"
    );
    require!(
        url.query_pairs()
            .all(|(key, _)| options.split(' ').any(|known| known == key)),
        "the store's URL has an unknown option; it takes {}",
        options.replace(' ', ", ")
    );
    Ok(url)
}

impl TryFrom<String> for StoreUrl {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = match &self.0 {
            Location::Sqlite(path) => return write!(f, "sqlite://{}", path.display()),
            Location::Postgres(url) | Location::MySql(url) => url,
        };
        let mut shown = url.clone();
        if url.password().is_some() {
            shown.set_password(Some("***")).map_err(|()| fmt::Error)?;
        }
        if url.query_pairs().any(|(key, _)| key == "password") {
            let others = url.query_pairs().filter(|(key, _)| key != "password");
            shown
                .query_pairs_mut()
                .clear()
                .extend_pairs(others)
                .append_pair("password", "***");
        }
        f.write_str(shown.as_str())
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
