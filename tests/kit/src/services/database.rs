//! An empty database for one test.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::SqlServer;
use super::pgbouncer::PgBouncer;
use super::session::{Rows, Session};

/// A kind of SQL database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// Or MariaDB.
    MySql,
}

/// An SQLite file, or a database on a running server.
pub struct Database {
    pub engine: Engine,
    /// For SQLite, the file's path.
    pub name: String,
    pgbouncer: Option<PgBouncer>,
    home: Home,
}

enum Home {
    Folder { _folder: TempDir },
    Server(Arc<SqlServer>),
}

impl Database {
    /// A file that does not exist yet.
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let name = folder.path().join("ids.db").display().to_string();
        Self {
            engine: Engine::Sqlite,
            name,
            pgbouncer: None,
            home: Home::Folder { _folder: folder },
        }
    }

    /// On a server that the running tests share. To stop or set up one, start a [`SqlServer`].
    pub fn postgres() -> Self {
        static SERVER: Mutex<Weak<SqlServer>> = Mutex::new(Weak::new());
        shared(&SERVER, SqlServer::postgres).database()
    }

    /// On a server that the running tests share. To stop or set up one, start a [`SqlServer`].
    pub fn mysql() -> Self {
        static SERVER: Mutex<Weak<SqlServer>> = Mutex::new(Weak::new());
        shared(&SERVER, SqlServer::mysql).database()
    }

    /// On PostgreSQL, with a URL that leads through PgBouncer in transaction mode.
    pub fn pgbouncer() -> Self {
        let mut database = Self::postgres();
        database.pgbouncer = Some(PgBouncer::start(database.server().port()));
        database
    }

    pub(super) fn on(server: &Arc<SqlServer>) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("ids{}", MADE.fetch_add(1, Ordering::Relaxed));
        server.sql(&format!("CREATE DATABASE {name}"));
        Self {
            engine: server.engine,
            name,
            pgbouncer: None,
            home: Home::Server(server.clone()),
        }
    }

    pub fn server(&self) -> &Arc<SqlServer> {
        match &self.home {
            Home::Server(server) => server,
            Home::Folder { .. } => panic!("SQLite has no server"),
        }
    }

    /// What `--store` takes.
    pub fn url(&self) -> String {
        self.pgbouncer.as_ref().map_or_else(
            || self.direct_url(),
            |pgbouncer| self.url_via(pgbouncer.port()),
        )
    }

    /// The URL with the port of a proxy or a standby.
    pub fn url_via(&self, port: u16) -> String {
        self.direct_url()
            .replace(&format!(":{}/", self.server().port()), &format!(":{port}/"))
    }

    fn direct_url(&self) -> String {
        match &self.home {
            Home::Server(server) => server.url(&self.name),
            Home::Folder { .. } => format!("sqlite://{}", self.name),
        }
    }

    /// A connection that stays open, to hold a lock for instance.
    pub fn session(&self) -> Session {
        Session::open(&self.direct_url()).unwrap()
    }

    /// Runs one statement or several as the superuser.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Rows {
        self.session().sql(sql)
    }
}

/// A static is never dropped, so the server belongs to its databases and stops with the last one.
fn shared(slot: &Mutex<Weak<SqlServer>>, start: fn(&[&str]) -> Arc<SqlServer>) -> Arc<SqlServer> {
    let mut slot = slot.lock();
    let server = slot.upgrade().unwrap_or_else(|| start(&[]));
    *slot = Arc::downgrade(&server);
    server
}
