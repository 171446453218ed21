//! Where etcd is. No text made here holds a password.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Invalid, require};
use crate::net::pem::ClientFiles;

const FORM: &str = "an etcd URL is etcd://[user:password@]host:2379,host:2379/prefix, or etcds:// \
    for TLS with the options ca, cert and key; percent-encode any of / ? # @ in its password";

/// `etcd://[user:password@]h1:2379,h2:2379/prefix`, or `etcds://..[?ca=FILE&cert=FILE&key=FILE]`.
#[derive(Clone, PartialEq, Eq)]
pub struct EtcdUrl {
    /// The user and the password.
    pub(super) login: Option<(String, String)>,
    /// Each is `host:port`.
    pub(super) endpoints: Vec<String>,
    /// Begins and ends with a slash, so that `/idgen` does not take in the keys of `/idgen2`.
    pub(super) prefix: String,
    pub(super) tls: Option<ClientFiles>,
}

impl FromStr for EtcdUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        // In these cases part of a password was taken for something else, and would be shown.
        require!(
            !text.contains('#') && !path.contains('@') && !query.contains('@'),
            "{FORM}"
        );
        let (login, hosts) = match authority.rsplit_once('@') {
            Some((userinfo, hosts)) => (Some(login(userinfo).ok_or_else(malformed)?), hosts),
            None => (None, authority),
        };
        let endpoints = hosts
            .split(',')
            .map(endpoint)
            .collect::<Option<_>>()
            .ok_or_else(malformed)?;
        let tls = match scheme.to_ascii_lowercase().as_str() {
            "etcd" if query.is_empty() => None,
            "etcds" => Some(
                ClientFiles::from_query(query)
                    .map_err(|why| Invalid(format!("an etcd URL {why}")))?,
            ),
            _ => return Err(malformed()),
        };
        let prefix = match path.trim_matches('/') {
            "" => "/idgen/".into(),
            path => format!("/{path}/"),
        };
        Ok(Self {
            login,
            endpoints,
            prefix,
            tls,
        })
    }
}

fn malformed() -> Invalid {
    Invalid(FORM.into())
}

fn login(userinfo: &str) -> Option<(String, String)> {
    let decode = |text| {
        percent_decode_str(text)
            .decode_utf8()
            .ok()
            .map(String::from)
    };
    let (user, password) = userinfo.split_once(':')?;
    Some((decode(user)?, decode(password)?))
}

fn endpoint(host: &str) -> Option<String> {
    let url = Url::parse(&format!("etcd://{host}")).ok()?;
    Some(format!(
        "{}:{}",
        url.host_str()?,
        url.port().unwrap_or(2379)
    ))
}

impl fmt::Display for EtcdUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.tls.is_some() {
            "etcds://"
        } else {
            "etcd://"
        })?;
        if let Some((user, _)) = &self.login {
            write!(f, "{user}:***@")?;
        }
        write!(
            f,
            "{}{}",
            self.endpoints.join(","),
            self.prefix.trim_end_matches('/')
        )?;
        let query = self
            .tls
            .as_ref()
            .map(ClientFiles::to_query)
            .unwrap_or_default();
        if !query.is_empty() {
            write!(f, "?{query}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for EtcdUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
