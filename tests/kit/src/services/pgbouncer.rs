//! PgBouncer in transaction mode.

use std::fs;
use std::net::TcpStream;

use rustix::process::Signal;
use tempfile::TempDir;

use super::daemon::{Daemon, as_postgres, give_to_postgres};
use crate::Port;

/// A running PgBouncer in front of one PostgreSQL.
pub struct PgBouncer {
    _daemon: Daemon,
    port: Port,
}

impl PgBouncer {
    pub fn start(postgres: u16) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={postgres} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = transaction\n",
            port.number()
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();
        give_to_postgres(folder.path());
        give_to_postgres(&file);
        let mut command = as_postgres("pgbouncer");
        command.arg(file);
        let daemon = Daemon::spawn(command, Signal::KILL, folder);
        daemon.wait_until(|| TcpStream::connect(("127.0.0.1", port.number())).is_ok());
        Self {
            _daemon: daemon,
            port,
        }
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }
}
