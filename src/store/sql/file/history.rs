//! Notices that a SQLite database has gone back in time while it stayed the same file.
//!
//! That happens when a backup is copied over it, or when it is parted from its log. The database
//! holds a [`Mark`], and a file beside it holds a [`Tally`]:
//!
//! 1. Each commit that may hold a bound raises the mark's count. The tally follows before the
//!    commit is acknowledged. So a database that is behind its tally has lost commits.
//! 2. A *run* lasts from the first such commit to a clean close. Its token is durable in the tally
//!    before it is in the mark. So a database in mid-run that lacks its tally has been moved away
//!    from the files beside it, its log included. A closed database needs no tally.
//! 3. The main file is given the start of each run, and each origin that the store records. So a
//!    main file without its log still shows that it was in use, and what to compare with.
//! 4. The main file's own count never falls. That shows a backup which was copied over it even if
//!    a log, left by a crash or in use, makes the database look up to date.
//!
//! After a loss a new history begins, which changes the origin. An idgen that keeps no mark
//! changes neither count, and so raises no alarm.

use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::OpenFile;
use super::tally::{KeptOpen, Tally, TallyFile};
use crate::model::Token;
use crate::store::Origin;
use crate::store::sql::connection::{Connection, in_time};
use crate::store::sql::failure::Failure;
use crate::store::sql::pool::{Pool, Transaction};

/// What the database says of its own history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Mark {
    commits: u64,
    /// The number of the commit that followed the latest loss.
    began: u64,
    /// `None` after a clean close.
    run: Option<Token>,
}

impl Mark {
    /// A mark that is missing or damaged is behind any tally.
    fn decode(text: Option<&str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    /// The mark of the next commit, without a run if it must start one. Nothing in it is random,
    /// so that transactions which write nothing agree on the origin.
    fn next(self, tally: Option<Tally>, checkpointed: Option<u64>) -> Self {
        let has_lost_commits = match tally {
            None => self.run.is_some(),
            Some(tally) => {
                self.commits < tally.commits
                    || self.run.is_some_and(|run| run != tally.run)
                    || checkpointed.is_some_and(|count| count < tally.checkpointed)
            }
        };
        let commits = self.commits.max(tally.map_or(0, |tally| tally.commits)) + 1;
        if has_lost_commits {
            return Self {
                commits,
                began: commits,
                run: None,
            };
        }
        Self { commits, ..self }
    }
}

/// What this process knows of a database's main file.
#[derive(Default)]
pub struct History {
    tally_file: KeptOpen,
    /// When the main file had last been modified, when it was last found to be in order.
    inspected: Mutex<Option<SystemTime>>,
    /// What the main file was last asked to take from the log.
    checkpoint: Mutex<Option<Checkpoint>>,
}

struct Checkpoint {
    run: Option<Token>,
    recorded: Option<Origin>,
    is_complete: bool,
}

/// One transaction's part in the history.
pub struct Step {
    next: Mark,
    tally: Option<Tally>,
    tally_file: TallyFile,
}

impl History {
    /// The key of the entry that holds the [`Mark`].
    pub const KEY: &str = "store/history";

    /// The SQL that gives the text of the mark.
    pub fn mark_expression() -> String {
        format!(
            "(SELECT value FROM idgen_entry WHERE key = '{}')",
            Self::KEY
        )
    }

    /// Compares the mark with the tally. The transaction that read it must hold the write lock.
    pub async fn step(&self, file: &OpenFile, mark: Option<&str>) -> Result<Step, Failure> {
        let (mark, tally_file) = (
            Mark::decode(mark),
            TallyFile::beside(file, &self.tally_file),
        );
        let tally = tally_file.read().await?;
        let modified = file
            .present_metadata()
            .and_then(|file| file.modified().ok());
        let mut checkpointed = None;
        if modified != *self.inspected.lock() {
            checkpointed = commits_of_main_file(file).await;
        }
        let next = mark.next(tally, checkpointed);
        if let Some(count) = checkpointed
            && next.run.is_some()
        {
            tally_file.raise(0, count).await?;
            *self.inspected.lock() = modified;
        }
        Ok(Step {
            next,
            tally,
            tally_file,
        })
    }

