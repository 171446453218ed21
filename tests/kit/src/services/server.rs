//! A PostgreSQL server, or a MariaDB or MySQL one.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use super::daemon::{Daemon, as_postgres, give_to_postgres, program, run};
use super::session::{Rows, Session};
use super::{Database, Engine};
use crate::{FakeClock, Port};

/// Only the superuser gets in without a password.
const POSTGRES_ACCESS: &str = "host all,replication postgres 127.0.0.1/32 trust\n\
                               host all all 127.0.0.1/32 scram-sha-256\n";

/// Small files, so that a server starts quickly. None of this weakens a commit.
const MYSQL_SIZES: [&str; 4] = [
    "--innodb-buffer-pool-size=32M",
    "--loose-innodb-log-file-size=8M",
    "--loose-innodb-redo-log-capacity=16M",
    "--performance-schema=OFF",
];

/// A running database server, in a folder of its own.
pub struct SqlServer {
    pub engine: Engine,
    daemon: Daemon,
    port: Port,
}

impl SqlServer {
    /// Each option is a setting, such as `fsync=off`.
    pub fn postgres(options: &[&str]) -> Arc<Self> {
        Self::start_postgres(options, |data| {
            from_template(&program("postgres"), data, || {
                let flags = [
                    "--no-sync",
                    "--username=postgres",
                    "--encoding=UTF8",
                    "--locale=C",
                ];
                run(as_postgres("initdb").args(flags).arg(data));
                fs::write(data.join("pg_hba.conf"), POSTGRES_ACCESS).unwrap();
            });
        })
    }

    /// A streaming standby of this PostgreSQL, from a backup made now. `upstream` is this server's
    /// port, or that of a [`Proxy`](super::Proxy) to it, which can make the standby lag.
    pub fn standby(&self, upstream: u16) -> Arc<Self> {
        let primary = format!("primary_conninfo=host=127.0.0.1 port={upstream} user=postgres");
        Self::start_postgres(&[&primary], |data| {
            let flags = [
                "--no-sync",
                "--checkpoint=fast",
                "--write-recovery-conf",
                "--dbname",
            ];
            run(as_postgres("pg_basebackup")
                .args(flags)
                .arg(self.url("postgres"))
                .arg("--pgdata")
                .arg(data));
        })
    }

    /// A point-in-time restore of this PostgreSQL, which needs a `wal_keep_size`. It has all that
    /// was done until `kept` returned, and nothing that `lost` did.
    pub fn restored(&self, kept: impl FnOnce(), lost: impl FnOnce()) -> Arc<Self> {
        let source = self.sql("SHOW data_directory").remove(0).remove(0);
        let options = [
            &format!("restore_command=cp {source}/pg_wal/%f %p"),
            "recovery_target_name=target",
            "recovery_target_action=promote",
        ];
        let server = Self::start_postgres(&options, |data| {
            run(as_postgres("pg_basebackup")
                .args(["--no-sync", "--checkpoint=fast", "--dbname"])
                .arg(self.url("postgres"))
                .arg("--pgdata")
                .arg(data));
            fs::write(data.join("recovery.signal"), "").unwrap();
            kept();
            self.sql("SELECT pg_create_restore_point('target')");
            lost();
            self.sql("SELECT pg_switch_wal()");
        });
        let is_promoted = || server.sql("SELECT pg_is_in_recovery()") == [["f"]];
        server.daemon.wait_until(is_promoted);
        server
    }

