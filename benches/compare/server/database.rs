//! A database server on the server's core, where SQLite's work is done too.

use std::time::Duration;

use anyhow::Result;
use testkit::Proxy;
use testkit::services::{self, SqlServer};

use crate::machine::Cores;

/// Which database keeps idgen's tags.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Postgres,
    Mariadb,
    /// Each round trip takes 20 ms.
    DistantPostgres,
    /// Each round trip takes 50 ms.
    SlowPostgres,
}

/// A running database server, with an empty database for idgen.
pub struct Database {
    pub url: String,
    _proxy: Option<Proxy>,
    database: services::Database,
}

impl Database {
    pub fn start(cores: Cores, store: Store) -> Result<Self> {
        cores.start_on(&[cores.server], || {
            let server = if store == Store::Mariadb {
                SqlServer::mysql(&[])
            } else {
                SqlServer::postgres(&[])
            };
            let database = server.database();
            let delay = match store {
                Store::Postgres | Store::Mariadb => None,
                Store::DistantPostgres => Some(Duration::from_millis(20)),
                Store::SlowPostgres => Some(Duration::from_millis(50)),
            };
            let (mut url, mut proxy) = (database.url(), None);
            if let Some(delay) = delay {
                let proxy = proxy.insert(Proxy::to(server.port()));
                proxy.delay_requests(delay);
                url = database.url_via(proxy.port());
            }
            Ok(Self {
                url,
                _proxy: proxy,
                database,
            })
        })
    }

    /// How many clients PostgreSQL has, besides the one that asks.
    pub fn connections(&self) -> usize {
        let others = "SELECT 1 FROM pg_stat_activity \
                      WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
        self.database.sql(others).len()
    }
}
