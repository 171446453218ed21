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
    /// Each round trip takes 50 ms.
    SlowPostgres,
}

/// A running database server, with an empty database for idgen.
pub struct Database {
    pub url: String,
    _proxy: Option<Proxy>,
    _database: services::Database,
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
            if store != Store::SlowPostgres {
                return Ok(Self {
                    url: database.url(),
                    _proxy: None,
                    _database: database,
                });
            }
            let proxy = Proxy::to(server.port());
            proxy.delay_requests(Duration::from_millis(50));
            Ok(Self {
                url: database.url_via(proxy.port()),
                _proxy: Some(proxy),
                _database: database,
            })
        })
    }
}
