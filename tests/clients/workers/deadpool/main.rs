//! deadpool-redis's counter. ../mod.rs describes the protocol.

use std::error::Error;
use std::time::Duration;
use std::{env, future};

use deadpool_redis::redis::AsyncCommands;
use deadpool_redis::{Config, Pool, Runtime};

async fn draw(pool: &Pool, key: &str) -> Result<i64, Box<dyn Error>> {
    Ok(pool.get().await?.incr(key, 1).await?)
}

/// A pool hides a failed health check by connecting anew, so look for that.
async fn assert_recycles(pool: &Pool) {
    let first: i64 = pool.get().await.unwrap().client_id().await.unwrap();
    assert_eq!(pool.get().await.unwrap().client_id().await, Ok(first));
}

async fn work(worker: usize, pool: Pool, key: String) {
    let pause = Duration::from_millis(env::var("PAUSE_MS").unwrap().parse().unwrap());
    assert_recycles(&pool).await;
    loop {
        match draw(&pool, &key).await {
            Ok(id) => println!("deadpool {worker} returned {id}"),
            Err(error) => println!("deadpool {worker} failed {error}"),
        }
        tokio::time::sleep(pause).await;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for (worker, target) in env::var("WORKERS")?.split(' ').enumerate() {
        let (prefix, url) = target.split_once('@').ok_or("no URL")?;
        let pool = Config::from_url(url).create_pool(Some(Runtime::Tokio1))?;
        runtime.spawn(work(worker, pool, format!("{prefix}:deadpool")));
    }
    runtime.block_on(future::pending())
}
