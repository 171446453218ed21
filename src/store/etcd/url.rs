//! Where etcd is. No text made here holds a password.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::{Url, form_urlencoded};

use crate::model::{Invalid, require};

const FORM: &str = "an etcd URL is etcd://[user:password@]host:2379,host:2379/prefix, or etcds:// for TLS \
                    with the options ca, cert and key; percent-encode any of / ? # @ in its password";

/// `etcd://[user:password@]h1:2379,h2:2379/prefix`, or `etcds://..[?ca=FILE&cert=FILE&key=FILE]`.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct EtcdUrl {
    /// The user and the password.
    pub(super) login: Option<(String, String)>,
    /// Each is `host:port`.
    pub(super) endpoints: Vec<String>,
    /// Begins and ends with a slash, so that `/idgen` does not take in the keys of `/idgen2`.
    pub(super) prefix: String,
    pub(super) tls: Option<Tls>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Tls {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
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
            "etcds" => Some(tls(query)?),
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

fn tls(query: &str) -> Result<Tls, Invalid> {
    let mut tls = Tls::default();
    for (option, path) in form_urlencoded::parse(query.as_bytes()) {
        let file = match &*option {
            "ca" => &mut tls.ca,
            "cert" => &mut tls.cert,
            "key" => &mut tls.key,
            _ => return Err(malformed()),
        };
        *file = Some(PathBuf::from(&*path));
    }
    require!(
        tls.cert.is_some() == tls.key.is_some(),
        "an etcd URL has both of cert and key, or neither"
    );
    Ok(tls)
}

impl TryFrom<String> for EtcdUrl {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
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
        let files = self
            .tls
            .iter()
            .flat_map(|tls| [("ca", &tls.ca), ("cert", &tls.cert), ("key", &tls.key)]);
        for (at, (option, path)) in files
            .filter_map(|(option, path)| Some((option, path.as_ref()?)))
            .enumerate()
        {
            write!(
                f,
                "{}{option}={}",
                if at == 0 { '?' } else { '&' },
                path.display()
            )?;
        }
        Ok(())
    }
}

impl fmt::Debug for EtcdUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