    /// Whether this process has written to the database.
    pub fn has_written(&self) -> bool {
        self.checkpoint.lock().is_some()
    }

    /// Commits the transaction with its mark. `recorded` is the origin that the store then has on
    /// record, if the transaction has read that.
    pub async fn commit(
        &self,
        mut step: Step,
        transaction: Transaction<'_>,
        last: &str,
        recorded: Option<&Origin>,
    ) -> Result<(), Failure> {
        if step.next.run.is_none() {
            let run = Token::fresh();
            let tally = Tally {
                run,
                commits: step.tally.map_or(0, |tally| tally.commits),
                checkpointed: 0,
            };
            step.tally_file.replace(tally).await?;
            step.next.run = Some(run);
        }
        self.write(step, transaction, last, recorded).await
    }

    /// Ends the run, so that the main file can do without the files beside it. If another process
    /// goes on writing, it starts a new run.
    pub async fn close(&self, mut step: Step, transaction: Transaction<'_>) -> Result<(), Failure> {
        step.next.run = None;
        self.write(step, transaction, "", None).await
    }

    async fn write(
        &self,
        step: Step,
        transaction: Transaction<'_>,
        last: &str,
        recorded: Option<&Origin>,
    ) -> Result<(), Failure> {
        let pool = transaction.pool();
        let mark = serde_json::to_string(&step.next).expect("a mark is plain data");
        let last = format!(
            "{last}INSERT OR REPLACE INTO idgen_entry (key, value) VALUES ('{}', '{mark}');",
            Self::KEY
        );
        transaction.commit(&last).await?;
        step.tally_file.raise(step.next.commits, 0).await?;
        self.update_main_file(pool, step.next.run, recorded).await
    }

    /// Keeps rule 3. Another program may read for as long as it likes, and so hold the log back.
    /// That is waited for only once; later commits try again without waiting.
    async fn update_main_file(
        &self,
        pool: &Pool,
        run: Option<Token>,
        recorded: Option<&Origin>,
    ) -> Result<(), Failure> {
        let (mode, recorded) = match &*self.checkpoint.lock() {
            Some(last)
                if last.run == run
                    && (recorded.is_none() || recorded == last.recorded.as_ref()) =>
            {
                if last.is_complete {
                    return Ok(());
                }
                ("PASSIVE", last.recorded.clone())
            }
            _ => ("FULL", recorded.cloned()),
        };
        let sql = format!("PRAGMA wal_checkpoint({mode})");
        let rows = pool.fetch_between_transactions(&sql).await?;
        // The columns say whether it was held up, the pages in the log, and the pages copied.
        let is_complete = rows
            .first()
            .is_some_and(|row| row.int(0) == Some(0) && row.int(1) == row.int(2));
        *self.checkpoint.lock() = Some(Checkpoint {
            run,
            recorded,
            is_complete,
        });
        Ok(())
    }
}

/// The count in the main file alone. It may be unreadable while a checkpoint is half done.
async fn commits_of_main_file(file: &OpenFile) -> Option<u64> {
    // SQLite passes over the log of a file that it is told cannot change.
    let options = SqliteConnectOptions::new()
        .filename(&file.real_path)
        .read_only(true)
        .immutable(true)
        .disable_statement_logging();
    let mut connection = Connection::Sqlite(in_time(options.connect()).await.ok()?.ok()?);
    let select = format!("SELECT {}", History::mark_expression());
    let rows = connection.fetch(&select, &[]).await.ok()?;
    Some(Mark::decode(rows.first()?.text(0)).commits)
}

impl Step {
    /// Differs from what it was before, once the database has lost commits.
    pub fn history(&self) -> String {
        self.next.began.to_string()
    }
}
