//! A tag as the tables hold it: a counter, and a row of `idgen_tag` for what is not the default.

use super::Dialect;
use super::connection::Row;
use super::failure::Failure;
use crate::model::{Options, Revision, Tag, TagRow};
use crate::store::Table;

/// The table of counters, which may be one that the user made.
pub struct CounterTable {
    pub dialect: Dialect,
    pub kind: Table,
    /// Quoted, and in the letter case that the database has.
    pub name: String,
}

/// A row of the counters' table, as it is stored.
#[derive(Clone, Copy, PartialEq)]
pub struct Counter {
    pub max_id: i64,
    pub step: i64,
}

/// A row of `idgen_tag`.
#[derive(Default, PartialEq)]
pub struct TagMeta {
    pub floor: u64,
    pub revision: Revision,
    /// With the default step, since the counter holds the real one.
    pub options: Options,
}

/// What the tables hold for one tag. A meta without a counter is left over from a deletion.
#[derive(Default)]
pub struct Stored {
    /// Whether the counters' table has a row, even one that cannot be read.
    pub has_counter: bool,
    pub counter: Option<Counter>,
    pub meta: TagMeta,
    fault: Option<Fault>,
}

/// Why one of a tag's rows cannot be read.
#[derive(Clone, Copy)]
enum Fault {
    Damaged(&'static str),
    NewerOptions,
}

impl CounterTable {
    pub fn tag_column(&self) -> &'static str {
        self.kind.tag_column()
    }

    /// Selects what [`Stored::read_counter`] takes, from the table as `c`.
    pub fn select(&self) -> String {
        let tag = self.dialect.text(&format!("c.{}", self.tag_column()));
        let [max_id, step] = ["c.max_id", "c.step"].map(|column| self.dialect.integer(column));
        format!("SELECT {tag}, {max_id}, {step} FROM {} AS c", self.name)
    }

    pub fn join(&self, tag: &Tag, stored: &Stored) -> Result<Option<TagRow>, Failure> {
        match stored.fault {
            Some(Fault::Damaged(why)) => return Err(damaged(tag, why)),
            Some(Fault::NewerOptions) => return Err(newer(tag)),
            None => {}
        }
        let Some(counter) = stored.counter else {
            return Ok(None);
        };
        let TagMeta {
            floor,
            revision,
            options,
        } = &stored.meta;
        let max_id =
            u64::try_from(counter.max_id).map_err(|_| damaged(tag, "max_id is negative"))?;
        let options = Options {
            step: counter.step.try_into().unwrap_or(0),
            ..options.clone()
        };
        options.validate().map_err(|why| damaged(tag, &why.0))?;
        Ok(Some(TagRow {
            max_id: max_id.saturating_sub(self.kind.offset()),
            floor: *floor,
            revision: *revision,
            options,
        }))
    }

    pub fn split(&self, tag: &Tag, row: &TagRow) -> Result<(Counter, TagMeta), Failure> {
        row.options
            .validate()
            .map_err(|why| unstorable(tag, &why.0))?;
        let max_id = self.stored_max_id(tag, row.max_id)?;
        let options = Options {
            step: Options::default().step,
            ..row.options.clone()
        };
        let counter = Counter {
            max_id,
            step: row.options.step.into(),
        };
        Ok((
            counter,
            TagMeta {
                floor: row.floor,
                revision: row.revision,
                options,
            },
        ))
    }

    pub fn stored_max_id(&self, tag: &Tag, max_id: u64) -> Result<i64, Failure> {
        i64::try_from(max_id.saturating_add(self.kind.offset()))
            .map_err(|_| unstorable(tag, "its max_id would overflow a bigint"))
    }
}

impl Stored {
    /// From the columns of [`CounterTable::select`].
    pub fn read_counter(&mut self, row: &Row) {
        self.has_counter = true;
        match (row.int(1), row.int(2)) {
            (Some(max_id), Some(step)) => self.counter = Some(Counter { max_id, step }),
            _ => self.fault = Some(Fault::Damaged("max_id or step is not an integer")),
        }
    }

    /// From the columns tag, floor, stamp and options.
    pub fn read_meta(&mut self, row: &Row) {
        match TagMeta::decode(row) {
            Ok(meta) => self.meta = meta,
            Err(fault) => self.fault = Some(fault),
        }
    }
}

impl TagMeta {
    fn decode(row: &Row) -> Result<Self, Fault> {
        let (Some(floor), Some(revision)) = (row.unsigned(1), row.unsigned(2)) else {
            return Err(Fault::Damaged(
                "its floor or stamp in idgen_tag is negative",
            ));
        };
        // The parser's own message is not passed on, as it might quote a scramble key.
        let options = serde_json::from_str(row.text(3).unwrap_or_default()).map_err(|why| {
            let why = why.to_string();
            if why.starts_with("unknown field") || why.starts_with("unknown variant") {
                Fault::NewerOptions
            } else {
                Fault::Damaged("its options in idgen_tag cannot be read")
            }
        })?;
        Ok(Self {
            floor,
            revision: Revision(revision),
            options,
        })
    }
}

pub fn bigint(number: u64) -> Result<i64, Failure> {
    number
        .try_into()
        .map_err(|_| Failure::Rejected(format!("{number} is more than the store can hold")))
}

fn unstorable(tag: &Tag, why: &str) -> Failure {
    Failure::Rejected(format!(
        "the tag {:?} cannot be stored: {why}",
        tag.as_str()
    ))
}

fn newer(tag: &Tag) -> Failure {
    Failure::Rejected(format!(
        "a newer idgen gave the tag {:?} an option that this one does not know; upgrade idgen",
        tag.as_str()
    ))
}

fn damaged(tag: &Tag, why: &str) -> Failure {
    Failure::Rejected(format!(
        "the row of the tag {:?} is damaged ({why}); correct it in the store",
        tag.as_str()
    ))
}
