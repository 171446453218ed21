//! Starts a node, serves from it, and stops it on a signal.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Context;
use futures_util::future::OptionFuture;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::backend;
use super::signals::{Request, Signals};
use crate::access::Users;
use crate::api;
use crate::clock::Clock;
use crate::config::{AccountSource, Cluster, Config};
use crate::failover;
use crate::http::{self, Metrics};
use crate::issue::Issuer;
use crate::net::{Address, Bound, ConnectionLimit, Listener, Tls};
use crate::node::slots::{Endpoint, Slots};
use crate::node::{Driver, Node, NodeError, Parts};
use crate::redis::{self, ClusterPort, Service};

/// Descriptors that clients may not use up, so that the store and HTTP always have theirs.
const RESERVED_DESCRIPTORS: u64 = 64;

pub async fn run(mut config: Config, init: bool) -> anyhow::Result<()> {
    config.check_exposure()?;
    let users = Arc::new(Users::default());
    users.replace(config.accounts.read()?);
    let tls = config.tls.clone().map(Tls::load).transpose()?.map(Arc::new);
    let bound = config
        .listen
        .iter()
        .map(|address| bind(address, "--listen"))
        .collect::<Result<Vec<_>, _>>()?;
    let api = config
        .api
        .as_ref()
        .map(|address| bind(address, "--api"))
        .transpose()?;
    let (cluster, advertised) = config
        .cluster
        .as_ref()
        .map(bind_cluster)
        .transpose()?
        .unzip();
    let http = match &config.http {
        Some(address) => Some((bind(address, "--http")?, Metrics::install()?)),
        None => None,
    };
    let mut signals = Signals::install()?;

    let creates = init || config.missing_default_store().is_some();
    let deployment = if creates {
        backend::create(&config).await?
    } else {
        backend::open(&config).await?
    };
    let start = Node::start(Parts {
        deployment,
        settings: config.node,
        clock: Clock::system(),
        rng: rand::make_rng(),
        host: gethostname::gethostname().to_string_lossy().into_owned(),
        address: bound[0].address()?.to_string(),
        advertised,
    });
    let (node, driver) = match until_stopped(start, &mut signals).await? {
        Some(started) => started,
        None => return Ok(()),
    };
    let (stop_server, stop_node) = (CancellationToken::new(), CancellationToken::new());
    let mut driver = tokio::spawn(driver.run(stop_node.clone()));
    let version = env!("CARGO_PKG_VERSION");
    info!(version, store = %config.store.url, node = %node.token(), "started");

    let slots = node.slots.clone();
    let issuer = Issuer::new(node, config.issuing);
    let connections = ConnectionLimit::new(fit_descriptors(config.max_connections)?);
    let service = Service::new(
        issuer.clone(),
        users.clone(),
        connections.clone(),
        config.redis,
    );
    let (addresses, listeners): (Vec<_>, Vec<_>) = bound
        .into_iter()
        .map(|bound| listen(bound, "--listen"))
        .collect::<Result<_, _>>()?;
    let mut servers = JoinSet::new();
    if let Some(bound) = api {
        let (address, listener) = listen(bound, "--api")?;
        let service = api::Service {
            issuer: issuer.clone(),
            users: users.clone(),
            anonymous_user: config.api_anonymous,
            connections: connections.clone(),
            tls: tls.clone(),
        };
        servers.spawn(api::serve(listener, service, stop_server.clone()));
        info!(%address, "serving the API");
    }
    let draining = CancellationToken::new();
    if let Some((bound, metrics)) = http {
        let (address, listener) = listen(bound, "--http")?;
        let store = scheme(&config.store.url);
        let http_config = http::Config {
            issuer,
            users: users.clone(),
            connections,
            metrics,
            tls: tls.clone(),
            draining: draining.clone(),
            coordinator: config
                .coordinator
                .as_ref()
                .map_or_else(|| store.clone(), scheme),
            store,
        };
        // It ends with the process, so that the whole of a shutdown can be watched.
        tokio::spawn(http::serve(listener, http_config));
        info!(%address, "serving HTTP");
    }
    let mut cluster_port = None;
    if let Some((bound, slots)) = cluster.zip(slots.clone()) {
        let (address, listener) = listen(bound, "--cluster")?;
        cluster_port = Some(ClusterPort { listener, slots });
        info!(%address, "serving cluster clients");
    }
    for address in &addresses {
        info!(%address, "listening");
    }
    servers.spawn(redis::serve(
        listeners,
        cluster_port,
        tls.clone(),
        service,
        stop_server.clone(),
    ));

    loop {
        tokio::select! {
            request = signals.next() => match request {
                Request::Reload => reload(&mut config.accounts, &users, tls.as_deref()),
                Request::Stop => break,
            },
            ended = &mut driver => return Ok(ended??),
        }
    }
    draining.cancel();
    info!("stopping");
    let stop = async {
        let leave_cluster = OptionFuture::from(slots.as_deref().map(Slots::leave));
        tokio::join!(tokio::time::sleep(config.shutdown_delay), leave_cluster);
        stop_server.cancel();
        servers.join_all().await;
        stop_node.cancel();
        driver.await
    };
    tokio::select! {
        stopped = stop => stopped??,
        () = signals.stop() => {
            anyhow::bail!("stopped at once by a second signal, so the unissued IDs are skipped")
        }
    }
    info!("stopped");
    Ok(())
}

