//! Starts the server of one side on the server's core, in a folder of its own.

pub mod bare_http;
mod database;
pub mod echo;
mod nodes;

use std::net::SocketAddr;
use std::path::{self, Path};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;
use testkit::{Authority, Port, Process, Signal, clear_settings};

pub use self::database::{Database, Store};
pub use self::nodes::Nodes;
use crate::Bench;
use crate::load::{Endpoint, Link};
use crate::machine::cpu_time;

pub const SQLITE_URL: &str = "sqlite://ids.db";

const USERS: &str = r#"
[users.team]
password = "secret"
tags = ["billing:*", "order", "tag:*"]
rights = ["draw", "create"]
"#;

/// Which server is measured.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Idgen,
    Redis,
    Valkey,
    Echo,
    BareHttp,
}

/// How a server is configured and prepared.
#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// idgen is durable, on SQLite; the peers have persistence off.
    Plain,
    /// The peers run with `appendfsync always`.
    Durable,
    Tls,
    /// The server is given this command before the load.
    Prepared(&'static str),
    /// The same, on a database server that shares its core.
    On(Store, &'static str),
    Http,
    /// The load goes to `--api`, and the tag `order` exists.
    Api,
    /// The load logs in as a user who has only some tags and rights.
    Restricted,
    /// The load goes to the cluster port of a node that serves every slot.
    Cluster,
    /// idgen also runs on the load's core.
    TwoThreads,
}

/// A running server of any program.
pub struct Server<'a> {
    process: Process,
    pub endpoint: Endpoint,
    launch: Launch<'a>,
}

/// What outlasts a restart.
struct Launch<'a> {
    bench: &'a Bench,
    program: Program,
    setup: Setup,
    database: Option<Database>,
    port: Port,
    http_port: Port,
    folder: TempDir,
}

impl<'a> Server<'a> {
    pub fn start(bench: &'a Bench, program: Program, setup: Setup) -> Result<Self> {
        let (port, http_port, folder) = (Port::reserve(), Port::reserve(), TempDir::new()?);
        let mut tls = None;
        if setup == Setup::Tls {
            let authority = Authority::new("benchmark");
            authority.certify(folder.path());
            tls = Some(authority.client_config(None));
        }
        let mut login = None;
        if setup == Setup::Restricted {
            std::fs::write(folder.path().join("users.toml"), USERS)?;
            login = Some("AUTH team secret");
        }
        let endpoint = Endpoint {
            address: port.address(),
            tls,
            login,
        };
        let database = match setup {
            Setup::On(store, _) => Some(Database::start(bench.cores, store)?),
            _ => None,
        };
        let launch = Launch {
            bench,
            program,
            setup,
            database,
            port,
            http_port,
            folder,
        };
        let mut server = Self {
            process: launch.spawn(&["--init"])?,
            endpoint,
            launch,
        };
        if let Setup::Prepared(command) | Setup::On(_, command) = setup {
            server.link()?.call(command)?;
        }
        if setup == Setup::Api {
            server.link()?.call("IDGEN.CREATE order")?;
            server.endpoint.address = server.http_address();
        }
        Ok(server)
    }

    /// A clean shutdown.
    pub fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        self.process.wait();
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn start_again(&mut self) -> Result<()> {
        self.start_again_with(&[])
    }

    pub fn start_again_with(&mut self, idgen_flags: &[&str]) -> Result<()> {
        self.process = self.launch.spawn(idgen_flags)?;
        Ok(())
    }

    pub fn link(&self) -> Result<Link> {
        Link::open(&self.endpoint)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn http_address(&self) -> SocketAddr {
        self.launch.http_port.address()
    }

    pub fn folder(&self) -> &Path {
        self.launch.folder.path()
    }

    /// Waits for what the server still does after a load, which would else slow the next side.
    pub fn settle(&self) -> Result<()> {
        for _ in 0..200 {
            let before = cpu_time(self.pid())?;
            thread::sleep(Duration::from_millis(10));
            if cpu_time(self.pid())?.saturating_sub(before) < Duration::from_micros(500) {
                break;
            }
        }
        Ok(())
    }
}

impl Launch<'_> {
    fn spawn(&self, idgen_flags: &[&str]) -> Result<Process> {
        let Bench { options, cores } = self.bench;
        let (program, flags, ready) = match self.program {
            Program::Idgen => (&options.idgen, self.idgen_flags(), "listening"),
            Program::Redis => (&options.redis, self.peer_flags(), "Ready to accept"),
            Program::Valkey => (&options.valkey, self.peer_flags(), "Ready to accept"),
            Program::Echo => (
                &std::env::current_exe()?,
                self.own_flags("--echo"),
                "listening",
            ),
            Program::BareHttp => (
                &std::env::current_exe()?,
                self.own_flags("--bare-http"),
                "listening",
            ),
        };
        let mut command = Command::new(path::absolute(program)?);
        clear_settings(&mut command);
        command.args(flags.split(' ')).current_dir(&self.folder);
        if self.program == Program::Idgen {
            command.args(idgen_flags);
        }
        let both = [cores.server, cores.load];
        let allowed = if self.setup == Setup::TwoThreads {
            &both[..]
        } else {
            &both[..1]
        };
        let process = cores.start_on(allowed, || Ok(Process::spawn(&mut command)?))?;
        Ok(process.ready_at(ready)?)
    }

    /// The number of threads is left to idgen, which counts the cores that it may use.
    fn idgen_flags(&self) -> String {
        let store = self
            .database
            .as_ref()
            .map_or(SQLITE_URL, |database| &database.url);
        let more = match self.setup {
            Setup::Tls => " --tls-cert cert.pem --tls-key key.pem".into(),
            Setup::Restricted => " --config users.toml".into(),
            Setup::Http => format!(" --http {}", self.http_port.address()),
            Setup::Api => format!(" --api {}", self.http_port.address()),
            Setup::Cluster => format!(" --cluster {}", self.port.address()),
            _ => String::new(),
        };
        let listen = match self.setup {
            Setup::Cluster => "127.0.0.1:0".into(),
            _ => self.port.address().to_string(),
        };
        format!("--listen {listen} --store {store}{more}")
    }

    fn peer_flags(&self) -> String {
        let port = self.port.number();
        let more = match self.setup {
            Setup::Tls => format!(
                "--port 0 --tls-port {port} --tls-auth-clients no \
                 --tls-cert-file cert.pem --tls-key-file key.pem"
            ),
            Setup::Durable => format!("--port {port} --appendonly yes --appendfsync always"),
            _ => format!("--port {port}"),
        };
        // The last word is empty: no snapshots.
        format!("--bind 127.0.0.1 {more} --save ")
    }

    /// For a server that the benchmark's own program plays.
    fn own_flags(&self, flag: &str) -> String {
        format!("--bench {flag} {}", self.port.address())
    }
}
