//! The store and the coordinator on SQLite, PostgreSQL, MySQL and MariaDB.
//!
//! Every call is one explicit transaction, and nothing is reported as written until `COMMIT` has
//! returned. The databases share all of the logic, and differ only in their [`Dialect`].

mod connection;
mod count;
mod dialect;
mod durable;
mod entries;
mod failure;
mod file;
pub mod foreign;
mod hazard;
mod keys;
mod listing;
mod load;
mod locks;
mod origin;
mod pool;
mod rows;
mod save;
mod schema;
mod session;
mod setup;
mod survey;
mod tags;
mod url;
mod warning;

use std::thread;

use tokio::runtime::Builder;
use tracing::warn;

use self::dialect::Dialect;
use self::failure::Failure;
use self::file::History;
pub use self::hazard::Hazard;
use self::locks::StuckRows;
use self::pool::{Lane, Pool};
use self::rows::CounterTable;
pub use self::url::StoreUrl;
use super::{StoreError, Table};

/// Which store to open, and what to accept of it.
#[derive(Clone, Debug)]
pub struct Settings {
    pub url: StoreUrl,
    pub table: Table,
    pub allow_unsafe: Vec<Hazard>,
    /// The most connections that are open at once. It is at least 2.
    pub connections: usize,
}

/// A [`Store`](super::Store) and a [`Coordinator`](super::Coordinator) in one SQL database.
pub struct SqlStore {
    pool: Pool,
    counters: CounterTable,
    stuck_rows: StuckRows,
    allow_unsafe: Vec<Hazard>,
    /// Only SQLite uses this.
    history: History,
}

impl SqlStore {
    /// Creates what is missing, then opens the store. Safe to repeat, and to run concurrently.
    pub async fn init(settings: &Settings) -> Result<Self, StoreError> {
        setup::create(settings)
            .await
            .map_err(|failure| failure.at_start(&settings.url))?;
        Self::open(settings).await
    }

    /// Creates nothing, and refuses a store that is not fit to serve from.
    pub async fn open(settings: &Settings) -> Result<Self, StoreError> {
        setup::open(settings)
            .await
            .map_err(|failure| failure.at_start(&settings.url))
    }

    /// The ways of losing commits that leave this store's origin as it is, in words for operators.
    pub async fn blind_spots(&self) -> Result<Vec<&'static str>, StoreError> {
        let durable = self.begin_durable(Lane::WriteTags).await?;
        let origin = durable.origin();
        durable.release().await?;
        Ok(origin::blind_spots(self.dialect(), &origin))
    }

    fn dialect(&self) -> Dialect {
        self.counters.dialect
    }
}

/// A SQLite file must be closed on every way out of the program, errors included: otherwise its
/// latest commits stay in its log, and it looks as it does after a crash. So this waits for that.
/// It uses a thread and a runtime of its own, since the caller's may be shutting down.
impl Drop for SqlStore {
    fn drop(&mut self) {
        if self.dialect() != Dialect::Sqlite {
            return;
        }
        let close = || {
            let runtime = Builder::new_current_thread().enable_time().build();
            let runtime = runtime.map_err(|why| Failure::Unavailable(why.to_string()))?;
            let outcome = runtime.block_on(self.close_history());
            runtime.block_on(self.pool.close());
            outcome
        };
        if let Ok(Err(cause)) = thread::scope(|scope| scope.spawn(close).join()) {
            warn!(%cause, "the store could not be closed cleanly");
        }
    }
}
