//! What nodes share: a database, and perhaps an etcd, that no other test uses.

use std::sync::Arc;

use crate::services::{Etcd, Session, SqlServer};
use crate::{Idgen, Server};

/// Which servers keep the tags and coordinate the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Postgres,
    MariaDb,
    /// Three members coordinate, and PostgreSQL keeps the tags.
    Etcd,
}

/// The running servers of a [`Backend`].
pub struct Deployment {
    /// The primary.
    pub server: Arc<SqlServer>,
    pub etcd: Option<Etcd>,
    database: String,
}

impl Deployment {
    /// With a store that is ready to serve from.
    pub fn start(backend: Backend) -> Self {
        let deployment = Self::empty(backend);
        deployment.idgen().run("init").success();
        deployment
    }

    pub fn empty(backend: Backend) -> Self {
        let server = match backend {
            Backend::Postgres | Backend::Etcd => SqlServer::postgres(&[]),
            Backend::MariaDb => SqlServer::mysql(&[]),
        };
        let database = server.database().name;
        Self {
            server,
            database,
            etcd: (backend == Backend::Etcd).then(|| Etcd::start(3)),
        }
    }

    /// The settings of a node that reaches the servers directly.
    pub fn idgen(&self) -> Idgen {
        self.idgen_via(self.server.port(), &self.etcd_ports())
    }

    pub fn idgen_via(&self, store: u16, etcd: &[u16]) -> Idgen {
        let url = self
            .url()
            .replace(&format!(":{}/", self.server.port()), &format!(":{store}/"));
        let idgen = Idgen::new().flag("--store", url).flags("--threads 2");
        let endpoints: Vec<_> = etcd
            .iter()
            .map(|port| format!("127.0.0.1:{port}"))
            .collect();
        match self.etcd {
            Some(_) => idgen.flag(
                "--coordinator",
                format!("etcd://{}/idgen", endpoints.join(",")),
            ),
            None => idgen,
        }
    }

    pub fn etcd_ports(&self) -> Vec<u16> {
        self.etcd
            .iter()
            .flat_map(|etcd| &etcd.members)
            .map(|member| member.port())
            .collect()
    }

    /// Identical nodes, started at the same moment.
    pub fn nodes<const N: usize>(&self, config: &str) -> [Server; N] {
        let idgen = self.idgen().config(config);
        let nodes = std::array::from_fn(|_| idgen.spawn());
        nodes.iter().for_each(Server::wait_until_listening);
        nodes
    }

    pub fn url(&self) -> String {
        self.server.url(&self.database)
    }

    pub fn session(&self) -> Session {
        Session::open(&self.url()).unwrap()
    }

    /// 0 if the store does not know the tag.
    pub fn max_id(&self, tag: &str) -> u64 {
        let rows = self
            .session()
            .sql(&format!("SELECT max_id FROM IdGen WHERE tag = '{tag}'"));
        rows.first().map_or(0, |row| row[0].parse().unwrap())
    }
}
