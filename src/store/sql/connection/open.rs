//! Makes a connection: finds the host that takes writes, and checks its certificate.

use std::path::Path;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::super::dialect::MYSQL_SESSION;
use super::super::failure::Failure;
use super::super::url::{CertificateCheck, Location, ServerUrl, address};
use super::super::{Dialect, StoreUrl};
use super::{Connection, in_time};

/// How long SQLite waits for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// How long the other hosts have to answer, once one is found that takes writes.
const RIVAL_WAIT: Duration = Duration::from_millis(500);

/// What a server lets a connection do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Its data may lag. MySQL shows no difference between a replica and a frozen primary.
    Replica,
    /// The data is current, but this user or database is set to be read-only.
    ReadOnlyPrimary,
    Primary,
}

impl Role {
    /// Checks the role of a connection whose transaction began read-only. If it takes writes by
    /// now, it has just been promoted, and that transaction is still no good.
    pub fn require(self, least: Self) -> Result<(), Failure> {
        let why = match self {
            Self::ReadOnlyPrimary if least <= self => return Ok(()),
            Self::ReadOnlyPrimary => "for this user, by default_transaction_read_only",
            Self::Replica | Self::Primary => "and may be a replica, whose counters lag",
        };
        Err(Failure::Unavailable(format!(
            "the database server is read-only {why}"
        )))
    }
}

impl Connection {
    pub async fn open(url: &StoreUrl) -> Result<Self, Failure> {
        let server = match &url.0 {
            Location::Sqlite(path) => return in_time(sqlite(path)).await?,
            Location::Postgres(server) | Location::MySql(server) => server,
        };
        // The files are read for every connection, so that they can be replaced while a node runs.
        server
            .tls_files
            .load()
            .map_err(|why| Failure::Setup(why.0))?;
        match &server.hosts[..] {
            [host] => connect(url.dialect(), server, host).await,
            _ => find_primary(url.dialect(), server).await,
        }
    }

    pub async fn role(&mut self) -> Result<Role, Failure> {
        let sql = match self {
            Self::Sqlite(_) => return Ok(Role::Primary),
            Self::Postgres(_) => {
                "SELECT CASE WHEN pg_is_in_recovery() THEN 'replica' \
                 ELSE current_setting('transaction_read_only') END"
            }
            Self::MySql(_) => {
                "SELECT IF(CAST(@@read_only AS CHAR) IN ('0', 'OFF') AND NOT @@innodb_read_only, \
                 'off', 'replica')"
            }
        };
        let rows = self.fetch(sql, &[]).await?;
        Ok(match rows.first().and_then(|row| row.text(0)) {
            Some("off") => Role::Primary,
            Some("on") => Role::ReadOnlyPrimary,
            _ => Role::Replica,
        })
    }
}

/// Asks all hosts at once. To take the first that accepts writes, as other clients do, would go
/// back to an old primary that has returned, and lease from its stale counters.
async fn find_primary(dialect: Dialect, server: &ServerUrl) -> Result<Connection, Failure> {
    let mut answers = FuturesUnordered::new();
    for host in &server.hosts {
        answers.push(async move { (address(host), connect_for_role(dialect, server, host).await) });
    }
    let mut read_only = None;
    let mut obstacles = Vec::new();
    let mut refusals = 0;
    while let Some((host, answer)) = answers.next().await {
        match answer {
            Ok((connection, Role::Primary)) => {
                let deadline = Instant::now() + RIVAL_WAIT;
                while let Ok(Some((rival, answer))) = timeout_at(deadline, answers.next()).await {
                    if let Ok((_, Role::Primary)) = answer {
                        return Err(Failure::Setup(format!(
                            "both {host} and {rival} take writes, so each could issue the same \
                             IDs; stop the one that is not the primary, or leave it out of the URL"
                        )));
                    }
                }
                return Ok(connection);
            }
            Ok((connection, Role::ReadOnlyPrimary)) => read_only = Some(connection),
            Ok((_, Role::Replica)) => obstacles.push(format!("{host}: it is read-only")),
            Err(failure) => {
                refusals += usize::from(matches!(failure, Failure::Setup(_)));
                obstacles.push(format!("{host}: {failure}"));
            }
        }
    }
    let why = format!("no host takes writes ({})", obstacles.join("; "));
    match read_only {
        Some(connection) => Ok(connection),
        None if refusals == server.hosts.len() => Err(Failure::Setup(why)),
        None => Err(Failure::Unavailable(why)),
    }
}

async fn connect_for_role(
    dialect: Dialect,
    server: &ServerUrl,
    host: &Url,
) -> Result<(Connection, Role), Failure> {
    let mut connection = connect(dialect, server, host).await?;
    let role = connection.role().await?;
    Ok((connection, role))
}

