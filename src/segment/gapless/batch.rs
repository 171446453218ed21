//! The keys that share one commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::held::KeyRun;
use super::{KeyRequest, MOST_KEYS, Numbered};
use crate::model::{DocumentTime, Key, Tag, TagKind, TagRow};
use crate::segment::period::{FormattedTag, PeriodCounter};
use crate::segment::state::TagState;
use crate::segment::{SegmentError, Segments, create};
use crate::store::{Scope, StoreError, StoreMeta, TxState};

/// The requests of one commit, by tag.
#[derive(Default)]
pub struct KeyBatch(BTreeMap<Tag, Work>);

/// The part of a batch that is for one tag.
struct Work {
    /// The tag's row as last read, if it is gapless. Its format says which periods to lock.
    known: Option<TagRow>,
    /// In order of arrival.
    requests: Vec<KeyRequest>,
    /// The period for each time that the requests give. A plain tag counts in its own row.
    periods: BTreeMap<Option<DocumentTime>, Result<Option<Arc<PeriodCounter>>, SegmentError>>,
}

/// The rows and the keys that a batch needs, both sorted.
pub struct Needs {
    tags: Vec<Tag>,
    keys: Vec<(Tag, Key)>,
}

/// What one run of the edit decided. It counts only if that run commits.
#[derive(Default)]
pub struct Edited {
    /// One for each tag of the batch.
    verdicts: Vec<Verdict>,
    pub granted: Granted,
}

enum Verdict {
    /// One for each request.
    Answers(Vec<Result<Numbered, SegmentError>>),
    Refused(SegmentError),
    /// The tag has this row, so the next commit must lock other periods.
    Again(TagRow),
}

/// What a node must be able to write back, once an edit has committed.
#[derive(Default)]
pub struct Granted {
    /// Each formatted tag comes before its periods.
    rows: Vec<(Tag, Option<Arc<PeriodCounter>>, TagRow)>,
    runs: Vec<KeyRun>,
}

impl KeyBatch {
    /// Takes requests from the inbox.
    pub fn gather(segments: &Segments) -> Self {
        let taken = segments.inbox.lock().keys.take(MOST_KEYS);
        for request in taken.to_refuse {
            request.fail(SegmentError::Overloaded);
        }
        let mut batch = Self::default();
        for request in taken.to_serve {
            if request.answer.is_closed() {
                continue;
            }
            let work = batch.0.entry(request.tag.clone());
            let work = work.or_insert_with_key(|tag| Work {
                known: (segments.row_in_memory(tag)).filter(|row| row.options.gapless),
                requests: Vec::new(),
                periods: BTreeMap::new(),
            });
            work.requests.push(request);
        }
        batch
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Picks the period of each request. Of a tag that is not known, only its row is read.
    pub fn plan(&mut self, segments: &Segments) -> Needs {
        let (mut tags, mut keys) = (Vec::new(), Vec::new());
        for (tag, work) in &mut self.0 {
            work.plan(tag, segments);
            tags.extend(work.rows(tag).cloned());
            if work.known.is_some() {
                let requests = work.requests.iter();
                keys.extend(requests.map(|request| (tag.clone(), request.key.clone())));
            }
        }
        Needs::new(tags, keys)
    }

    pub fn edit(&self, needs: &Needs, tx: &mut TxState) -> Edited {
        let mut edited = Edited::default();
        for (tag, work) in &self.0 {
            let row = tx.rows[needs.row(tag)].clone();
            let verdict = match check(tag, row, &tx.meta) {
                Err(refusal) => Verdict::Refused(refusal),
                Ok(row) if !work.was_planned_for(&row) => Verdict::Again(row),
                Ok(row) => Verdict::Answers(work.number(tag, &row, needs, tx, &mut edited.granted)),
            };
            edited.verdicts.push(verdict);
        }
        edited
    }

    /// Answers as an edit has decided, which must have committed. Returns what needs another.
    pub fn answer(self, edited: Edited) -> Self {
        let mut again = Self::default();
        for ((tag, mut work), verdict) in self.0.into_iter().zip(edited.verdicts) {
            match verdict {
                Verdict::Answers(answers) => {
                    for (request, answer) in work.requests.into_iter().zip(answers) {
                        let _ = request.answer.send(answer);
                    }
                }
                Verdict::Refused(refusal) => work.fail(&refusal),
                Verdict::Again(row) => {
                    work.known = Some(row);
                    again.0.insert(tag, work);
                }
            }
        }
        again
    }

    /// Moves half of the tags to a new batch, unless there is only one.
    pub fn split(&mut self) -> Option<Self> {
        if self.0.len() < 2 {
            return None;
        }
        let middle = self.0.keys().nth(self.0.len() / 2)?.clone();
        Some(Self(self.0.split_off(&middle)))
    }

    /// Fails the requests of the tags that need a locked row, and keeps the rest.
    pub fn reject_locked(&mut self, locked: &[Tag]) {
        let is_locked = |tag: &Tag, work: &mut Work| work.rows(tag).any(|row| locked.contains(row));
        for (tag, work) in self.0.extract_if(.., is_locked) {
            work.fail(&StoreError::Locked(vec![tag]).into());
        }
    }

    pub fn reject(self, error: StoreError) {
        let error = error.into();
        for work in self.0.into_values() {
            work.fail(&error);
        }
    }

    /// Queues every request again. That is safe whatever became of a commit.
    pub fn requeue(self, segments: &Segments) {
        let requests = self.0.into_values().flat_map(|work| work.requests);
        segments.inbox.lock().keys.put_back(requests.collect());
    }
}

/// The row of a tag that may number keys now.
fn check(tag: &Tag, row: Option<TagRow>, meta: &StoreMeta) -> Result<TagRow, SegmentError> {
    // Only another idgen store has keys, and until they are all here any key could seem new.
    if let Some(import) = meta.imports.unfinished_for_workers() {
        return Err(SegmentError::ImportingKeys(import.refusal()));
    }
    match row {
        Some(row) if row.options.gapless => Ok(row),
        Some(_) => Err(SegmentError::TakesNoKey(tag.clone())),
        None => Err(SegmentError::Unknown(tag.clone())),
    }
}

impl Work {
    fn plan(&mut self, tag: &Tag, segments: &Segments) {
        self.periods.clear();
        let Some(row) = &self.known else { return };
        let formatted = FormattedTag::of(tag, row);
        let period_for = |at: &Option<DocumentTime>| match (&formatted, at) {
            (Some(formatted), _) => formatted.counter_for(*at, &segments.clock).map(Some),
            (None, Some(_)) => Err(SegmentError::NoPeriods),
            (None, None) => Ok(None),
        };
        for request in &self.requests {
            self.periods
                .entry(request.at)
                .or_insert_with_key(period_for);
        }
    }

