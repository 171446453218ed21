//! `idgen check`: every reason for which a node would refuse to start, but for a taken port.

use super::backend;
use crate::clock::Clock;
use crate::config::Config;
use crate::node::report;
use crate::server::Tls;
use crate::snowflake::Keeper;

/// Writes nothing.
pub async fn run(config: &Config) -> anyhow::Result<()> {
    config.check_exposure()?;
    config.passwords.read()?;
    config.tls.clone().map(Tls::load).transpose()?;
    let (keeper, _) =
        Keeper::new(config.snowflakes.clone(), config.segments.site, Clock::system(), &mut rand::rng())?;
    println!("configuration: ok");

    if let Some(path) = config.missing_default_store() {
        println!("store: {} will be created at the first start", path.display());
        return Ok(keeper.check_layouts(None).map(drop)?);
    }
    let deployment = backend::open(config).await?;
    deployment.ledger().await?;
    println!("store: ok, {}", config.store.url);

    let view = match deployment.pairing().await? {
        Some(pairing) => Some(pairing.view().await?),
        None => None,
    };
    keeper.check_layouts(view.as_ref())?;
    let nodes = view.map_or(Ok(0), |view| report::live(&view).map(|nodes| nodes.len()))?;
    let name = config.coordinator.as_ref().map_or("the store".into(), ToString::to_string);
    println!("coordinator: ok, {name}; live nodes: {nodes}");
    Ok(())
}
