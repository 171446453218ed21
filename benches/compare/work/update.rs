//! The counter that a team writes for itself on PostgreSQL.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use sqlx::{Connection, PgConnection};
use tokio::runtime::{Builder, Runtime};

use crate::figure::{Figure, Sample, percentiles};
use crate::machine::Cores;
use crate::server::{Database, Store};

/// How a number is taken.
#[derive(Clone, Copy)]
pub enum Sql {
    /// One `UPDATE .. RETURNING`.
    Update,
    /// A transaction that also inserts a key with the number.
    UpdateAndInsert,
}

/// A row in PostgreSQL, with the connections that update it.
pub struct Counter {
    sql: Sql,
    connections: Vec<PgConnection>,
    runtime: Runtime,
    _database: Database,
}

impl Counter {
    pub fn start(cores: Cores, sql: Sql, connections: usize) -> Result<Self> {
        let database = Database::start(cores, Store::Postgres)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let connect = (0..connections).map(|_| PgConnection::connect(&database.url));
        let mut connections = runtime.block_on(try_join_all(connect))?;
        let create = "CREATE TABLE counter (tag text PRIMARY KEY, id bigint NOT NULL);
                      CREATE TABLE keys (key text PRIMARY KEY, id bigint NOT NULL);
                      INSERT INTO counter VALUES ('order', 0)";
        runtime.block_on(sqlx::raw_sql(create).execute(&mut connections[0]))?;
        Ok(Self {
            sql,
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
            .map(|connection| count(connection, self.sql, start + length));
        let latencies = self.runtime.block_on(try_join_all(clients))?.concat();
        let rate = latencies.len() as f64 / start.elapsed().as_secs_f64();
        let mut sample = percentiles(latencies);
        sample.insert(Figure::Rate, rate);
        Ok(sample)
    }
}

async fn count(connection: &mut PgConnection, sql: Sql, end: Instant) -> Result<Vec<Duration>> {
    let (mut latencies, mut last) = (Vec::new(), 0);
    while let sent = Instant::now()
        && sent < end
    {
        let id = match sql {
            Sql::Update => update(connection).await?,
            Sql::UpdateAndInsert => update_and_insert(connection).await?,
        };
        ensure!(id > last, "{id} came after {last}");
        last = id;
        latencies.push(sent.elapsed());
    }
    Ok(latencies)
}

async fn update(connection: &mut PgConnection) -> Result<i64> {
    let update = "UPDATE counter SET id = id + 1 WHERE tag = 'order' RETURNING id";
    // `fetch_one` would return before the commit.
    let ids: Vec<i64> = sqlx::query_scalar(update).fetch_all(connection).await?;
    ensure!(ids.len() == 1, "the update gave {ids:?}");
    Ok(ids[0])
}

async fn update_and_insert(connection: &mut PgConnection) -> Result<i64> {
    let mut transaction = connection.begin().await?;
    let id = update(&mut transaction).await?;
    let insert = sqlx::query("INSERT INTO keys VALUES ($1, $2)");
    let insert = insert.bind(format!("{id:016x}")).bind(id);
    insert.execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(id)
}
