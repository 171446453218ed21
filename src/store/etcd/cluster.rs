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

use super::url::{EtcdUrl, Tls};
use crate::store::{StoreError, TIMEOUT};

/// Whether a call may be sent again after an unknown outcome.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Freely,
    Never,
}

pub struct Cluster {
    url: EtcdUrl,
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
    Unavailable(String),
    Rejected(String),
}

impl Cluster {
    pub fn new(url: &EtcdUrl) -> Result<Self, StoreError> {
        // A member that is cut off from its leader then says so at once.
        let mut options = ConnectOptions::new()
            .with_require_leader(true)
            .with_connect_timeout(TIMEOUT);
        if let Some((user, password)) = &url.login {
            options = options.with_user(user, password);
        }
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
        let patience = if endpoints > 1 { TIMEOUT / 2 } else { TIMEOUT };
        let (mut tried, mut renewed) = (0, false);
        loop {
            let link = self.link.lock().clone();
            let (failure, may_repeat) = match self.client(&link, patience).await {
                Err(failure) => (failure, true),
                Ok(client) => {
                    let patience = if repeat == Repeat::Freely {
                        patience
                    } else {
                        TIMEOUT
                    };
                    match within(patience, call(client)).await {
                        Ok(answer) => return Ok(answer),
                        Err(failure) => (failure, repeat == Repeat::Freely),
                    }
                }
            };
            let explain = |why| format!("etcd at {}: {why}", self.url.endpoints[link.endpoint]);
            match failure {
                Failure::StaleToken(_) if !renewed => {
                    self.replace(&link, link.endpoint);
                    renewed = true;
                }
                Failure::StaleToken(why) | Failure::Unavailable(why) => {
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
    async fn client(&self, link: &Link, patience: Duration) -> Result<Client, Failure> {
        let connect = || async {
            let endpoint = &self.url.endpoints[link.endpoint];
            let mut client = Client::connect([endpoint], Some(self.options.clone())).await?;
            client
                .get(
                    self.url.prefix.as_str(),
                    Some(GetOptions::new().with_count_only()),
                )
                .await?;
            Ok(client)
        };
        // etcd makes the check of a password slow on purpose.
        let patience = if self.url.login.is_some() {
            TIMEOUT
        } else {
            patience
        };
        within(patience, link.client.get_or_try_init(connect))
            .await
            .cloned()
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
    patience: Duration,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    match tokio::time::timeout(patience, call).await {
        Ok(outcome) => outcome.map_err(classify),
        Err(_) => Err(Failure::Unavailable(format!(
            "no answer within {patience:?}"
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
    if why.contains("invalid auth token") || why.contains("revision of auth store is old") {
        return Failure::StaleToken(why);
    }
    match i32::from(status.code()) {
        // gRPC's INVALID_ARGUMENT, PERMISSION_DENIED and FAILED_PRECONDITION
        3 | 7 | 9 => Failure::Rejected(format!(
            "{why}; check the URL's user and password, and that user's right to read and write the prefix"
        )),
        _ => Failure::Unavailable(why),
    }
}

fn tls_options(tls: &Tls) -> Result<TlsOptions, StoreError> {
    let read = |path: &Path| {
        std::fs::read(path).map_err(|why| {
            StoreError::Rejected(format!(
                "cannot read {} ({why}); correct the etcd URL",
                path.display()
            ))
        })
    };
    let options = match &tls.ca {
        Some(ca) => TlsOptions::new().ca_certificate(Certificate::from_pem(read(ca)?)),
        None => TlsOptions::new().with_webpki_roots(),
    };
    Ok(match (&tls.cert, &tls.key) {
        (Some(cert), Some(key)) => options.identity(Identity::from_pem(read(cert)?, read(key)?)),
        _ => options,
    })
}
