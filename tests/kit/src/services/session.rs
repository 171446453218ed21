//! A test's own connection to a database.

use std::sync::mpsc::{Receiver, Sender, channel};

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row, SqliteConnection};

/// Each value as text, with `NULL` for a null.
pub type Rows = Vec<Vec<String>>;

/// An open connection to a database.
///
/// It lives on a thread of its own, so that the caller may be async or not.
pub struct Session {
    statements: Sender<String>,
    answers: Receiver<Result<Rows, String>>,
}

/// Answers once for the connecting, and then once for each statement.
macro_rules! serve {
    ($connection:ty, $url:expr, $statements:ident, $answers:ident) => {{
        let mut connection = <$connection>::connect($url).await?;
        let _ = $answers.send(Ok(Rows::new()));
        for sql in $statements {
            let rows = sqlx::raw_sql(AssertSqlSafe(sql))
                .fetch_all(&mut connection)
                .await
                .map(|rows| {
                    let text = |row: &_, at| {
                        Row::try_get_unchecked::<Option<String>, usize>(row, at).unwrap()
                    };
                    let null = || "NULL".to_string();
                    rows.iter()
                        .map(|row| {
                            (0..row.len())
                                .map(|at| text(row, at).unwrap_or_else(null))
                                .collect()
                        })
                        .collect()
                });
            let _ = $answers.send(rows.map_err(|why| why.to_string()));
        }
        connection.close().await
    }};
}

impl Session {
    pub fn open(url: &str) -> Result<Self, String> {
        let (url, (statements, inbox), (outbox, answers)) =
            (url.to_string(), channel::<String>(), channel());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            let outcome = runtime.block_on(async {
                match url.split(':').next() {
                    Some("sqlite") => {
                        serve!(SqliteConnection, &format!("{url}?mode=rwc"), inbox, outbox)
                    }
                    Some("postgres") => serve!(PgConnection, &url, inbox, outbox),
                    _ => serve!(MySqlConnection, &url, inbox, outbox),
                }
            });
            if let Err(why) = outcome {
                let _ = outbox.send(Err(why.to_string()));
            }
        });
        answers.recv().unwrap()?;
        Ok(Self {
            statements,
            answers,
        })
    }

    /// Runs one statement or several.
    pub fn try_sql(&self, sql: &str) -> Result<Rows, String> {
        self.statements.send(sql.into()).unwrap();
        self.answers.recv().unwrap()
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Rows {
        self.try_sql(sql)
            .unwrap_or_else(|why| panic!("{sql}: {why}"))
    }
}
