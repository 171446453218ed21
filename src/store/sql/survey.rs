//! What a connection asks its server around every write: its hazards, and the store's origin.
//!
//! One unknown variable or forbidden function would fail a whole transaction. So each connection
//! first finds out what it can ask, and then asks all of that in a round trip that it makes anyway.

use super::connection::{Connection, Row};
use super::failure::Failure;
use super::hazard::Condition;
use super::origin::{Fact, server_facts};
use super::{Dialect, Hazard};
use crate::store::Origin;

/// The questions that one server answers for one user.
#[derive(Default)]
pub struct Survey {
    conditions: Vec<Condition>,
    facts: Vec<Fact>,
}

/// The answers to a [`Survey`].
#[derive(Default)]
pub struct Findings {
    pub hazards: Vec<Hazard>,
    pub origin: Origin,
}

impl Findings {
    pub fn refuse_hazards(&self, allowed: &[Hazard]) -> Result<(), Failure> {
        match self.hazards.iter().find(|hazard| !allowed.contains(hazard)) {
            Some(hazard) => Err(Failure::Setup(hazard.refusal("the server"))),
            None => Ok(()),
        }
    }
}

impl Survey {
    /// The connection must be outside a transaction.
    pub async fn prepare(connection: &mut Connection, dialect: Dialect) -> Result<Self, Failure> {
        let mut facts: Vec<Fact> = Vec::new();
        for &(name, sql) in server_facts(dialect) {
            let is_known = facts.iter().any(|(known, _)| *known == name);
            if !is_known && can_select(connection, sql).await? {
                facts.push((name, sql));
            }
        }
        let mut conditions = Hazard::of_server(dialect).to_vec();
        if dialect == Dialect::MySql {
            let names = conditions.iter().map(|it| format!("'{}'", it.variable));
            let sql = format!(
                "SHOW GLOBAL VARIABLES WHERE Variable_name IN ({})",
                names.collect::<Vec<_>>().join(", ")
            );
            let rows = connection.fetch(&sql, &[]).await?;
            conditions.retain(|it| rows.iter().any(|row| row.text(0) == Some(it.variable)));
        }
        Ok(Self { conditions, facts })
    }

    /// The statement that selects one row of answers, unless there is nothing to ask.
    pub fn select(&self) -> Option<String> {
        let conditions = self
            .conditions
            .iter()
            .map(|it| format!("CASE WHEN {} THEN 'yes' ELSE 'no' END", it.sql));
        let facts = self.facts.iter().map(|(_, sql)| sql.to_string());
        let columns: Vec<_> = conditions.chain(facts).collect();
        if columns.is_empty() {
            return None;
        }
        Some(format!("SELECT {}", columns.join(", ")))
    }

    /// Reads the last of the rows, which is the answer to [`Self::select`].
    pub fn findings(&self, rows: &[Row]) -> Findings {
        let answer = |column| rows.last().and_then(|row| row.text(column));
        let mut findings = Findings::default();
        for (column, condition) in self.conditions.iter().enumerate() {
            if answer(column) != Some("no") {
                findings.hazards.push(condition.hazard);
            }
        }
        for (column, (name, _)) in (self.conditions.len()..).zip(&self.facts) {
            if let Some(value) = answer(column) {
                findings.origin = findings.origin.with(name, value);
            }
        }
        findings
    }
}

/// Servers refuse in many ways, some of which look like a passing failure. A refusal counts if it
/// comes twice. If the connection is in fact broken, its next statement fails too.
async fn can_select(connection: &mut Connection, expression: &str) -> Result<bool, Failure> {
    for _ in 0..2 {
        match connection.fetch(&format!("SELECT {expression}"), &[]).await {
            Ok(_) => return Ok(true),
            Err(Failure::Timeout) => return Err(Failure::Timeout),
            Err(Failure::Rejected(_)) => break,
            Err(_) => {}
        }
    }
    Ok(false)
}
