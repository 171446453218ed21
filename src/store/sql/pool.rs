//! Connections, lent out one transaction at a time.
//!
//! A transaction owns its connection and gives it back only once it has ended well. After an error,
//! a timeout or a cancellation the connection is dropped, and the database rolls back.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::connection::{Connection, Param, Row, in_time};
use super::dialect::Access;
use super::failure::Failure;
use super::{Dialect, StoreUrl, warning};
use crate::store::ServerId;

/// A firewall may have forgotten a connection that was idle for longer.
const MAX_IDLE: Duration = Duration::from_secs(60);

/// Each kind of work queues for its own connections, so that none waits behind another.
#[derive(Clone, Copy)]
pub enum Lane {
    ReadTags,
    WriteTags,
    ReadEntries,
    WriteEntries,
}

pub struct Pool {
    url: StoreUrl,
    /// Each with the time of its last use, the latest last.
    idle: Mutex<Vec<(Connection, Instant)>>,
    tag_readers: Semaphore,
    tag_writers: Semaphore,
    coordinators: Semaphore,
}

pub struct Transaction<'a> {
    pub server: ServerId,
    connection: Connection,
    pool: &'a Pool,
    _turn: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(url: &StoreUrl) -> Self {
        Self {
            url: url.clone(),
            idle: Mutex::default(),
            tag_readers: Semaphore::new(3),
            // SQLite has one writer, and a queue here is fairer and quicker than its busy handler.
            tag_writers: Semaphore::new(if url.is_networked() { 8 } else { 1 }),
            coordinators: Semaphore::new(4),
        }
    }

    pub async fn begin(&self, lane: Lane) -> Result<Transaction<'_>, Failure> {
        let (queue, access) = match lane {
            Lane::ReadTags => (&self.tag_readers, Access::Read),
            Lane::WriteTags => (&self.tag_writers, Access::Write),
            Lane::ReadEntries => (&self.coordinators, Access::Read),
            Lane::WriteEntries if self.url.is_networked() => (&self.coordinators, Access::Write),
            Lane::WriteEntries => (&self.tag_writers, Access::Write),
        };
        let _turn = in_time(queue.acquire())
            .await?
            .expect("the queue is never closed");
        if let Some(mut connection) = self.take_idle() {
            match self.start(&mut connection, access).await {
                Ok(server) => {
                    return Ok(Transaction {
                        server,
                        connection,
                        pool: self,
                        _turn,
                    });
                }
                // The server may have restarted, or its name may lead to another by now.
                Err(Failure::Unavailable(_)) if self.url.is_networked() => {}
                Err(failure) => return Err(failure),
            }
        }
        let mut connection = Connection::open(&self.url).await?;
        let server = self.start(&mut connection, access).await?;
        Ok(Transaction {
            server,
            connection,
            pool: self,
            _turn,
        })
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, used)| used.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn start(
        &self,
        connection: &mut Connection,
        access: Access,
    ) -> Result<ServerId, Failure> {
        let rows = connection
            .fetch(&self.url.dialect().begin(access), &[])
            .await;
        self.watch(rows.and_then(
            |rows| match rows.first().map(|row| (row.text(0), row.text(1))) {
                Some((Some("off"), Some(server))) => Ok(ServerId(server.into())),
                _ => Err(Failure::Unavailable(
                    "the database server is read-only".into(),
                )),
            },
        ))
    }

    /// What broke one connection has probably broken the idle ones too.
    fn watch<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        if let Err(Failure::Timeout | Failure::Unavailable(_) | Failure::Setup(_)) = outcome {
            self.idle.lock().clear();
        }
        outcome
    }
}

/// SQLite moves its log into the main file as the last connection closes. Left to their threads,
/// the closes would race the process's exit, and a copy of that file would lack the latest leases.
impl Drop for Pool {
    fn drop(&mut self) {
        for (connection, _) in self.idle.get_mut().drain(..) {
            if let Connection::Sqlite(connection) = connection {
                let _ = futures_executor::block_on(sqlx::Connection::close(connection));
            }
        }
    }
}

impl Transaction<'_> {
    pub async fn fetch(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        self.pool.watch(self.connection.fetch(sql, params).await)
    }

    pub async fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64, Failure> {
        self.pool.watch(self.connection.execute(sql, params).await)
    }

    /// Commits, in the same round trip as the `last` statements, which each end in a semicolon.
    /// If one of them fails, the rest do not run.
    pub async fn commit(self, last: &str) -> Result<(), Failure> {
        let sql = format!("{last}COMMIT");
        if self.pool.url.dialect() != Dialect::Postgres {
            return self.end(&sql).await;
        }
        match warning::listen(self.end(&sql)).await {
            (Ok(()), true) => Err(Failure::Unavailable(
                "PostgreSQL warned that the commit may not be replicated".into(),
            )),
            (outcome, _) => outcome,
        }
    }

    /// Ends a transaction that wrote nothing. To commit its row locks would cost an fsync.
    pub async fn release(self) -> Result<(), Failure> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, sql: &str) -> Result<(), Failure> {
        self.execute(
            &format!("{sql}{}", self.pool.url.dialect().after_end()),
            &[],
        )
        .await?;
        self.pool
            .idle
            .lock()
            .push((self.connection, Instant::now()));
        Ok(())
    }
}
