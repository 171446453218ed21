//! The URL of a database server, as hosting providers hand it out.
//!
//! The drivers ignore an option that they do not know, so a mistyped `sslmode` would go unnoticed.
//! One of them also logs its value, which may be a password. So every option is sorted here: it is
//! the driver's, or idgen honours it, or it is refused with the reason.

use std::time::Duration;

use url::{Position, Url};

use super::super::Dialect;
use crate::model::{Invalid, require};
use crate::net::pem::ClientFiles;
use crate::store::TIMEOUT;

const POSTGRES_OPTIONS: &str = "sslmode, sslrootcert, sslcert, sslkey, channel_binding, \
    connect_timeout, target_session_attrs, host, hostaddr, port, dbname, user, password, \
    application_name, options, statement-cache-capacity";
const MYSQL_OPTIONS: &str = "ssl-mode, ssl-ca, ssl-cert, ssl-key, connect_timeout, socket, user, \
    password, statement-cache-capacity";

const ENCODE: &str = "percent-encode any of / ? # @ & in its password";

/// One database, on one of several hosts.
#[derive(Clone, PartialEq, Eq)]
pub struct ServerUrl {
    /// One for each host, with only the options that are the driver's.
    pub hosts: Vec<Url>,
    pub tls_files: ClientFiles,
    /// What the options imply, whatever the TLS mode says.
    pub least_check: CertificateCheck,
    pub connect_timeout: Duration,
    /// The whole URL, without its password.
    pub shown: String,
}

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CertificateCheck {
    Nothing,
    Authority,
    AuthorityAndHost,
}

impl ServerUrl {
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, Invalid> {
        let given = one_for_each_host(text)?;
        let mut server = Self {
            hosts: Vec::new(),
            tls_files: ClientFiles::default(),
            least_check: CertificateCheck::Nothing,
            connect_timeout: TIMEOUT,
            shown: shown(&given),
        };
        let mut for_driver = Vec::new();
        for (option, value) in given[0].query_pairs() {
            match server.read_option(dialect, &option, &value)? {
                Owner::Driver => for_driver.push((option, value)),
                Owner::Idgen => {}
                Owner::Nobody => return Err(unknown_option(&given[0], dialect, &option)),
            }
        }
        for mut url in given.iter().cloned() {
            url.query_pairs_mut().clear().extend_pairs(&for_driver);
            server.hosts.push(url);
        }
        Ok(server)
    }

    fn read_option(&mut self, dialect: Dialect, name: &str, value: &str) -> Result<Owner, Invalid> {
        use Dialect::{MySql, Postgres};
        match (dialect, name, value) {
            // The driver cannot bind a login to its channel. A full check of the certificate keeps
            // out the same attacker.
            (Postgres, "sslrootcert", "system")
            | (Postgres, "channel_binding", "require")
            | (MySql, "sslaccept", "strict") => {
                self.least_check = CertificateCheck::AuthorityAndHost;
            }
            (Postgres, "sslrootcert", _) | (MySql, "ssl-ca", _) => {
                self.least_check = self.least_check.max(CertificateCheck::Authority);
                self.tls_files.ca = Some(value.into());
                return Ok(Owner::Driver);
            }
            (Postgres, "sslcert", _) | (MySql, "ssl-cert", _) => {
                self.tls_files.cert = Some(value.into());
                return Ok(Owner::Driver);
            }
            (Postgres, "sslkey", _) | (MySql, "ssl-key", _) => {
                self.tls_files.key = Some(value.into());
                return Ok(Owner::Driver);
            }
            (_, "connect_timeout", _) => self.connect_timeout = connect_timeout(value)?,
            // These ask for what idgen does anyway.
            (Postgres, "target_session_attrs", "any" | "read-write" | "primary")
            | (Postgres, "channel_binding" | "gssencmode", "disable" | "prefer")
            | (Postgres, "sslnegotiation", "postgres")
            | (Postgres, "pgbouncer", "true")
            | (MySql, "charset", "utf8mb4") => {}
            (Postgres, "target_session_attrs", _) => {
                let why = "can only be any, read-write or primary, since a standby's counters lag";
                return Err(refuse(name, why));
            }
            (Postgres, "channel_binding", _) => {
                return Err(refuse(name, "can only be disable, prefer or require"));
            }
            (Postgres, "gssencmode" | "sslnegotiation", _) => {
                let why = "asks for what idgen's driver cannot do; use sslmode=verify-full instead";
                return Err(refuse(name, why));
            }
            (Postgres, "host" | "hostaddr" | "port", _) if value.contains(',') => {
                let why = "takes one value; list several hosts as in postgres://user@a,b:5433/ids";
                return Err(refuse(name, why));
            }
            _ if options(dialect).split(", ").any(|known| known == name) => {
                return Ok(Owner::Driver);
            }
            _ => return Ok(Owner::Nobody),
        }
        Ok(Owner::Idgen)
    }
}

