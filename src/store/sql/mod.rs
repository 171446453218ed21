//! The store and the coordinator on SQLite, PostgreSQL, MySQL and MariaDB.
//!
//! Every call is one explicit transaction, and nothing is reported as written until `COMMIT` has
//! returned. The databases share all of the logic, and differ only in their [`Dialect`].

mod connection;
mod dialect;
mod entries;
mod failure;
pub mod foreign;
mod hazard;
mod load;
mod pool;
mod rows;
mod save;
mod schema;
mod setup;
mod tags;
mod url;
mod warning;

use self::dialect::Dialect;
pub use self::hazard::Hazard;
use self::pool::Pool;
use self::rows::CounterTable;
pub use self::url::StoreUrl;
use super::{StoreError, Table};

#[derive(Clone, Debug)]
pub struct Settings {
    pub url: StoreUrl,
    pub table: Table,
    pub allow_unsafe: Vec<Hazard>,
}

pub struct SqlStore {
    pool: Pool,
    counters: CounterTable,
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

    fn dialect(&self) -> Dialect {
        self.counters.dialect
    }
}
