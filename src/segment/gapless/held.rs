//! The keys that a node has lately numbered, which it writes back if the store loses them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::MOST_KEYS;
use super::batch::{Granted, Needs};
use crate::failover::Witness;
use crate::model::{Key, KeyRow, Tag};
use crate::segment::Segments;
use crate::segment::period::PeriodCounter;
use crate::store::{Scope, TxState};

/// The memory for keys. The oldest are dropped to keep within it.
const MOST_BYTES: usize = 16 << 20;

/// What a key and a run take besides the keys' text.
const BYTES_PER_KEY: usize = 48;
const BYTES_PER_RUN: usize = 512;

/// A node's latest keys, oldest first.
#[derive(Default)]
pub struct HeldKeys {
    /// Each with the number of the commit that last wrote it.
    runs: VecDeque<(u64, KeyRun)>,
    bytes: usize,
    /// What a commit that had no answer may have granted.
    unanswered: Option<Granted>,
}

/// Keys with consecutive numbers of one counter.
pub(super) struct KeyRun {
    tag: Tag,
    period: Option<Arc<PeriodCounter>>,
    first: u64,
    keys: Vec<Key>,
}

/// One commit's worth of the oldest runs.
pub struct WriteBack {
    pub runs: usize,
    needs: Needs,
}

impl HeldKeys {
    /// Holds what the commit with this number has granted.
    pub fn add(
        &mut self,
        granted: Granted,
        commit: u64,
        segments: &Segments,
        witness: &mut Witness,
    ) {
        for mut run in granted.apply(segments) {
            run.keys.shrink_to_fit();
            self.bytes += run.bytes();
            self.runs.push_back((commit, run));
        }
        while self.bytes > MOST_BYTES {
            self.drop_oldest(1, witness);
        }
    }

    /// Sets aside what the latest commit sent has granted, if it was applied.
    pub fn add_unanswered(&mut self, granted: Granted, witness: &mut Witness) {
        witness.keys_unanswered();
        self.unanswered = Some(granted);
    }

    /// Holds what was set aside, if the witness has since found proof of its commit.
    pub fn add_proven(&mut self, segments: &Segments, witness: &mut Witness) {
        if let Some(commit) = witness.take_proven_commit()
            && let Some(granted) = self.unanswered.take()
        {
            self.add(granted, commit, segments, witness);
        }
    }

    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// Takes at least one run, and at most `most`.
    pub fn plan_write_back(&self, most: usize) -> WriteBack {
        let (mut tags, mut keys, mut runs) = (Vec::new(), Vec::new(), 0);
        for (_, run) in self.runs.iter().take(most) {
            if runs > 0 && keys.len() + run.len() > MOST_KEYS {
                break;
            }
            tags.extend([run.tag.clone(), run.counter().clone()]);
            keys.extend(run.keys.iter().map(|key| (run.tag.clone(), key.clone())));
            runs += 1;
        }
        let needs = Needs::new(tags, keys);
        WriteBack { runs, needs }
    }

    /// Stores the keys that are missing. Returns a tag in which one has another number, if any has.
    pub fn write_back(&self, part: &WriteBack, tx: &mut TxState) -> Option<Tag> {
        let mut in_conflict = None;
        for (_, run) in self.runs.iter().take(part.runs) {
            for (key, number) in run.keys.iter().zip(run.first..) {
                let row = run.row(number);
                let slot = &mut tx.keys[part.needs.key(&run.tag, key)];
                if *slot.get_or_insert_with(|| row.clone()) != row {
                    in_conflict = Some(run.tag.clone());
                }
            }
            if let Some(counter) = &mut tx.rows[part.needs.row(run.counter())] {
                counter.max_id = counter.max_id.max(run.last());
            }
        }
        in_conflict
    }

    /// Notes that the commit with this number has the oldest runs, which makes them the newest.
    pub fn written_back(&mut self, runs: usize, commit: u64) {
        for (number, _) in self.runs.iter_mut().take(runs) {
            *number = commit;
        }
        self.runs.rotate_left(runs);
    }

    pub fn drop_oldest(&mut self, runs: usize, witness: &mut Witness) {
        for (commit, run) in self.runs.drain(..runs) {
            self.bytes -= run.bytes();
            witness.forget_commit(commit);
        }
    }
}

impl WriteBack {
    pub fn scope(&self) -> Scope<'_> {
        self.needs.scope()
    }
}

impl KeyRun {
    pub fn new(tag: &Tag, period: Option<Arc<PeriodCounter>>, first: u64) -> Self {
        Self {
            tag: tag.clone(),
            period,
            first,
            keys: Vec::new(),
        }
    }

    /// Adds the key that has the next number, and returns its row.
    pub fn push(&mut self, key: Key) -> KeyRow {
        self.keys.push(key);
        self.row(self.last())
    }

    pub fn period(&self) -> Option<&Arc<PeriodCounter>> {
        self.period.as_ref()
    }

    /// The name of the row that counts the numbers.
    pub fn counter(&self) -> &Tag {
        self.period().map_or(&self.tag, |period| period.name())
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    fn last(&self) -> u64 {
        self.first + self.len() as u64 - 1
    }

    fn row(&self, number: u64) -> KeyRow {
        let (period, id) = match self.period().map(|counter| counter.period()) {
            Some(period) => (period.digits().into(), period.id(number).into()),
            None => ("".into(), itoa::Buffer::new().format(number).into()),
        };
        KeyRow { period, number, id }
    }

    fn bytes(&self) -> usize {
        let text: usize = self.keys.iter().map(|key| key.as_str().len()).sum();
        BYTES_PER_RUN + BYTES_PER_KEY * self.len() + text
    }
}
