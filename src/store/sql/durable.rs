//! Transactions that may write a bound, which the database must not forget unnoticed.

use super::failure::Failure;
use super::file::{History, Step};
use super::pool::{Lane, Transaction};
use super::{Dialect, SqlStore, origin};
use crate::store::Origin;

/// A transaction on a database that has no hazard but those allowed, and whose origin is known.
pub struct Durable<'a> {
    pub transaction: Transaction<'a>,
    history: &'a History,
    /// Only on SQLite.
    step: Option<Step>,
}

impl SqlStore {
    pub(super) async fn begin_durable(&self, lane: Lane) -> Result<Durable<'_>, Failure> {
        let mark = match self.dialect() {
            Dialect::Sqlite => History::mark_expression(),
            _ => "NULL".into(),
        };
        let (transaction, mark) = self.pool.begin_and_select(lane, &mark).await?;
        if let Err(refusal) = transaction.findings.refuse_hazards(&self.allow_unsafe) {
            transaction.release().await?;
            return Err(refusal);
        }
        let step = match transaction.file() {
            Some(file) => Some(self.history.step(file, mark.as_deref()).await?),
            None => None,
        };
        Ok(Durable {
            transaction,
            history: &self.history,
            step,
        })
    }

    /// Leaves a SQLite file whole by itself, and marked as such.
    pub(super) async fn close_history(&self) -> Result<(), Failure> {
        if !self.history.has_written() {
            return Ok(());
        }
        let durable = self.begin_durable(Lane::WriteTags).await?;
        let step = durable.step.expect("only SQLite has a history");
        self.history.close(step, durable.transaction).await
    }
}

impl Durable<'_> {
    pub fn origin(&self) -> Origin {
        let origin = self.transaction.findings.origin.clone();
        match &self.step {
            Some(step) => origin.with(origin::HISTORY, step.history()),
            None => origin,
        }
    }

    /// As [`Transaction::commit`]. `recorded` is the origin that the store then has on record, if
    /// the transaction has read that.
    pub async fn commit(self, last: &str, recorded: Option<&Origin>) -> Result<(), Failure> {
        match self.step {
            Some(step) => {
                self.history
                    .commit(step, self.transaction, last, recorded)
                    .await
            }
            None => self.transaction.commit(last).await,
        }
    }

    pub async fn release(self) -> Result<(), Failure> {
        self.transaction.release().await
    }
}
