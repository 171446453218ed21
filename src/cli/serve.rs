//! Starts a node, serves from it, and stops it on a signal.

use std::sync::Arc;

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::backend::Backend;
use crate::clock::Clock;
use crate::command::{Passwords, Service};
use crate::config::{Config, PasswordSource};
use crate::node::{Node, Parts};
use crate::server::{self, Address, Bound, Tls};

/// Descriptors that clients may not use up, so that the store can always be reached.
const RESERVED_DESCRIPTORS: u64 = 64;

pub async fn run(mut config: Config, init: bool) -> anyhow::Result<()> {
    config.check_exposure()?;
    let passwords = Passwords::default();
    passwords.replace(&config.passwords.read()?);
    let tls = config.tls.clone().map(Tls::load).transpose()?.map(Arc::new);
    let bound =
        config.listen.iter().map(|address| bind(address, "--listen")).collect::<Result<Vec<_>, _>>()?;
    let mut signals = Signals::install()?;

    let first_start = config.default_store.as_ref().is_some_and(|path| !path.exists());
    let backend =
        if init || first_start { Backend::create(&config).await? } else { Backend::open(&config).await? };
    let (node, driver) = Node::start(Parts {
        store: backend.store.clone(),
        pairing: backend.pair().await?,
        clock: Clock::system(),
        rng: rand::make_rng(),
        host: gethostname::gethostname().to_string_lossy().into_owned(),
        address: bound[0].address()?.to_string(),
        segments: config.segments,
        snowflakes: config.snowflakes,
    })
    .await?;
    let (stop_server, stop_node) = (CancellationToken::new(), CancellationToken::new());
    let driver = tokio::spawn(driver.run(stop_node.clone()));
    info!(version = env!("CARGO_PKG_VERSION"), store = %config.store.url, node = %node.token(), "started");

    config.commands.max_connections = fit_descriptors(config.commands.max_connections)?;
    let service = Service::new(node, passwords, config.commands);
    let mut listeners = Vec::new();
    for bound in bound {
        let address = bound.address()?;
        listeners.push(bound.listen().with_context(|| cannot_listen(&address, "--listen"))?);
        info!(%address, "listening");
    }
    let server = tokio::spawn(server::serve(listeners, tls.clone(), service.clone(), stop_server.clone()));

    while signals.next().await == Request::Reload {
        reload(&config.passwords, &service.passwords, tls.as_deref());
    }
    info!("stopping");
    let stop = async {
        tokio::time::sleep(config.shutdown_delay).await;
        stop_server.cancel();
        server.await?;
        stop_node.cancel();
        driver.await
    };
    tokio::select! {
        stopped = stop => stopped?,
        () = async { while signals.next().await == Request::Reload {} } => {
            anyhow::bail!("stopped at once by a second signal, so the unissued IDs are skipped")
        }
    }
    info!("stopped");
    Ok(())
}

fn bind(address: &Address, flag: &str) -> anyhow::Result<Bound> {
    address.bind().map_err(|error| anyhow::anyhow!("{} ({error})", cannot_listen(address, flag)))
}

fn cannot_listen(address: &Address, flag: &str) -> String {
    format!("cannot listen on {address}; stop what is using it, or choose another address with {flag}")
}

/// Raises the limit on open files, and returns how many connections fit under it.
fn fit_descriptors(wanted: usize) -> anyhow::Result<usize> {
    let limit = rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    let room = limit.saturating_sub(RESERVED_DESCRIPTORS).max(limit / 4) as usize;
    if room < wanted {
        warn!(
            "the limit of {limit} open files leaves room for only {room} connections; raise it with `ulimit -n`"
        );
    }
    Ok(room.min(wanted))
}

/// What cannot be read stays as it was.
fn reload(source: &PasswordSource, passwords: &Passwords, tls: Option<&Tls>) {
    let outcomes = [source.read().map(|read| passwords.replace(&read)), tls.map_or(Ok(()), Tls::reload)];
    if outcomes.iter().all(Result::is_ok) {
        info!("reloaded passwords and certificates");
    }
    for error in outcomes.into_iter().filter_map(Result::err) {
        warn!("could not reload, so what was in use stays: {error:#}");
    }
}

#[derive(PartialEq, Eq)]
enum Request {
    Reload,
    Stop,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hang_up: Signal,
}

impl Signals {
    fn install() -> std::io::Result<Self> {
        // A limit on file size is then a full disk, not the end of the process.
        let _ignored = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
        })
    }

    async fn next(&mut self) -> Request {
        tokio::select! {
            _ = self.terminate.recv() => Request::Stop,
            _ = self.interrupt.recv() => Request::Stop,
            _ = self.hang_up.recv() => Request::Reload,
        }
    }
}
