//! A second connection to a node's SQLite file, to look inside it or to keep the node waiting.

use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{ConnectOptions, Row};
use tokio::runtime::{Builder, Runtime};

use crate::support::{Idgen, PATIENCE};

pub const FILE: &str = "ids.db";

/// Settings whose store is `FILE`, already made.
pub fn named_store() -> Idgen {
    let idgen = Idgen::new().flag("--store", format!("sqlite://{FILE}"));
    idgen.run("init").success();
    idgen
}

pub struct Database {
    connection: SqliteConnection,
    runtime: Runtime,
}

impl Database {
    pub fn of(idgen: &Idgen) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let options = SqliteConnectOptions::new()
            .filename(idgen.home().join(FILE))
            .busy_timeout(PATIENCE);
        Self {
            connection: runtime.block_on(options.connect()).unwrap(),
            runtime,
        }
    }

    pub fn execute(&mut self, sql: &'static str) {
        self.runtime
            .block_on(sqlx::raw_sql(sql).execute(&mut self.connection))
            .unwrap();
    }

    pub fn number(&mut self, sql: &'static str) -> u64 {
        self.runtime
            .block_on(sqlx::query(sql).fetch_one(&mut self.connection))
            .unwrap()
            .get(0)
    }

    /// No node can commit until `unlock`.
    pub fn lock(&mut self) {
        self.execute("BEGIN IMMEDIATE");
    }

    pub fn unlock(&mut self) {
        self.execute("ROLLBACK");
    }
}