    fn was_planned_for(&self, row: &TagRow) -> bool {
        (self.known.as_ref()).is_some_and(|known| known.options == row.options)
    }

    /// The names of the rows to lock.
    fn rows<'a>(&'a self, tag: &'a Tag) -> impl Iterator<Item = &'a Tag> {
        let periods = self.periods.values().flatten().flatten();
        periods.map(|period| period.name()).chain([tag])
    }

    /// Finds each key's number, or else gives it the next one. `row` is the tag's.
    fn number(
        &self,
        tag: &Tag,
        row: &TagRow,
        needs: &Needs,
        tx: &mut TxState,
        granted: &mut Granted,
    ) -> Vec<Result<Numbered, SegmentError>> {
        let mut runs = BTreeMap::<usize, KeyRun>::new();
        let mut number_key = |request: &KeyRequest| {
            let slot = &mut tx.keys[needs.key(tag, &request.key)];
            let is_new = slot.is_none();
            if is_new {
                let period = self.periods[&request.at].as_ref().map_err(Clone::clone)?;
                let index = needs.row(period.as_ref().map_or(tag, |period| period.name()));
                let number = advance(&mut tx.rows[index], period.as_deref(), row, &tx.meta)?;
                let run = runs.entry(index);
                let run = run.or_insert_with(|| KeyRun::new(tag, period.clone(), number));
                *slot = Some(run.push(request.key.clone()));
            }
            Ok(Numbered {
                row: slot.clone().expect("the key has a row"),
                is_formatted: matches!(row.options.form, TagKind::Formatted(_)),
                is_new,
            })
        };
        let answers = self.requests.iter().map(&mut number_key).collect();

        let edited = |index: usize| tx.rows[index].clone().expect("the row exists");
        granted
            .rows
            .push((tag.clone(), None, edited(needs.row(tag))));
        for (index, run) in runs {
            if let Some(period) = run.period() {
                let name = period.name().clone();
                granted
                    .rows
                    .push((name, Some(period.clone()), edited(index)));
            }
            granted.runs.push(run);
        }
        answers
    }

    fn fail(self, error: &SegmentError) {
        for request in self.requests {
            request.fail(error.clone());
        }
    }
}

/// Takes the next number from the counter in `slot`, which is the row of `tag` or of its period.
fn advance(
    slot: &mut Option<TagRow>,
    period: Option<&PeriodCounter>,
    tag: &TagRow,
    meta: &StoreMeta,
) -> Result<u64, SegmentError> {
    let counter = match (slot, period) {
        (Some(counter), _) => counter,
        (slot, Some(period)) => slot.insert(create::period(period, 0, meta)?),
        (None, None) => unreachable!("the tag exists"),
    };
    if counter.max_id >= tag.options.last_id() {
        return Err(SegmentError::exhausted(&tag.options));
    }
    counter.max_id += 1;
    Ok(counter.max_id)
}

impl Needs {
    pub(super) fn new(mut tags: Vec<Tag>, mut keys: Vec<(Tag, Key)>) -> Self {
        tags.sort_unstable();
        tags.dedup();
        keys.sort_unstable();
        keys.dedup();
        Self { tags, keys }
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope {
            tags: &self.tags,
            keys: &self.keys,
            ..Scope::default()
        }
    }

    /// The index of a row in the transaction.
    pub(super) fn row(&self, name: &Tag) -> usize {
        self.tags.binary_search(name).expect("the row is locked")
    }

    /// The index of a key in the transaction.
    pub(super) fn key(&self, tag: &Tag, key: &Key) -> usize {
        let found = (self.keys).binary_search_by(|other| (&other.0, &other.1).cmp(&(tag, key)));
        found.expect("the key was looked up")
    }
}

impl Granted {
    pub fn has_keys(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Takes the committed rows into memory, and returns the keys.
    pub(super) fn apply(self, segments: &Segments) -> Vec<KeyRun> {
        for (name, period, row) in &self.rows {
            let update = |state: &mut TagState| {
                state.update_row(row, segments.settings.site);
                state.expect(0, segments.uptime());
            };
            match period {
                Some(period) => segments.load_period(period, update),
                None => segments.load(name, update),
            }
        }
        for run in &self.runs {
            let count = |state: &mut TagState| state.expect(run.len() as u64, segments.uptime());
            segments.registry.with(run.counter().as_bytes(), count);
        }
        self.runs
    }
}