/// Who acts on an option.
enum Owner {
    Driver,
    Idgen,
    Nobody,
}

/// Takes `scheme://login@a,b/rest` apart.
fn one_for_each_host(text: &str) -> Result<Vec<Url>, Invalid> {
    let start = text.find("://").map_or(0, |at| at + "://".len());
    let end = text[start..]
        .find(['/', '?', '#'])
        .map_or(text.len(), |at| start + at);
    let start = text[start..end]
        .rfind('@')
        .map_or(start, |at| start + at + 1);
    let parse = |host: &str| {
        let url = Url::parse(&[&text[..start], host, &text[end..]].concat())
            .map_err(|why| Invalid(format!("the store's URL is wrong ({why}); {ENCODE}")))?;
        // In these cases part of a password was taken for something else, and would be shown.
        require!(
            url.fragment().is_none() && !url.path().contains('@'),
            "the store's URL is wrong; {ENCODE}"
        );
        Ok(url)
    };
    text[start..end].split(',').map(parse).collect()
}

/// The host and the port, as they were given.
pub fn address(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn shown(given: &[Url]) -> String {
    let first = &given[0];
    let mut url = first.clone();
    if first.password().is_some() {
        url.set_password(Some("***"))
            .expect("it has a password already");
    }
    if first.query_pairs().any(|(name, _)| name == "password") {
        let others = first.query_pairs().filter(|(name, _)| name != "password");
        url.query_pairs_mut()
            .clear()
            .extend_pairs(others)
            .append_pair("password", "***");
    }
    let hosts: Vec<_> = given.iter().map(address).collect();
    [
        &url[..Position::BeforeHost],
        &hosts.join(","),
        &url[Position::AfterPort..],
    ]
    .concat()
}

/// To other clients 0 means no limit, which would let one silent host stop a node for good.
fn connect_timeout(seconds: &str) -> Result<Duration, Invalid> {
    match seconds.parse::<u16>() {
        Ok(0) => Ok(TIMEOUT),
        Ok(seconds) => Ok(Duration::from_secs(seconds.into())),
        Err(_) => Err(refuse("connect_timeout", "is a whole number of seconds")),
    }
}

fn options(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Postgres => POSTGRES_OPTIONS,
        _ => MYSQL_OPTIONS,
    }
}

fn refuse(option: &str, why: &str) -> Invalid {
    Invalid(format!("{option} in the store's URL {why}"))
}

/// The option is named only where it cannot be the tail of a password.
fn unknown_option(url: &Url, dialect: Dialect, option: &str) -> Invalid {
    let known = options(dialect);
    let may_be_secret = url.query().is_some_and(|query| query.contains('@'))
        || url.query_pairs().any(|(name, _)| name == "password");
    Invalid(if may_be_secret {
        format!("the store's URL has an unknown option; {ENCODE}, and use only {known}")
    } else {
        format!("the store's URL has the unknown option {option:?}; it takes {known}")
    })
}
