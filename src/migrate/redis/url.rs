//! Where a Redis is. No text made here holds a password.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Invalid, require};
use crate::net::pem::ClientFiles;

const FORM: &str = "a Redis URL is redis://[user:password@]host:6379, or rediss:// for TLS with \
    the options ca, cert and key; percent-encode any of / ? # @ in its password";

/// The address of a Redis, with how to log in to it.
pub struct RedisUrl {
    pub(super) host: String,
    pub(super) port: u16,
    /// The arguments of `AUTH`, if there are any.
    pub(super) login: Vec<Vec<u8>>,
    pub(super) tls: Option<ClientFiles>,
}

impl FromStr for RedisUrl {
    type Err = Invalid;

    /// A database's number is accepted and has no effect: the same key may be higher in another.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed = || Invalid(FORM.into());
        let url = Url::parse(text).map_err(|_| malformed())?;
        let database = url.path().trim_start_matches('/');
        require!(
            url.fragment().is_none() && database.bytes().all(|byte| byte.is_ascii_digit()),
            "{FORM}"
        );
        let files = ClientFiles::from_query(url.query().unwrap_or_default())
            .map_err(|why| Invalid(format!("a Redis URL {why}")))?;
        let tls = match url.scheme() {
            "redis" if url.query().is_none() => None,
            "rediss" => Some(files),
            _ => return Err(malformed()),
        };
        let login = [url.username(), url.password().unwrap_or_default()].into_iter();
        Ok(Self {
            host: url.host_str().ok_or_else(malformed)?.into(),
            port: url.port().unwrap_or(6379),
            login: login
                .filter(|part| !part.is_empty())
                .map(|part| percent_decode_str(part).collect())
                .collect(),
            tls,
        })
    }
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match self.tls {
            Some(_) => "rediss",
            None => "redis",
        };
        write!(f, "{scheme}://{}:{}", self.host, self.port)
    }
}
