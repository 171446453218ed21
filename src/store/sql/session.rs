//! A connection, with what it has found out about the server or the file at its other end.

use std::time::Duration;

use tokio::time::Instant;

use super::connection::{Connection, Role, Row};
use super::dialect::Access;
use super::failure::Failure;
use super::file::OpenFile;
use super::survey::{Findings, Survey};
use super::url::Location;
use super::{Dialect, Hazard, StoreUrl, warning};
use crate::store::ServerId;

/// How soon a connection notices that it can ask more, as after a `GRANT` or an `INSTALL PLUGIN`.
const SURVEY_LIFETIME: Duration = Duration::from_secs(60);

/// A connection that begins and ends transactions, and checks its database as it does so.
pub struct Session {
    pub connection: Connection,
    /// Only on SQLite.
    pub file: Option<OpenFile>,
    dialect: Dialect,
    survey: Survey,
    surveyed: Option<Instant>,
}

/// What a transaction is told as it begins.
pub struct Begun {
    pub server: ServerId,
    /// Empty if the transaction only reads.
    pub findings: Findings,
    /// The text that the caller's own expression gave.
    pub selected: Option<String>,
}

impl Session {
    pub async fn open(url: &StoreUrl) -> Result<Self, Failure> {
        let file = match &url.0 {
            Location::Sqlite(path) => Some(OpenFile::at(path).map_err(|why| {
                Failure::Setup(format!(
                    "its file cannot be found ({why}); put it back, and let this user reach it"
                ))
            })?),
            _ => None,
        };
        let mut connection = Connection::open(url).await?;
        if url.dialect() == Dialect::MySql {
            name_mysql_server(&mut connection).await?;
        }
        Ok(Self {
            connection,
            file,
            dialect: url.dialect(),
            survey: Survey::default(),
            surveyed: None,
        })
    }

    pub fn has_lost_its_file(&self) -> bool {
        self.file.as_ref().is_some_and(OpenFile::is_replaced)
    }

    /// Begins a transaction, and selects `expression` in the same round trip.
    pub async fn begin(
        &mut self,
        access: Access,
        least_role: Role,
        expression: &str,
    ) -> Result<Begun, Failure> {
        let mut sql = format!("{}, {expression}", self.dialect.begin(access));
        if access == Access::Write {
            self.renew_survey().await?;
            if let Some(select) = self.survey.select() {
                sql = format!("{sql}; {select}");
            }
        }
        let rows = self.connection.fetch(&sql, &[]).await?;
        let column = |column| rows.first().and_then(|row| row.text(column));
        if column(0) != Some("off") {
            self.connection.role().await?.require(least_role)?;
        }
        let Some(server) = column(1) else {
            return Err(Failure::Unavailable(
                "the database server gave no name".into(),
            ));
        };
        if access == Access::Write && column(2) == Some("STATEMENT") {
            return Err(Failure::Setup(
                "the server has binlog_format=STATEMENT, with which InnoDB refuses the writes of \
                 a READ COMMITTED transaction; set binlog_format=ROW or MIXED"
                    .into(),
            ));
        }
        Ok(Begun {
            server: ServerId(server.into()),
            findings: match access {
                Access::Read => Findings::default(),
                Access::Write => self.findings(&rows),
            },
            selected: column(3).map(String::from),
        })
    }

    /// Runs the `last` statements and commits. Returns what is found just after the commit.
    pub async fn commit(&mut self, last: &str, before: &Findings) -> Result<Findings, Failure> {
        let mut statements: Vec<_> = last.split_terminator(';').collect();
        statements.push("COMMIT");
        // Galera may roll a transaction back between two statements of one packet. It then runs
        // the rest of them, and answers OK to the `COMMIT` of nothing.
        if before.hazards.contains(&Hazard::Galera) {
            for statement in statements.drain(..) {
                self.connection.execute(statement, &[]).await?;
            }
        }
        let select = self.survey.select();
        statements.extend(self.dialect.after_end());
        statements.extend(select.as_deref());
        let sql = statements.join("; ");
        let (rows, warning) = warning::listen(self.connection.fetch(&sql, &[])).await;
        let rows = rows?;
        if warning.is_some() {
            return Err(Failure::Unavailable(
                "PostgreSQL warned that the commit may not be replicated".into(),
            ));
        }
        Ok(self.findings(&rows))
    }

    pub async fn roll_back(&mut self) -> Result<(), Failure> {
        let mut statements = vec!["ROLLBACK"];
        statements.extend(self.dialect.after_end());
        let sql = statements.join("; ");
        self.connection.execute(&sql, &[]).await.map(drop)
    }

    /// Waits until SQLite has closed the file. A server needs no goodbye.
    pub async fn close(mut self) {
        // SQLite would leave the log, and apply it to the file that took this one's place.
        if self.has_lost_its_file() {
            let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
            let _ = self.connection.fetch(checkpoint, &[]).await;
        }
        if let Connection::Sqlite(connection) = self.connection {
            let _ = sqlx::Connection::close(connection).await;
        }
    }

    async fn renew_survey(&mut self) -> Result<(), Failure> {
        if self
            .surveyed
            .is_none_or(|at| at.elapsed() > SURVEY_LIFETIME)
        {
            self.survey = Survey::prepare(&mut self.connection, self.dialect).await?;
            self.surveyed = Some(Instant::now());
        }
        Ok(())
    }

    fn findings(&self, rows: &[Row]) -> Findings {
        let mut findings = self.survey.findings(rows);
        if let Some(file) = &self.file {
            findings.origin = file.origin();
        }
        findings
    }
}

/// Sets `@idgen_server` to a name that changes when the server restarts, and at no other time.
///
/// Nodes compare these names, so the form is fixed. It ends in the first `UUID_SHORT() >> 24`:
/// a byte of the server's ID and its time of start. Later calls carry into that time.
async fn name_mysql_server(connection: &mut Connection) -> Result<(), Failure> {
    let now = "SELECT 'now', CAST(UNIX_TIMESTAMP() AS CHAR)";
    let sql = format!("{now}; SHOW GLOBAL STATUS LIKE 'Uptime'; {now}");
    for _ in 0..5 {
        let rows = connection.fetch(&sql, &[]).await?;
        // Uptime is negative, or has wrapped, if the clock has been put back since the start.
        let number = |row: &Row| Some(row.text(1)?.parse::<i128>().ok()? as i64);
        let numbers: Vec<_> = rows.iter().filter_map(number).collect();
        // The difference is exact only if the uptime was read within the same second.
        if let [before, uptime, after] = numbers[..]
            && before == after
        {
            let sql = format!(
                "SET @idgen_server = \
                 CONCAT(@@hostname, ':', @@port, '/', (UUID_SHORT() >> 56 << 32) + {})",
                before - uptime
            );
            return connection.execute(&sql, &[]).await.map(drop);
        }
    }
    Err(Failure::Unavailable(
        "the server does not tell when it started".into(),
    ))
}
