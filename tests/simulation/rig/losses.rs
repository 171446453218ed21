//! An outside record of what a database has lost, and of who could know.
//!
//! It tells which losses nobody can notice, and when a doubt has a cause. It uses nothing of the
//! product but the rows that nodes write.

use std::collections::{BTreeMap, BTreeSet};

use idgen::clock::UnixMs;
use idgen::model::{Tag, Token};

use super::database::Data;

/// What has happened to a database over all of its histories.
#[derive(Default)]
pub struct Losses {
    /// Counts every write, so that a copy can tell which ones it lacks.
    pub writes: u64,
    /// The last write of each node, and of any tool.
    last_write: BTreeMap<Token, u64>,
    last_tool_write: u64,
    /// The nodes that each node has been told of by the store.
    seen: BTreeMap<Token, BTreeSet<Token>>,
    /// The highest `max_id` that each row has ever had.
    pub highest: BTreeMap<Tag, u64>,
    pub latest_ceiling: Option<UnixMs>,
    /// What the changes to the database have involved, since it last granted a lease.
    pub unsettled: Option<Unsettled>,
}

/// The changes to a database that nodes have not yet got over.
#[derive(Debug, Default)]
pub struct Unsettled {
    /// The nodes that the new database had, or that had made commits which it lacks.
    pub involved: BTreeSet<Token>,
    /// For each change, the nodes that the new database had.
    pub members: Vec<BTreeSet<Token>>,
    pub lost_commits: bool,
    pub lost_tool_commits: bool,
    /// Some change was no promotion.
    pub restored: bool,
}

impl Losses {
    /// `None` is a tool.
    pub fn wrote(&mut self, node: Option<Token>) {
        self.writes += 1;
        match node {
            Some(node) => drop(self.last_write.insert(node, self.writes)),
            None => self.last_tool_write = self.writes,
        }
    }

    pub fn saw(&mut self, node: Token, others: impl Iterator<Item = Token>) {
        self.seen.entry(node).or_default().extend(others);
    }

    /// The nodes with commits that `copy` lacks.
    pub fn losers(&self, copy: &Data) -> BTreeSet<Token> {
        let later = self.last_write.iter().filter(|(_, at)| **at > copy.writes);
        later.map(|(node, _)| *node).collect()
    }

    /// Whether going back to `copy` loses the commits of a node that no survivor saw.
    pub fn is_unnoticeable(&self, copy: &Data, alive: &BTreeSet<Token>) -> bool {
        let mut known: BTreeSet<_> = copy.commits.keys().copied().collect();
        if known.is_empty() || !known.is_subset(alive) {
            return false;
        }
        loop {
            let survivors = known.intersection(alive);
            let told = survivors.filter_map(|node| self.seen.get(node)).flatten();
            let more: Vec<_> = told.filter(|node| !known.contains(node)).copied().collect();
            if more.is_empty() {
                return !self.losers(copy).is_subset(&known);
            }
            known.extend(more);
        }
    }

    /// Notes that the database has been replaced by `copy`.
    pub fn go_back_to(&mut self, copy: &Data) -> &mut Unsettled {
        let losers = self.losers(copy);
        let unsettled = self.unsettled.get_or_insert_default();
        unsettled.lost_commits |= copy.writes < self.writes;
        unsettled.lost_tool_commits |= copy.writes < self.last_tool_write;
        unsettled
            .involved
            .extend(copy.commits.keys().chain(&losers));
        unsettled
            .members
            .push(copy.commits.keys().copied().collect());
        unsettled
    }
}
