//! What went wrong, sorted by what can be done about it.

use sqlx::error::DatabaseError;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::postgres::PgDatabaseError;

use super::StoreUrl;
use crate::store::{StoreError, TIMEOUT};

/// How often a transaction is tried while it loses races.
pub const ATTEMPTS: usize = 10;

/// Why an exchange with a database failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A key exists already. The transaction did not commit.
    #[error("another transaction created the same row first")]
    Duplicate,
    /// A deadlock, or a row that changed under the transaction, which did not commit.
    #[error("other transactions kept getting in the way")]
    Race,
    /// The wait for a lock timed out. The transaction did not commit.
    #[error("{0}")]
    Locked(String),
    #[error("no answer within {TIMEOUT:?}")]
    Timeout,
    #[error("{0}")]
    Unavailable(String),
    /// No transaction can work until the operator acts. That refuses a start, but to a running node
    /// it is an outage: none of its tags is to blame.
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Rejected(String),
}

impl Failure {
    pub fn at_start(self, url: &StoreUrl) -> StoreError {
        match self {
            Self::Setup(why) | Self::Rejected(why) => {
                StoreError::Rejected(format!("cannot use the store {url}: {why}"))
            }
            _ => StoreError::Unavailable(format!(
                "the store {url} is unavailable: {self}; check the URL, and that the database is \
                 up and writable"
            )),
        }
    }

    pub fn connecting(error: sqlx::Error) -> Self {
        match error.into() {
            Self::Rejected(why) => Self::Setup(format!(
                "{why}; check the URL's user and password, and that its database exists"
            )),
            other => other,
        }
    }
}

/// Runs a transaction again for as long as it loses races.
pub async fn retry<T, F>(mut transaction: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for _ in 1..ATTEMPTS {
        match transaction().await {
            Err(Failure::Race) => {}
            outcome => return outcome,
        }
    }
    transaction().await
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Rejected(why) => Self::Rejected(why),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(error) => classify(&*error),
            sqlx::Error::Configuration(why) => Self::Setup(format!("{why}; correct the URL")),
            sqlx::Error::Io(why) => Self::Unavailable(why.to_string()),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

/// An error that is not known to leave the data untouched is `Unavailable`.
fn classify(error: &dyn DatabaseError) -> Failure {
    let why = error.message().replace(char::is_control, " ");
    let code = error.code().unwrap_or_default();
    if error.is_unique_violation() {
        Failure::Duplicate
    } else if let Some(mysql) = error.try_downcast_ref::<MySqlDatabaseError>() {
        match mysql.number() {
            // Text that a column cannot hold or compare, a column without a default, a failed
            // check, and a binary log in STATEMENT format: these have no SQLSTATE of their own.
            1265 | 1267 | 1270 | 1271 | 1300 | 1366 | 3854 | 3988 | 1364 | 3819 | 1665 => {
                Failure::Rejected(why)
            }
            1205 | 3572 => Failure::Locked(why),
            // Limits on connections, of which a user's have the SQLSTATE of a missing right.
            1040 | 1203 | 1226 => out_of_connections(&why),
            // So has the limit on prepared statements, which all of the server's clients share.
            1461 => Failure::Unavailable(format!(
                "{why}; raise that setting, or find the client that leaves statements open"
            )),
            _ => by_sqlstate(&code, why),
        }
    } else if error.try_downcast_ref::<PgDatabaseError>().is_some() {
        by_sqlstate(&code, why)
    } else {
        by_sqlite_code(code.parse().unwrap_or(0), why)
    }
}

fn out_of_connections(why: &str) -> Failure {
    Failure::Unavailable(format!(
        "{why}; raise the database's limit, or lower idgen's --max-store-connections"
    ))
}

fn by_sqlstate(state: &str, why: String) -> Failure {
    match (state, state.get(..2).unwrap_or_default()) {
        ("40001" | "40P01", _) => Failure::Race,
        ("55P03", _) => Failure::Locked(why),
        ("53300", _) => out_of_connections(&why),
        // Data, constraints, passwords, no such database or schema, rights and tables, triggers.
        (_, "22" | "23" | "28" | "3D" | "3F" | "42" | "45" | "P0") => Failure::Rejected(why),
        _ => Failure::Unavailable(why),
    }
}

fn by_sqlite_code(extended: u32, why: String) -> Failure {
    match extended & 0xff {
        // ERROR, TOOBIG, CONSTRAINT, MISMATCH
        1 | 18 | 19 | 20 => Failure::Rejected(why),
        // PERM, READONLY, CANTOPEN
        3 | 8 | 14 => Failure::Setup(format!(
            "{why}; let this user write to the file and to its folder"
        )),
        // CORRUPT, NOTADB
        11 | 26 => Failure::Setup(format!(
            "the file is damaged ({why}); restore it from a backup, then run idgen raise"
        )),
        _ => Failure::Unavailable(why),
    }
}