/// Starts the node, unless a signal stops it first.
async fn until_stopped(
    start: impl Future<Output = Result<(Arc<Node>, Driver), NodeError>>,
    signals: &mut Signals,
) -> Result<Option<(Arc<Node>, Driver)>, NodeError> {
    let mut start = pin!(start);
    tokio::select! {
        started = &mut start => return started.map(Some),
        () = signals.stop() => {}
    }
    // A node that is only pausing can still leave cleanly. One that waits out a doubt cannot.
    if let Ok(started) = timeout(2 * failover::PAUSE, start).await {
        let stop = CancellationToken::new();
        stop.cancel();
        started?.1.run(stop).await?;
    }
    info!("stopped");
    Ok(None)
}

fn bind(address: &Address, flag: &str) -> anyhow::Result<Bound> {
    address
        .bind()
        .map_err(|error| anyhow::anyhow!("{} ({error})", cannot_listen(address, flag)))
}

/// Also returns the address to advertise, which may have a port that the system chose.
fn bind_cluster(cluster: &Cluster) -> anyhow::Result<(Bound, Endpoint)> {
    let bound = bind(&cluster.listen, "--cluster")?;
    let advertised = cluster.advertised(bound.address()?)?;
    Ok((bound, advertised))
}

fn listen(bound: Bound, flag: &str) -> anyhow::Result<(Address, Listener)> {
    let address = bound.address()?;
    let listener = bound
        .listen()
        .with_context(|| cannot_listen(&address, flag))?;
    Ok((address, listener))
}

fn scheme(url: &impl ToString) -> String {
    url.to_string()
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect()
}

fn cannot_listen(address: &Address, flag: &str) -> String {
    format!(
        "cannot listen on {address}; stop what is using it, or choose another address with {flag}"
    )
}

/// Raises the limit on open files, and returns how many connections fit under it.
fn fit_descriptors(wanted: usize) -> anyhow::Result<usize> {
    let limit =
        rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    let room = limit.saturating_sub(RESERVED_DESCRIPTORS).max(limit / 4) as usize;
    if room < wanted {
        warn!(
            "the limit of {limit} open files leaves room for only {room} connections; \
             raise it with `ulimit -n`"
        );
    }
    Ok(room.min(wanted))
}

/// What cannot be read stays as it was.
fn reload(source: &mut AccountSource, users: &Users, tls: Option<&Tls>) {
    let outcomes = [
        source.reread_users(),
        source.read().map(|accounts| users.replace(accounts)),
        tls.map_or(Ok(()), Tls::reload),
    ];
    if outcomes.iter().all(Result::is_ok) {
        info!("reloaded users, passwords and certificates");
    }
    for error in outcomes.into_iter().filter_map(Result::err) {
        warn!("could not reload, so what was in use stays: {error:#}");
    }
}
