//! The facts that make up each database's [`Origin`], and what goes unnoticed without them.

use super::Dialect;
use super::failure::Failure;
use super::pool::Pool;
use crate::store::Origin;

// The names of the facts are stored, and shown to operators.
pub const FILE: &str = "file";
pub const HISTORY: &str = "history of commits";
const INSTALLATION: &str = "installation";
const DATABASE: &str = "database";
const META_TABLE: &str = "table idgen_meta";
const COUNTER_TABLE: &str = "table IdGen";
const MARKER_TABLE: &str = "table idgen_origin";

/// A fact's name, and the SQL that gives its text, or null.
pub type Fact = (&'static str, &'static str);

/// A server or a role may be unable to read any of these. Where two have the same name, the first
/// that can be read counts.
pub fn server_facts(dialect: Dialect) -> &'static [Fact] {
    match dialect {
        Dialect::Sqlite => &[],
        Dialect::Postgres => &[
            // The timeline. `pg_control_checkpoint()` shows a new one only after a checkpoint.
            (
                Origin::PRIMARY,
                "CASE WHEN current_setting('transaction_read_only') = 'off' \
                 THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END",
            ),
            (
                INSTALLATION,
                "(SELECT system_identifier::text FROM pg_control_system())",
            ),
            // A database that is made from a template keeps the OIDs of its tables.
            (
                DATABASE,
                "(SELECT oid::text FROM pg_database WHERE datname = current_database())",
            ),
            (META_TABLE, "to_regclass('idgen_meta')::oid::text"),
            (
                COUNTER_TABLE,
                "coalesce(to_regclass('idgen'), to_regclass('\"IdGen\"'))::oid::text",
            ),
        ],
        Dialect::MySql => &[
            (Origin::PRIMARY, "@@server_uuid"),
            (Origin::PRIMARY, "CAST(@@server_id AS CHAR)"),
            (
                MARKER_TABLE,
                "(SELECT CAST(UNIX_TIMESTAMP(MIN(row_start)) AS CHAR) FROM idgen_origin)",
            ),
        ],
    }
}

/// Creates the optional table `idgen_origin`, if the server is MariaDB and this user may.
///
/// Nothing else tells a restored dump there, since every server's ID is 1 by default. The table's
/// one row has a hidden time of birth, which replication and `OPTIMIZE` keep and a dump leaves out.
pub async fn create_marker(pool: &Pool) -> Result<(), Failure> {
    // Only MariaDB 10.3.4 and later run what is in these comments.
    let create = "/*M!100304 CREATE TABLE IF NOT EXISTS idgen_origin (id INTEGER PRIMARY KEY) \
               ENGINE=InnoDB WITH SYSTEM VERSIONING */";
    let insert = "/*M!100304 INSERT IGNORE INTO idgen_origin (id) VALUES (1) */";
    for sql in [create, insert] {
        match pool.fetch_between_transactions(sql).await {
            Ok(_) | Err(Failure::Rejected(_)) => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(())
}

/// What can make a store with this origin forget commits, and leave the origin as it is.
pub fn blind_spots(dialect: Dialect, origin: &Origin) -> Vec<&'static str> {
    let if_missing: &[(&str, &str)] = match dialect {
        Dialect::Sqlite => &[(
            FILE,
            "a copy of the store's folder (its file system keeps no times of birth)",
        )],
        Dialect::Postgres => &[
            (
                Origin::PRIMARY,
                "a promoted standby or a point-in-time restore (this user cannot call \
                 pg_current_wal_lsn and pg_walfile_name)",
            ),
            (
                INSTALLATION,
                "some dumps that are restored on another server (this user cannot call \
                 pg_control_system)",
            ),
            (
                DATABASE,
                "a database that is made with this one as its template (this user cannot read \
                 pg_database)",
            ),
        ],
        Dialect::MySql => &[(
            MARKER_TABLE,
            "a dump that is restored on this server, or on one with the same server_uuid or \
             server_id (on MariaDB, run idgen init and let this user read the table idgen_origin)",
        )],
    };
    let missing = if_missing.iter().filter(|(fact, _)| !origin.has(fact));
    let always = match dialect {
        Dialect::Sqlite => "a snapshot of the disk, or a backup that is copied over all its files",
        Dialect::Postgres | Dialect::MySql => "a snapshot or a copy of the server's files",
    };
    missing.map(|(_, what)| *what).chain([always]).collect()
}
