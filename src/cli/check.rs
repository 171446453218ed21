//! `idgen check`: every reason for which a node would refuse to start, but for a taken port.

use super::backend;
use super::output::say;
use crate::clock::Clock;
use crate::config::Config;
use crate::failover;
use crate::net::Tls;
use crate::node::report;
use crate::snowflake::WorkerClaims;
use crate::store::sql::SqlStore;

/// Writes nothing.
pub async fn run(config: &Config) -> anyhow::Result<()> {
    config.check_exposure()?;
    config.accounts.read()?;
    config.tls.clone().map(Tls::load).transpose()?;
    let (claims, _) = WorkerClaims::new(
        config.node.snowflakes.clone(),
        config.node.segments.site,
        Clock::system(),
        &mut rand::rng(),
    )?;
    say!("configuration: ok");

    if let Some(path) = config.missing_default_store() {
        say!(
            "store: {} will be created at the first start",
            path.display()
        );
        return Ok(claims.check_layouts(None)?);
    }
    let deployment = backend::open(config).await?;
    failover::check(&deployment.read_meta().await?)?;
    say!("store: ok, {}", config.store.url);
    let blind_spots = SqlStore::open(&config.store).await?.blind_spots().await?;
    say!(
        "what cannot be noticed, and needs `idgen raise` before a node starts: {}",
        blind_spots.join("; ")
    );

    let snapshot = match deployment.coordinator().await? {
        Some(coordinator) => Some(coordinator.snapshot().await?),
        None => None,
    };
    claims.check_layouts(snapshot.as_ref())?;
    let nodes = match &snapshot {
        Some(snapshot) => report::live(snapshot)?.len(),
        None => 0,
    };
    let name = config
        .coordinator
        .as_ref()
        .map_or("the store".into(), ToString::to_string);
    say!("coordinator: ok, {name}; live nodes: {nodes}");
    Ok(())
}