    /// Makes a standby the primary.
    pub fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote()"), [["t"]]);
    }

    fn start_postgres(options: &[&str], fill: impl FnOnce(&Path)) -> Arc<Self> {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let data = folder.path().join("data");
        give_to_postgres(folder.path());
        fill(&data);
        let mut command = as_postgres("postgres");
        command.arg("-D").arg(data).args([
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &port.number().to_string(),
        ]);
        command.args(
            ["shared_buffers=32MB"]
                .iter()
                .chain(options)
                .flat_map(|option| ["-c", option]),
        );
        // SIGKILL would leave the server's children behind.
        Self::ready(
            Engine::Postgres,
            Daemon::spawn(command, Signal::QUIT, folder),
            port,
        )
    }

    /// MariaDB, or the `mysqld` that `TEST_MYSQLD` names. Each option is like `autocommit=0`.
    pub fn mysql(options: &[&str]) -> Arc<Self> {
        let mysqld =
            std::env::var_os("TEST_MYSQLD").map_or_else(|| program("mysqld"), PathBuf::from);
        Self::start_mysql(&mysqld, options)
    }

    /// Two members of a new Galera cluster of MariaDB.
    pub fn galera() -> [Arc<Self>; 2] {
        let ports = [(); 2].map(|()| [Port::reserve(), Port::reserve()]);
        let peers = [String::new(), ports[0][0].address().to_string()];
        [0, 1].map(|member| {
            let [group, transfer] = ports[member].each_ref().map(Port::address);
            let options = [
                "wsrep-on=ON",
                "wsrep-provider=/usr/lib/galera/libgalera_smm.so",
                "binlog-format=ROW",
                "wsrep-sst-method=copy",
                &format!("wsrep-cluster-address=gcomm://{}", peers[member]),
                &format!("wsrep-node-address={group}"),
                &format!(
                    "wsrep-provider-options=gmcast.listen_addr=tcp://{group};\
                     ist.recv_addr={transfer};gcache.size=8M"
                ),
            ];
            let server = Self::start_mysql(&program("mariadbd"), &options);
            let is_ready = || server.log().contains("Synchronized with group");
            server.daemon.wait_until(is_ready);
            server
        })
    }

    fn start_mysql(mysqld: &Path, options: &[&str]) -> Arc<Self> {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let data = folder.path().join("data");
        let command = |program: &Path| {
            let mut command = Command::new(program);
            command
                .arg("--no-defaults")
                .arg(format!("--datadir={}", data.display()))
                .args(MYSQL_SIZES);
            // A starting server deletes the temporary tables that it finds, whoever made them.
            command.arg(format!("--tmpdir={}", folder.path().display()));
            command.args(geteuid().is_root().then_some("--user=root"));
            command
        };
        from_template(mysqld, &data, || {
            if run(Command::new(mysqld).arg("--version")).contains("MariaDB") {
                let flags = ["--auth-root-authentication-method=normal", "--skip-test-db"];
                run(command(&program("mariadb-install-db")).args(flags));
            } else {
                run(command(mysqld).arg("--initialize-insecure"));
            }
        });
        let mut command = command(mysqld);
        command
            .args(["--bind-address=127.0.0.1", "--loose-mysqlx=OFF"])
            .arg(format!("--port={}", port.number()));
        command.arg(format!(
            "--socket={}",
            folder.path().join("socket").display()
        ));
        command.args(options.iter().map(|option| format!("--{option}")));
        // Galera looks for its script of state transfer there.
        let path = std::env::var("PATH").unwrap_or_default();
        command.env("PATH", format!("{path}:{}/bin", env!("CARGO_MANIFEST_DIR")));
        Self::ready(
            Engine::MySql,
            Daemon::spawn(command, Signal::KILL, folder),
            port,
        )
    }

    fn ready(engine: Engine, daemon: Daemon, port: Port) -> Arc<Self> {
        let server = Self {
            engine,
            daemon,
            port,
        };
        server.wait();
        Arc::new(server)
    }

    fn wait(&self) {
        self.daemon.wait_until(|| self.session().is_ok());
    }

    /// Stops the server cleanly. PostgreSQL first sends its standbys all that they lack.
    pub fn shut_down(&self) {
        self.daemon.stop(match self.engine {
            Engine::Postgres => Signal::INT,
            _ => Signal::TERM,
        });
    }

    /// Crashes the server.
    pub fn kill(&self) {
        self.daemon.kill();
    }

    /// Crashes the server if it runs, and starts it on the same data and port.
    pub fn restart(&self) {
        self.daemon.restart();
        self.wait();
    }

    /// Starts the server again on a clock that the test sets.
    pub fn restart_on(&self, clock: &FakeClock) {
        self.daemon.use_clock(clock);
        self.restart();
    }

    /// A new, empty database, which keeps the server running.
    pub fn database(self: &Arc<Self>) -> Database {
        Database::on(self)
    }

    /// Runs SQL as the superuser, outside the tests' databases.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Rows {
        self.session().unwrap().sql(sql)
    }

    fn session(&self) -> Result<Session, String> {
        Session::open(&self.url(if self.engine == Engine::Postgres {
            "postgres"
        } else {
            "mysql"
        }))
    }

    pub fn url(&self, database: &str) -> String {
        let login = if self.engine == Engine::Postgres {
            "postgres://postgres"
        } else {
            "mysql://root"
        };
        format!("{login}@127.0.0.1:{}/{database}", self.port())
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }
}

/// Making a data folder takes seconds and copying one does not, so the first is kept in `target`.
fn from_template(server: &Path, data: &Path, make: impl FnOnce()) {
    static MAKING: Mutex<()> = Mutex::new(());
    let copy = |from: &Path, to: &Path| run(Command::new("cp").arg("-a").args([from, to]));
    let mut hasher = DefaultHasher::new();
    let built = fs::metadata(server)
        .and_then(|file| file.modified())
        .unwrap();
    (
        server,
        built,
        geteuid().as_raw(),
        POSTGRES_ACCESS,
        MYSQL_SIZES,
    )
        .hash(&mut hasher);
    let cache = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tmp"));
    let template = cache.join(format!("data-{:x}", hasher.finish()));

    let making = MAKING.lock();
    if template.exists() {
        drop(making);
        copy(&template, data);
        return;
    }
    make();
    fs::create_dir_all(cache).unwrap();
    let draft = TempDir::new_in(cache).unwrap();
    copy(data, &draft.path().join("data"));
    // Another process may have got there first.
    let _ = fs::rename(draft.path().join("data"), template);
}
