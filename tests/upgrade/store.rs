//! An empty store of any kind, and the two builds that share it.

use std::env;

use testkit::services::{Database, Etcd, SqlServer};
use testkit::{FakeClock, Idgen};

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
            Kind::Postgres | Kind::Etcd => SqlServer::postgres(&[]).database(),
            Kind::MariaDb => SqlServer::mysql(&[]).database(),
        };
        Self {
            kind,
            database,
            etcd: (kind == Kind::Etcd).then(|| Etcd::start(1)),
        }
    }

    /// A node distrusts its clock if the database server's is far from it, so they share one.
    pub fn empty_on(kind: Kind, clock: &FakeClock) -> Self {
        let store = Self::empty(kind);
        if kind != Kind::Sqlite {
            store.database.server().restart_on(clock);
        }
        store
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
