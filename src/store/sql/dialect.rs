//! The SQL in which the databases differ, apart from their schemas.

/// A kind of database. MariaDB counts as MySQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    MySql,
}

/// Whether a transaction may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Every statement sees the same snapshot.
    Read,
    /// Every statement sees what was committed before it began.
    Write,
}

/// Rows that one statement can have on every database. This is below the 1000 values at which
/// MariaDB turns a list into a join that locks in another order.
pub const CHUNK: usize = 900;

/// Settings are per transaction, since behind PgBouncer a session is shared with strangers.
const POSTGRES_GUARDS: &str = "SET LOCAL lock_timeout = 2000; \
    SET LOCAL idle_in_transaction_session_timeout = 5000; \
    SET LOCAL client_min_messages = warning; \
    SELECT current_setting('transaction_read_only'), \
        to_char(pg_postmaster_start_time() AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), \
        CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') \
            THEN set_config('synchronous_commit', 'on', true) END";

/// `wait_timeout` ends the session of a paused node, and with it the locks.
const MYSQL_GUARDS: &str = "SET wait_timeout = 5; START TRANSACTION; \
    SELECT IF(CAST(@@read_only AS CHAR) IN ('0', 'OFF') AND NOT @@innodb_read_only, 'off', 'on'), \
        @idgen_server, IF(@@log_bin AND @@sql_log_bin, @@binlog_format, NULL)";

/// Overrides every server-wide default that would change what a statement does.
pub const MYSQL_SESSION: &str = "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
    autocommit = 1, completion_type = 'NO_CHAIN', sql_safe_updates = 0, \
    sql_select_limit = 18446744073709551615, innodb_lock_wait_timeout = 2, lock_wait_timeout = 2, \
    net_read_timeout = 5, net_write_timeout = 5";

impl Dialect {
    /// Begins a transaction, and selects whether the server is read-only, its identity, and a
    /// third column, which on MySQL is the format of its binary log.
    pub fn begin(self, access: Access) -> String {
        let level = if access == Access::Read {
            "REPEATABLE READ"
        } else {
            "READ COMMITTED"
        };
        match (self, access) {
            (Self::Sqlite, Access::Read) => "BEGIN; SELECT 'off', '', NULL".into(),
            (Self::Sqlite, Access::Write) => "BEGIN IMMEDIATE; SELECT 'off', '', NULL".into(),
            (Self::Postgres, _) => format!("BEGIN ISOLATION LEVEL {level}; {POSTGRES_GUARDS}"),
            (Self::MySql, _) => format!("SET TRANSACTION ISOLATION LEVEL {level}; {MYSQL_GUARDS}"),
        }
    }

    /// Rows in one statement, which stay far below its limit on parameters.
    pub fn chunk(self) -> usize {
        match self {
            // Each of its statements takes two round trips.
            Self::Postgres => 4000,
            Self::Sqlite | Self::MySql => CHUNK,
        }
    }

    /// Follows `COMMIT` or `ROLLBACK`.
    pub fn after_end(self) -> Option<&'static str> {
        (self == Self::MySql).then_some("SET wait_timeout = DEFAULT")
    }

    /// SQLite's writers hold the whole file.
    pub fn for_update(self) -> &'static str {
        if self == Self::Sqlite {
            ""
        } else {
            " FOR UPDATE"
        }
    }

    /// Makes `ORDER BY` compare bytes, where it is what decides the order of locks.
    pub fn byte_order(self) -> &'static str {
        if self == Self::Postgres {
            " COLLATE \"C\""
        } else {
            ""
        }
    }

    pub fn quote(self, name: &str) -> String {
        if self == Self::Postgres {
            format!("\"{name}\"")
        } else {
            format!("`{name}`")
        }
    }

    /// A column of any integer type as 64 signed bits. SQLite's cast would make 0 of damage.
    pub fn integer(self, column: &str) -> String {
        match self {
            Self::Sqlite => column.into(),
            Self::Postgres => format!("{column}::bigint"),
            Self::MySql => format!("CAST({column} AS SIGNED)"),
        }
    }

    /// A column of any text type as plain text.
    pub fn text(self, column: &str) -> String {
        if self == Self::Postgres {
            format!("{column}::text")
        } else {
            column.into()
        }
    }

    /// The database's clock in Unix milliseconds, which stands still during a statement.
    pub fn now(self) -> &'static str {
        match self {
            Self::Sqlite => "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            Self::Postgres => "(extract(epoch FROM statement_timestamp()) * 1000)::bigint",
            Self::MySql => "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)",
        }
    }

    /// Makes an `INSERT` overwrite these columns of a row that has the same key.
    pub fn or_update(self, key: &str, columns: &[&str]) -> String {
        let assign = |column: &&str| match self {
            Self::MySql => format!("{column} = VALUES({column})"),
            _ => format!("{column} = excluded.{column}"),
        };
        let assignments = columns.iter().map(assign).collect::<Vec<_>>().join(", ");
        match self {
            Self::MySql => format!("ON DUPLICATE KEY UPDATE {assignments}"),
            _ => format!("ON CONFLICT ({key}) DO UPDATE SET {assignments}"),
        }
    }
}

/// `item`, `count` times over, with commas between.
pub fn list(item: &str, count: usize) -> String {
    vec![item; count].join(", ")
}
