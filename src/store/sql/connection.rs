//! One connection to any of the databases, on which every exchange has a deadline.

use std::fmt::Write;
use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlRow};
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, Row as _};

use super::StoreUrl;
use super::dialect::MYSQL_SESSION;
use super::failure::Failure;
use super::url::Location;
use crate::store::TIMEOUT;

/// How long SQLite waits for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// Statements with more parameters come in too many sizes to be worth keeping prepared.
const MAX_CACHED_PARAMS: usize = 32;

#[derive(Clone, Copy)]
pub enum Param<'a> {
    Int(i64),
    Text(&'a str),
}

pub enum Connection {
    Sqlite(sqlx::SqliteConnection),
    Postgres(sqlx::PgConnection),
    MySql(sqlx::MySqlConnection),
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
    MySql(MySqlRow),
}

/// Sends a statement. One without parameters goes as plain text: one round trip, and it may be several.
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
            $connection.$method(query.persistent($params.len() <= MAX_CACHED_PARAMS))
        };
        in_time(answer).await??
    }};
}

impl Connection {
    pub async fn open(url: &StoreUrl) -> Result<Self, Failure> {
        in_time(Self::connect(url))
            .await?
            .map_err(Failure::connecting)
    }

    async fn connect(url: &StoreUrl) -> sqlx::Result<Self> {
        Ok(match &url.0 {
            Location::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    // SQLite gives some relative names, such as `file:x`, a meaning of their own.
                    .filename(std::path::absolute(path)?)
                    .synchronous(SqliteSynchronous::Full)
                    .pragma("fullfsync", "ON")
                    .busy_timeout(BUSY_TIMEOUT)
                    .row_buffer_size(1024);
                Self::Sqlite(options.disable_statement_logging().connect().await?)
            }
            Location::Postgres(url) => {
                // PgBouncer refuses `extra_float_digits`, and mixes up its clients' prepared statements.
                let mut options = PgConnectOptions::from_url(url)?.extra_float_digits(None);
                if !url
                    .query_pairs()
                    .any(|(key, _)| key == "statement-cache-capacity")
                {
                    options = options.statement_cache_capacity(0);
                }
                Self::Postgres(options.disable_statement_logging().connect().await?)
            }
            Location::MySql(url) => {
                let mut options = MySqlConnectOptions::from_url(url)?;
                for (key, value) in url.query_pairs() {
                    match &*key {
                        "user" => options = options.username(&value),
                        "password" => options = options.password(&value),
                        _ => {}
                    }
                }
                let mut connection = options.disable_statement_logging().connect().await?;
                connection.execute(MYSQL_SESSION).await?;
                Self::MySql(connection)
            }
        })
    }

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
