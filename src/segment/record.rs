//! The record of changes: who created, raised or altered a tag, and what its row was and is.
//!
//! The leaser writes it, since a client may hang up before its change has committed.

use std::fmt;
use std::sync::Arc;

use tracing::info;

use super::period::PeriodCounter;
use crate::access::Actor;
use crate::model::{Tag, TagRow};

/// The changes that one edit has made. They are logged once its commit has ended.
#[derive(Default)]
pub struct Record(Vec<Entry>);

/// Whether the store has an edit.
#[derive(Clone, Copy)]
pub enum Stored {
    Yes,
    /// The store failed during the commit.
    Perhaps,
}

struct Entry {
    actor: Arc<Actor>,
    tag: Tag,
    period: Option<String>,
    before: Option<TagRow>,
    after: TagRow,
}

impl Record {
    /// Notes a change, unless it had no effect. `period` is set if the row is a period's.
    pub fn add(
        &mut self,
        actor: &Arc<Actor>,
        tag: &Tag,
        period: Option<&PeriodCounter>,
        before: Option<TagRow>,
        after: Option<&TagRow>,
    ) {
        let Some(after) = after else {
            return;
        };
        if let Some(before) = &before
            && (before.floor, &before.options) == (after.floor, &after.options)
        {
            return;
        }
        let tag = period.map_or(tag, PeriodCounter::tag);
        self.0.push(Entry {
            actor: actor.clone(),
            tag: tag.clone(),
            period: period.map(|counter| counter.period().digits().to_string()),
            before,
            after: after.clone(),
        });
    }

    /// Joins the last change to the one before it, if both are one client's to one tag. A script
    /// may set a tag thousands of times in one commit.
    pub fn join_repeat(&mut self) {
        if let [.., earlier, last] = &mut self.0[..]
            && Arc::ptr_eq(&earlier.actor, &last.actor)
            && earlier.tag == last.tag
        {
            std::mem::swap(&mut earlier.after, &mut last.after);
            self.0.pop();
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn log(&self, stored: Stored) {
        for entry in &self.0 {
            let is_new = entry.before.is_none() && entry.period.is_none();
            let message = match (stored, is_new) {
                (Stored::Yes, true) => "a tag was created",
                (Stored::Yes, false) => "a tag was changed",
                (Stored::Perhaps, true) => "a tag was created, unless its commit was lost",
                (Stored::Perhaps, false) => "a tag was changed, unless its commit was lost",
            };
            info!(
                tag = entry.tag.as_str(),
                period = entry.period,
                user = entry.actor.user.name(),
                client = entry.actor.address,
                before = entry.before.as_ref().map(|row| entry.show(row).to_string()),
                after = entry.show(&entry.after).to_string(),
                "{message}"
            );
        }
    }
}

impl Entry {
    /// A period has no options of its own. Those of a tag are shown without a scrambled one's key.
    fn show(&self, row: &TagRow) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "max_id {}, floor {}", row.max_id, row.floor)?;
            match self.period {
                Some(_) => Ok(()),
                None => write!(f, ", {}", row.options),
            }
        })
    }
}
