//! A database server on the server's core, where SQLite's work is done too.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use testkit::services::{self, SqlServer};

use super::delay::Delay;
use crate::machine::Cores;

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Postgres,
    Mariadb,
    /// Each round trip takes 50 ms.
    SlowPostgres,
}

pub struct Database {
    pub url: String,
    _delay: Option<Delay>,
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
                    _delay: None,
                    _database: database,
                });
            }
            let delay = Delay::start(
                (Ipv4Addr::LOCALHOST, server.port()).into(),
                Duration::from_millis(50),
            )?;
            Ok(Self {
                url: database.url_via(delay.address()?.port()),
                _delay: Some(delay),
                _database: database,
            })
        })
    }
}
