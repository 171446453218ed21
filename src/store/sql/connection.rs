//! One connection to any of the databases, on which every exchange has a deadline.

mod open;

use std::fmt::Write;

use sqlx::mysql::MySqlRow;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Executor, Row as _};

pub use self::open::Role;
use super::dialect::CHUNK;
use super::failure::Failure;
use crate::store::TIMEOUT;

/// A value that is sent apart from its statement.
#[derive(Clone, Copy)]
pub enum Param<'a> {
    Int(i64),
    Text(&'a str),
}

/// An open connection, in its driver's type.
pub enum Connection {
    Sqlite(sqlx::SqliteConnection),
    Postgres(sqlx::PgConnection),
    MySql(sqlx::MySqlConnection),
}

/// One row of an answer, in its driver's type.
pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
    MySql(MySqlRow),
}

/// Sends a statement. Without parameters it goes as plain text, which takes one round trip and may
/// hold several statements.
macro_rules! send {
    ($connection:ident.$method:ident($sql:expr, $params:ident)) => {{
        let sql = AssertSqlSafe($sql);
        let answer = if $params.is_empty() {
            $connection.$method(sqlx::raw_sql(sql))
        } else {
            let query = $params
                .iter()
                .fold(sqlx::query(sql), |query, param| match *param {
                    Param::Int(number) => query.bind(number),
                    Param::Text(text) => query.bind(text),
                });
            $connection.$method(query.persistent(is_worth_keeping($params)))
        };
        in_time(answer).await??
    }};
}

impl Connection {
    /// Each `?` in `sql` stands for a parameter.
    pub async fn fetch(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        fn wrap<R>(rows: Vec<R>, variant: fn(R) -> Row) -> Vec<Row> {
            rows.into_iter().map(variant).collect()
        }
        Ok(match self {
            Self::Sqlite(db) => wrap(send!(db.fetch_all(sql, params)), Row::Sqlite),
            Self::Postgres(db) => wrap(send!(db.fetch_all(numbered(sql), params)), Row::Postgres),
            Self::MySql(db) => wrap(send!(db.fetch_all(sql, params)), Row::MySql),
        })
    }

    /// Returns the number of rows that the statement matched.
    pub async fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64, Failure> {
        Ok(match self {
            Self::Sqlite(db) => send!(db.execute(sql, params)).rows_affected(),
            Self::Postgres(db) => send!(db.execute(numbered(sql), params)).rows_affected(),
            Self::MySql(db) => send!(db.execute(sql, params)).rows_affected(),
        })
    }
}

/// Whether to keep a statement prepared. Those between a few rows and a whole chunk come in too
/// many sizes.
fn is_worth_keeping(params: &[Param<'_>]) -> bool {
    params.len() <= 32 || params.len().is_multiple_of(CHUNK)
}

pub async fn in_time<T>(exchange: impl Future<Output = T>) -> Result<T, Failure> {
    tokio::time::timeout(TIMEOUT, exchange)
        .await
        .map_err(|_| Failure::Timeout)
}

/// PostgreSQL's placeholders are `$1`, `$2` and so on.
fn numbered(sql: &str) -> String {
    let mut parts = sql.split('?');
    let mut text = String::from(parts.next().unwrap_or_default());
    for (number, part) in (1..).zip(parts) {
        let _ = write!(text, "${number}{part}");
    }
    text
}

/// A null, or a value of another type, is `None`.
impl Row {
    pub fn int(&self, column: usize) -> Option<i64> {
        match self {
            Self::Sqlite(row) => row.try_get(column).ok()?,
            Self::Postgres(row) => row.try_get(column).ok()?,
            Self::MySql(row) => row.try_get(column).ok()?,
        }
    }

    pub fn unsigned(&self, column: usize) -> Option<u64> {
        self.int(column)?.try_into().ok()
    }

    pub fn text(&self, column: usize) -> Option<&str> {
        match self {
            Self::Sqlite(row) => row.try_get(column).ok()?,
            Self::Postgres(row) => row.try_get(column).ok()?,
            Self::MySql(row) => str::from_utf8(row.try_get::<Option<&[u8]>, _>(column).ok()??).ok(),
        }
    }
}
