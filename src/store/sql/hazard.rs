//! The ways in which a database can be set up to forget a commit.

use clap::ValueEnum;
use serde::Deserialize;

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hazard {
    /// PostgreSQL runs with fsync=off
    FsyncOff,
    /// PostgreSQL runs with full_page_writes=off
    FullPageWritesOff,
    /// A PostgreSQL table is unlogged
    UnloggedTable,
    /// A MySQL table uses MyISAM, or another engine than InnoDB
    NonInnodb,
    /// MySQL runs with innodb_flush_log_at_trx_commit other than 1
    InnodbFlushLog,
    /// MySQL keeps a binary log, with sync_binlog other than 1
    SyncBinlog,
}

impl Hazard {
    /// Those of the server as a whole, each with the SQL condition under which it is present.
    pub(super) fn of_server(dialect: Dialect) -> &'static [(Self, &'static str)] {
        match dialect {
            Dialect::Sqlite => &[],
            Dialect::Postgres => &[
                (Self::FsyncOff, "current_setting('fsync') = 'off'"),
                (
                    Self::FullPageWritesOff,
                    "current_setting('full_page_writes') = 'off'",
                ),
            ],
            // Crash recovery rolls back whatever the binary log lacks, even if InnoDB has it.
            Dialect::MySql => &[
                (
                    Self::InnodbFlushLog,
                    "@@innodb_flush_log_at_trx_commit <> 1",
                ),
                (Self::SyncBinlog, "@@log_bin AND @@sync_binlog <> 1"),
            ],
        }
    }

    /// The hazard of a table that is not stored in the database's durable way.
    pub(super) fn of_table(dialect: Dialect) -> Self {
        if dialect == Dialect::Postgres {
            Self::UnloggedTable
        } else {
            Self::NonInnodb
        }
    }

    /// `subject` is the server or the table that has the hazard.
    pub(super) fn refusal(self, subject: &str) -> String {
        let (cause, remedy) = match self {
            Self::FsyncOff => ("has fsync=off", "set fsync=on"),
            Self::FullPageWritesOff => ("has full_page_writes=off", "set full_page_writes=on"),
            Self::UnloggedTable => ("is unlogged", "use ALTER TABLE .. SET LOGGED"),
            Self::NonInnodb => ("is not an InnoDB table", "use ALTER TABLE .. ENGINE=InnoDB"),
            Self::InnodbFlushLog => (
                "has innodb_flush_log_at_trx_commit other than 1",
                "set that to 1",
            ),
            Self::SyncBinlog => (
                "has a binary log and sync_binlog other than 1",
                "set sync_binlog=1",
            ),
        };
        let name = self.to_possible_value().expect("every hazard has a name");
        format!(
            "{subject} {cause}, so a crash can make it forget commits and repeat IDs; {remedy}, or accept \
             the risk with --allow-unsafe {}",
            name.get_name()
        )
    }
}