async fn connect(dialect: Dialect, server: &ServerUrl, host: &Url) -> Result<Connection, Failure> {
    let connecting = async {
        match dialect {
            Dialect::Postgres => postgres(host, server.least_check).await,
            _ => mysql(host, server.least_check).await,
        }
    };
    let ca_option = match dialect {
        Dialect::Postgres => "sslrootcert",
        _ => "ssl-ca",
    };
    let limit = server.connect_timeout;
    match timeout(limit, connecting).await {
        Ok(Err(Failure::Unavailable(why))) => Err(Failure::Unavailable(
            server.tls_files.explain(&why, ca_option),
        )),
        Ok(outcome) => outcome,
        Err(_) => Err(Failure::Unavailable(format!("no answer within {limit:?}"))),
    }
}

async fn sqlite(path: &Path) -> Result<Connection, Failure> {
    // SQLite gives some relative names, such as `file:x`, a meaning of their own.
    let path = std::path::absolute(path).map_err(sqlx::Error::Io)?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Full)
        .pragma("fullfsync", "ON")
        .busy_timeout(BUSY_TIMEOUT)
        .row_buffer_size(1024);
    Ok(Connection::Sqlite(log_in(options).await?))
}

async fn postgres(url: &Url, mut check: CertificateCheck) -> Result<Connection, Failure> {
    use CertificateCheck::{Authority, AuthorityAndHost, Nothing};
    // PgBouncer refuses `extra_float_digits`, and mixes up its clients' prepared statements.
    let mut options = PgConnectOptions::from_url(url)?.extra_float_digits(None);
    if !url
        .query_pairs()
        .any(|(name, _)| name == "statement-cache-capacity")
    {
        options = options.statement_cache_capacity(0);
    }
    let mode = options.get_ssl_mode();
    // The driver takes an authority from this variable too.
    if matches!(mode, PgSslMode::Require) && std::env::var_os("PGSSLROOTCERT").is_some() {
        check = check.max(Authority);
    }
    let mode = match (mode, check) {
        // PostgreSQL has no TLS on a Unix socket.
        _ if options.get_socket().is_some() => mode,
        (PgSslMode::Disable, AuthorityAndHost) => return Err(contradiction("sslmode=disable")),
        (PgSslMode::Disable | PgSslMode::VerifyFull, _) | (_, Nothing) => mode,
        (_, Authority) => PgSslMode::VerifyCa,
        (_, AuthorityAndHost) => PgSslMode::VerifyFull,
    };
    Ok(Connection::Postgres(log_in(options.ssl_mode(mode)).await?))
}

async fn mysql(url: &Url, check: CertificateCheck) -> Result<Connection, Failure> {
    use CertificateCheck::{Authority, AuthorityAndHost, Nothing};
    let mut options = MySqlConnectOptions::from_url(url)?;
    for (name, value) in url.query_pairs() {
        match &*name {
            "user" => options = options.username(&value),
            "password" => options = options.password(&value),
            _ => {}
        }
    }
    let mode = options.get_ssl_mode();
    let mode = match (mode, check) {
        (MySqlSslMode::Disabled, AuthorityAndHost) => {
            return Err(contradiction("ssl-mode=disabled"));
        }
        (MySqlSslMode::Disabled | MySqlSslMode::VerifyIdentity, _) | (_, Nothing) => mode,
        (_, Authority) => MySqlSslMode::VerifyCa,
        (_, AuthorityAndHost) => MySqlSslMode::VerifyIdentity,
    };
    let mut connection = Connection::MySql(log_in(options.ssl_mode(mode)).await?);
    refuse_tidb(&mut connection).await?;
    match connection.execute(MYSQL_SESSION, &[]).await {
        Err(Failure::Rejected(why)) => Err(Failure::Setup(format!(
            "the server refused the settings of idgen's session ({why}); use MySQL or MariaDB"
        ))),
        outcome => outcome.map(|_| connection),
    }
}

/// TiDB speaks MySQL's protocol, and answers questions about durability with fixed values.
async fn refuse_tidb(connection: &mut Connection) -> Result<(), Failure> {
    let rows = connection.fetch("SELECT VERSION()", &[]).await?;
    if rows
        .iter()
        .filter_map(|row| row.text(0))
        .any(|version| version.contains("TiDB"))
    {
        return Err(Failure::Setup(
            "the server is TiDB, where idgen can neither check that commits are durable nor notice \
             a failover; use PostgreSQL, MySQL or MariaDB, and to import from TiDB, copy its table \
             into one of those"
                .into(),
        ));
    }
    Ok(())
}

async fn log_in<O>(options: O) -> Result<O::Connection, Failure>
where
    O: ConnectOptions<Connection: Sized>,
{
    let options = options.disable_statement_logging();
    options.connect().await.map_err(Failure::connecting)
}

fn contradiction(mode: &str) -> Failure {
    Failure::Setup(format!(
        "another option of the URL asks for TLS, which {mode} turns off; leave out one of them"
    ))
}
