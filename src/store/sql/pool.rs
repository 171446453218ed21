//! Connections, lent out one transaction at a time.
//!
//! A transaction owns its connection and gives it back only once it has ended well. After an error,
//! a timeout or a cancellation the connection is dropped, and the database rolls back.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::StoreUrl;
use super::connection::{Param, Role, Row, in_time};
use super::dialect::Access;
use super::failure::Failure;
use super::file::OpenFile;
use super::session::{Begun, Session};
use super::survey::Findings;
use crate::store::ServerId;

/// A firewall may have forgotten a connection that was idle for longer.
const MAX_IDLE: Duration = Duration::from_secs(60);

/// Each kind of work has a queue of its own, so that none waits behind a flood of another.
#[derive(Clone, Copy)]
pub enum Lane {
    ReadTags,
    WriteTags,
    ReadEntries,
    WriteEntries,
}

/// The connections to one database.
pub struct Pool {
    url: StoreUrl,
    least_role: Role,
    /// Each with the time of its last use, the latest last.
    idle: Mutex<Vec<(Session, Instant)>>,
    tag_readers: Semaphore,
    tag_writers: Semaphore,
    coordinators: Semaphore,
    /// A connection is opened only if none is idle, so this bounds the idle ones too.
    connections: Semaphore,
}

/// An open transaction, which is rolled back if it is dropped.
pub struct Transaction<'a> {
    pub server: ServerId,
    /// As they were when the transaction began.
    pub findings: Findings,
    session: Session,
    pool: &'a Pool,
    _permits: [SemaphorePermit<'a>; 2],
}

impl Pool {
    /// `connections` is the most that are open at once, and at least 2.
    pub fn new(url: &StoreUrl, connections: usize) -> Self {
        Self {
            url: url.clone(),
            least_role: Role::Primary,
            idle: Mutex::default(),
            // Clients can keep these busy, so they leave half to the leaser and the heartbeat.
            tag_readers: Semaphore::new(connections / 2),
            // SQLite has one writer, and a queue here is fairer and quicker than its busy handler.
            tag_writers: Semaphore::new(if url.is_networked() { connections } else { 1 }),
            coordinators: Semaphore::new(connections),
            connections: Semaphore::new(connections),
        }
    }

    /// For a database that is only read, and so may be read-only for this user.
    pub fn for_reading(url: &StoreUrl) -> Self {
        Self {
            least_role: Role::ReadOnlyPrimary,
            ..Self::new(url, 2)
        }
    }

    pub async fn begin(&self, lane: Lane) -> Result<Transaction<'_>, Failure> {
        let (transaction, _) = self.begin_and_select(lane, "NULL").await?;
        Ok(transaction)
    }

    /// Also returns the text of an SQL expression, which costs no round trip of its own.
    pub async fn begin_and_select(
        &self,
        lane: Lane,
        expression: &str,
    ) -> Result<(Transaction<'_>, Option<String>), Failure> {
        let (queue, access) = match lane {
            Lane::ReadTags => (&self.tag_readers, Access::Read),
            Lane::WriteTags => (&self.tag_writers, Access::Write),
            Lane::ReadEntries => (&self.coordinators, Access::Read),
            Lane::WriteEntries if self.url.is_networked() => (&self.coordinators, Access::Write),
            Lane::WriteEntries => (&self.tag_writers, Access::Write),
        };
        let permits = [wait_in(queue).await?, wait_in(&self.connections).await?];
        let (session, begun) = self.begin_on_any(access, expression).await?;
        let transaction = Transaction {
            server: begun.server,
            findings: begun.findings,
            session,
            pool: self,
            _permits: permits,
        };
        Ok((transaction, begun.selected))
    }

    /// Runs a statement that cannot be part of a transaction.
    pub async fn fetch_between_transactions(&self, sql: &str) -> Result<Vec<Row>, Failure> {
        let _permit = wait_in(&self.connections).await?;
        let mut session = match self.take_idle().await {
            Some(session) => session,
            None => Session::open(&self.url).await?,
        };
        let rows = self.drop_idle_on_error(session.connection.fetch(sql, &[]).await)?;
        self.give_back(session);
        Ok(rows)
    }

    /// Closes the idle connections.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for (session, _) in idle {
            session.close().await;
        }
    }

    async fn begin_on_any(
        &self,
        access: Access,
        expression: &str,
    ) -> Result<(Session, Begun), Failure> {
        if let Some(mut session) = self.take_idle().await {
            match self.drop_idle_on_error(session.begin(access, self.least_role, expression).await)
            {
                Ok(begun) => return Ok((session, begun)),
                // The server may have restarted, its name may lead to another by now, or it may no
                // longer answer all of this connection's survey.
                Err(Failure::Unavailable(_) | Failure::Rejected(_)) if self.url.is_networked() => {}
                Err(failure) => return Err(failure),
            }
        }
        let mut session = Session::open(&self.url).await?;
        let begun =
            self.drop_idle_on_error(session.begin(access, self.least_role, expression).await)?;
        Ok((session, begun))
    }

    async fn take_idle(&self) -> Option<Session> {
        let (session, _) = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, used)| used.elapsed() < MAX_IDLE);
            idle.pop()?
        };
        if session.has_lost_its_file() {
            session.close().await;
            self.close().await;
            return None;
        }
        Some(session)
    }

    fn give_back(&self, session: Session) {
        self.idle.lock().push((session, Instant::now()));
    }

    /// What broke one connection has probably broken the idle ones too.
    fn drop_idle_on_error<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        if let Err(Failure::Timeout | Failure::Unavailable(_) | Failure::Setup(_)) = outcome {
            self.idle.lock().clear();
        }
        outcome
    }
}

async fn wait_in(queue: &Semaphore) -> Result<SemaphorePermit<'_>, Failure> {
    let permit = in_time(queue.acquire()).await?;
    Ok(permit.expect("the queue is never closed"))
}

impl<'a> Transaction<'a> {
    pub fn pool(&self) -> &'a Pool {
        self.pool
    }

    /// The SQLite file that the transaction is on.
    pub fn file(&self) -> Option<&OpenFile> {
        self.session.file.as_ref()
    }

    pub async fn fetch(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        let outcome = self.session.connection.fetch(sql, params).await;
        self.pool.drop_idle_on_error(outcome)
    }

    pub async fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64, Failure> {
        let outcome = self.session.connection.execute(sql, params).await;
        self.pool.drop_idle_on_error(outcome)
    }

    /// Commits, in the same round trip as the `last` statements, which each end in their only
    /// semicolon. If one of them fails, the rest do not run.
    ///
    /// A commit counts only if the database is still as it was found when the transaction began.
    pub async fn commit(mut self, last: &str) -> Result<(), Failure> {
        let before = &self.findings;
        let outcome = self.session.commit(last, before).await;
        let after = self.pool.drop_idle_on_error(outcome)?;
        let is_replaced =
            self.session.has_lost_its_file() || after.origin.differs_from(&before.origin);
        self.pool.give_back(self.session);
        if is_replaced {
            return Err(Failure::Unavailable(
                "the store was replaced during a commit".into(),
            ));
        }
        after.refuse_hazards(&before.hazards)
    }

    /// Ends a transaction that wrote nothing. To commit its row locks would cost an fsync.
    pub async fn release(mut self) -> Result<(), Failure> {
        self.pool
            .drop_idle_on_error(self.session.roll_back().await)?;
        self.pool.give_back(self.session);
        Ok(())
    }
}
