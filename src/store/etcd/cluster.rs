//! Reaches etcd: keeps to one endpoint while it works, and then moves on to the next.
//!
//! The client's own balancing would go on sending a share of the calls to a dead endpoint.

use std::error::Error as _;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Certificate, Client, ConnectOptions, Error, GetOptions, Identity, TlsOptions};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::url::EtcdUrl;
use crate::net::pem::ClientFiles;
use crate::store::{StoreError, TIMEOUT};

// etcd gives these the same gRPC codes as other errors, so only their words tell them apart.
const AUTH_IS_OFF: &str = "authentication is not enabled";
const NO_LOGIN: &str = "user name is empty";
const STALE_TOKEN: [&str; 3] = [
    "invalid auth token",
    "revision of auth store is old",
    NO_LOGIN,
];

// The codes of gRPC.
const INVALID_ARGUMENT: i32 = 3;
const PERMISSION_DENIED: i32 = 7;
const FAILED_PRECONDITION: i32 = 9;

/// Whether a call may be sent again after an unknown outcome.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Freely,
    Never,
}

/// The endpoints of one etcd, and the connection to the one in use.
pub struct Cluster {
    url: EtcdUrl,
    /// Without the login.
    options: ConnectOptions,
    link: Mutex<Arc<Link>>,
}

/// A connection to one endpoint, made at first use and given up at the first failure.
struct Link {
    endpoint: usize,
    client: OnceCell<Client>,
}

enum Failure {
    /// The login has to be renewed, and the call had no effect.
    StaleToken(String),
    /// The member does not serve this call, as a learner does not, and the call had no effect.
    Declined(String),
    Unavailable(String),
    Rejected(String),
}

impl Cluster {
    pub fn new(url: &EtcdUrl) -> Result<Self, StoreError> {
        // A member that is cut off from its leader then says so at once.
        let mut options = ConnectOptions::new()
            .with_require_leader(true)
            .with_connect_timeout(TIMEOUT);
        if let Some(tls) = &url.tls {
            options = options.with_tls(tls_options(tls)?);
        }
        Ok(Self {
            url: url.clone(),
            options,
            link: Mutex::new(Link::to(0)),
        })
    }

    pub async fn call<T, F>(
        &self,
        repeat: Repeat,
        call: impl Fn(Client) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let endpoints = self.url.endpoints.len();
        // A silent endpoint leaves time to ask another.
        let timeout = if endpoints > 1 { TIMEOUT / 2 } else { TIMEOUT };
        let mut tried = 0;
        let mut renewed = false;
        loop {
            let link = self.link.lock().clone();
            let (failure, may_repeat) = match self.client(&link, timeout).await {
                Err(failure) => (failure, true),
                Ok(client) => {
                    let timeout = if repeat == Repeat::Freely {
                        timeout
                    } else {
                        TIMEOUT
                    };
                    match within(timeout, call(client)).await {
                        Ok(answer) => return Ok(answer),
                        Err(failure @ Failure::Declined(_)) => (failure, true),
                        Err(failure) => (failure, repeat == Repeat::Freely),
                    }
                }
            };
            let explain = |why| self.explain(&link, why);
            match failure {
                Failure::StaleToken(_) if !renewed => {
                    self.replace(&link, link.endpoint);
                    renewed = true;
                }
                Failure::StaleToken(why) if why.contains(NO_LOGIN) => {
                    self.replace(&link, link.endpoint);
                    return Err(StoreError::Rejected(explain(check_login(&why))));
                }
                Failure::StaleToken(why) | Failure::Declined(why) | Failure::Unavailable(why) => {
                    self.replace(&link, (link.endpoint + 1) % endpoints);
                    tried += 1;
                    if !may_repeat || tried == endpoints {
                        return Err(StoreError::Unavailable(explain(why)));
                    }
                }
                Failure::Rejected(why) => {
                    self.replace(&link, link.endpoint);
                    return Err(StoreError::Rejected(explain(why)));
                }
            }
        }
    }

