//! The counter that a team writes for itself on PostgreSQL.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use sqlx::{Connection, PgConnection};
use tokio::runtime::{Builder, Runtime};

use crate::figure::{Figure, Sample, percentiles};
use crate::machine::Cores;
use crate::server::{Database, Store};

/// A row in PostgreSQL, with the connections that update it.
pub struct Counter {
    connections: Vec<PgConnection>,
    runtime: Runtime,
    _database: Database,
}

impl Counter {
    pub fn start(cores: Cores, connections: usize) -> Result<Self> {
        let database = Database::start(cores, Store::Postgres)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let connect = (0..connections).map(|_| PgConnection::connect(&database.url));
        let mut connections = runtime.block_on(try_join_all(connect))?;
        let create = "CREATE TABLE counter (tag text PRIMARY KEY, id bigint NOT NULL);
                      INSERT INTO counter VALUES ('order', 0)";
        runtime.block_on(sqlx::raw_sql(create).execute(&mut connections[0]))?;
        Ok(Self {
            connections,
            runtime,
            _database: database,
        })
    }

    pub fn round(&mut self, length: Duration) -> Result<Sample> {
        let start = Instant::now();
        let clients = self
            .connections
            .iter_mut()
            .map(|connection| count(connection, start + length));
        let latencies = self.runtime.block_on(try_join_all(clients))?.concat();
        let rate = latencies.len() as f64 / start.elapsed().as_secs_f64();
        let mut sample = percentiles(latencies);
        sample.insert(Figure::Rate, rate);
        Ok(sample)
    }
}

async fn count(connection: &mut PgConnection, end: Instant) -> Result<Vec<Duration>> {
    let (mut latencies, mut last) = (Vec::new(), 0);
    while let sent = Instant::now()
        && sent < end
    {
        let update = "UPDATE counter SET id = id + 1 WHERE tag = 'order' RETURNING id";
        // `fetch_one` would return before the commit.
        let ids: Vec<i64> = sqlx::query_scalar(update)
            .fetch_all(&mut *connection)
            .await?;
        ensure!(ids.len() == 1 && ids[0] > last, "{ids:?} came after {last}");
        last = ids[0];
        latencies.push(sent.elapsed());
    }
    Ok(latencies)
}
