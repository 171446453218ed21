//! The ways in which a database can be set up to forget a commit.

use std::fmt;
use std::str::FromStr;

use super::Dialect;
use crate::model::Invalid;

/// A setting with which a database can forget a commit. idgen refuses it unless it is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    FsyncOff,
    FullPageWritesOff,
    UnloggedTable,
    NonInnodb,
    InnodbFlushLog,
    SyncBinlog,
    InnodbDoublewrite,
    InnodbFlushMethod,
    SemiSync,
    Galera,
}

/// How to tell that a server has a hazard.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub hazard: Hazard,
    /// A server that lacks this variable cannot have the hazard.
    pub variable: &'static str,
    pub sql: &'static str,
}

const POSTGRES_CONDITIONS: &[Condition] = &[
    Condition {
        hazard: Hazard::FsyncOff,
        variable: "fsync",
        sql: "current_setting('fsync') = 'off'",
    },
    Condition {
        hazard: Hazard::FullPageWritesOff,
        variable: "full_page_writes",
        sql: "current_setting('full_page_writes') = 'off'",
    },
];

const MYSQL_CONDITIONS: &[Condition] = &[
    Condition {
        hazard: Hazard::InnodbFlushLog,
        variable: "innodb_flush_log_at_trx_commit",
        sql: "@@innodb_flush_log_at_trx_commit <> 1",
    },
    // Crash recovery rolls back whatever the binary log lacks, even if InnoDB has it.
    Condition {
        hazard: Hazard::SyncBinlog,
        variable: "sync_binlog",
        sql: "@@log_bin AND @@sync_binlog <> 1",
    },
    Condition {
        hazard: Hazard::InnodbDoublewrite,
        variable: "innodb_doublewrite",
        sql: "CAST(@@innodb_doublewrite AS CHAR) IN ('0', 'OFF', 'DETECT_ONLY')",
    },
    Condition {
        hazard: Hazard::InnodbFlushMethod,
        variable: "innodb_flush_method",
        sql: "LOWER(@@innodb_flush_method) IN ('nosync', 'littlesync')",
    },
    // The timeout cannot be turned off, so one of 11 days or more passes for none.
    Condition {
        hazard: Hazard::SemiSync,
        variable: "rpl_semi_sync_master_enabled",
        sql: "@@rpl_semi_sync_master_enabled AND \
              (@@rpl_semi_sync_master_timeout < 1e9 OR NOT @@rpl_semi_sync_master_wait_no_slave)",
    },
    Condition {
        hazard: Hazard::SemiSync,
        variable: "rpl_semi_sync_source_enabled",
        sql: "@@rpl_semi_sync_source_enabled AND \
              (@@rpl_semi_sync_source_timeout < 1e9 OR NOT @@rpl_semi_sync_source_wait_no_replica)",
    },
    Condition {
        hazard: Hazard::Galera,
        variable: "wsrep_provider",
        sql: "@@wsrep_on AND @@wsrep_provider <> 'none'",
    },
];

impl Hazard {
    pub const ALL: [Self; 10] = [
        Self::FsyncOff,
        Self::FullPageWritesOff,
        Self::UnloggedTable,
        Self::NonInnodb,
        Self::InnodbFlushLog,
        Self::SyncBinlog,
        Self::InnodbDoublewrite,
        Self::InnodbFlushMethod,
        Self::SemiSync,
        Self::Galera,
    ];

    /// What `--allow-unsafe` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::FsyncOff => "fsync-off",
            Self::FullPageWritesOff => "full-page-writes-off",
            Self::UnloggedTable => "unlogged-table",
            Self::NonInnodb => "non-innodb",
            Self::InnodbFlushLog => "innodb-flush-log",
            Self::SyncBinlog => "sync-binlog",
            Self::InnodbDoublewrite => "innodb-doublewrite",
            Self::InnodbFlushMethod => "innodb-flush-method",
            Self::SemiSync => "semi-sync",
            Self::Galera => "galera",
        }
    }

    /// Those of the server as a whole.
    pub(super) fn of_server(dialect: Dialect) -> &'static [Condition] {
        match dialect {
            Dialect::Sqlite => &[],
            Dialect::Postgres => POSTGRES_CONDITIONS,
            Dialect::MySql => MYSQL_CONDITIONS,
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
            Self::InnodbDoublewrite => ("has innodb_doublewrite off", "turn that on"),
            Self::InnodbFlushMethod => (
                "has innodb_flush_method=nosync or littlesync",
                "set that to O_DIRECT or fsync",
            ),
            Self::SemiSync => (
                "has semi-synchronous replication that stops waiting for a replica",
                "set rpl_semi_sync_master_timeout=4294967295 and \
                 rpl_semi_sync_master_wait_no_slave=ON (on newer MySQL, \
                 rpl_semi_sync_source_timeout and rpl_semi_sync_source_wait_no_replica)",
            ),
            Self::Galera => (
                "is a member of a Galera cluster, which can start again from a member that lags",
                "use a server with one primary",
            ),
        };
        format!(
            "{subject} {cause}, so a crash can make it forget commits and repeat IDs; {remedy}, \
             or accept the risk with --allow-unsafe {self}"
        )
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Hazard {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let hazard = Self::ALL.into_iter().find(|hazard| hazard.name() == name);
        hazard.ok_or_else(|| {
            Invalid(format!(
                "the names are {}",
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }
}