    /// Connecting succeeds even on a closed port, so only an answer to a read shows that the
    /// endpoint works. A call that cannot be repeated is thus not spent on a dead one.
    async fn client(&self, link: &Link, timeout: Duration) -> Result<Client, Failure> {
        let connect = || async {
            let mut client = self.log_in(&self.url.endpoints[link.endpoint]).await?;
            client
                .get(
                    self.url.prefix.as_str(),
                    Some(GetOptions::new().with_count_only()),
                )
                .await?;
            Ok(client)
        };
        // etcd makes the check of a password slow on purpose.
        let timeout = if self.url.login.is_some() {
            TIMEOUT
        } else {
            timeout
        };
        within(timeout, link.client.get_or_try_init(connect))
            .await
            .cloned()
    }

    /// A login is kept for later while authentication is off, so that it can be turned on under
    /// running nodes.
    async fn log_in(&self, endpoint: &str) -> Result<Client, Error> {
        if let Some((user, password)) = &self.url.login {
            let options = self.options.clone().with_user(user, password);
            match Client::connect([endpoint], Some(options)).await {
                Err(Error::GRpcStatus(status)) if status.message().contains(AUTH_IS_OFF) => {}
                outcome => return outcome,
            }
        }
        Client::connect([endpoint], Some(self.options.clone())).await
    }

    fn explain(&self, link: &Link, mut why: String) -> String {
        if let Some(files) = &self.url.tls {
            why = files.explain(&why, "ca");
        }
        format!("etcd at {}: {why}", self.url.endpoints[link.endpoint])
    }

    /// Of the calls that fail together, only the first moves on.
    fn replace(&self, failed: &Arc<Link>, endpoint: usize) {
        let mut link = self.link.lock();
        if Arc::ptr_eq(&link, failed) {
            *link = Link::to(endpoint);
        }
    }
}

impl Link {
    fn to(endpoint: usize) -> Arc<Self> {
        Arc::new(Self {
            endpoint,
            client: OnceCell::new(),
        })
    }
}

async fn within<T>(
    timeout: Duration,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    match tokio::time::timeout(timeout, call).await {
        Ok(outcome) => outcome.map_err(classify),
        Err(_) => Err(Failure::Unavailable(format!(
            "no answer within {timeout:?}"
        ))),
    }
}

fn classify(error: Error) -> Failure {
    let status = match error {
        Error::GRpcStatus(status) => status,
        // These arise from the settings alone, before anything is sent.
        Error::TransportError(_) | Error::InvalidUri(_) | Error::InvalidArgs(_) => {
            return Failure::Rejected(format!(
                "{error}; check the URL, and that its files are in PEM form"
            ));
        }
        _ => return Failure::Unavailable(error.to_string()),
    };
    let cause = std::iter::successors(status.source(), |&cause| cause.source()).last();
    let why = cause.map_or_else(|| status.message().into(), ToString::to_string);
    if STALE_TOKEN.iter().any(|words| why.contains(words)) {
        return Failure::StaleToken(why);
    }
    match i32::from(status.code()) {
        PERMISSION_DENIED => Failure::Rejected(check_login(&why)),
        INVALID_ARGUMENT if why.contains("authentication") => Failure::Rejected(check_login(&why)),
        INVALID_ARGUMENT => Failure::Rejected(why),
        FAILED_PRECONDITION => Failure::Declined(why),
        _ => Failure::Unavailable(why),
    }
}

fn check_login(why: &str) -> String {
    format!(
        "{why}; check the URL's user and password, and that user's right to read and write the \
         prefix"
    )
}

fn tls_options(files: &ClientFiles) -> Result<TlsOptions, StoreError> {
    let refuse = |why: String| StoreError::Rejected(format!("{why}; correct the etcd URL"));
    files.load().map_err(|why| refuse(why.0))?;
    let read = |path: &Path| {
        std::fs::read(path).map_err(|why| refuse(format!("cannot read {}: {why}", path.display())))
    };
    let options = match &files.ca {
        Some(ca) => TlsOptions::new().ca_certificate(Certificate::from_pem(read(ca)?)),
        None => TlsOptions::new().with_webpki_roots(),
    };
    Ok(match (&files.cert, &files.key) {
        (Some(cert), Some(key)) => options.identity(Identity::from_pem(read(cert)?, read(key)?)),
        _ => options,
    })
}
