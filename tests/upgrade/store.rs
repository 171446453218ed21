//! An empty store of any kind, and the two builds that share it.

use std::env;

use testkit::Idgen;
use testkit::services::{Database, Etcd};

/// Where tags and the coordinator's entries are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sqlite,
    Postgres,
    MariaDb,
    /// etcd coordinates, and PostgreSQL keeps the tags.
    Etcd,
}

/// A database, and perhaps an etcd beside it.
pub struct Store {
    pub kind: Kind,
    pub database: Database,
    pub etcd: Option<Etcd>,
}

impl Store {
    pub fn empty(kind: Kind) -> Self {
        let database = match kind {
            Kind::Sqlite => Database::sqlite(),
            Kind::Postgres | Kind::Etcd => Database::postgres(),
            Kind::MariaDb => Database::mysql(),
        };
        Self {
            kind,
            database,
            etcd: (kind == Kind::Etcd).then(|| Etcd::start(1)),
        }
    }

    pub fn this_build(&self) -> Idgen {
        let idgen = Idgen::new().flag("--store", self.database.url());
        match &self.etcd {
            Some(etcd) => idgen.flag("--coordinator", etcd.url("idgen")),
            None => idgen,
        }
    }

    pub fn released_build(&self) -> Idgen {
        let binary = env::var_os("RELEASED_IDGEN").expect("tests/upgrade/run sets RELEASED_IDGEN");
        self.this_build().binary(binary)
    }

    /// The released build serves only from format 1.
    pub fn format(&self) -> String {
        self.database.sql("SELECT format FROM idgen_meta")[0][0].clone()
    }
}
