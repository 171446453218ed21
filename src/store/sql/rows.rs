//! A tag as the tables hold it: a counter, and a side row for whatever is not the default.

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

/// What the tables hold for one tag. A side row without a counter is left over from a deletion.
#[derive(Default)]
pub struct Stored {
    pub counter: Option<Counter>,
    pub side: TagMeta,
}

impl CounterTable {
    pub fn tag_column(&self) -> &'static str {
        self.kind.tag_column()
    }

    /// Selects what [`Counter::decode`] takes, from the table as `c`.
    pub fn select(&self) -> String {
        let tag = self.dialect.text(&format!("c.{}", self.tag_column()));
        let [max_id, step] = ["c.max_id", "c.step"].map(|column| self.dialect.integer(column));
        format!("SELECT {tag}, {max_id}, {step} FROM {} AS c", self.name)
    }

    pub fn join(&self, tag: &Tag, stored: &Stored) -> Result<Option<TagRow>, Failure> {
        let Some(counter) = stored.counter else {
            return Ok(None);
        };
        let TagMeta {
            floor,
            revision,
            options,
        } = &stored.side;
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
        let refuse = |why: &str| {
            Failure::Rejected(format!(
                "the tag {:?} cannot be stored: {why}",
                tag.as_str()
            ))
        };
        row.options.validate().map_err(|why| refuse(&why.0))?;
        let max_id = i64::try_from(row.max_id.saturating_add(self.kind.offset()));
        let max_id = max_id.map_err(|_| refuse("its max_id would overflow a bigint"))?;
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
}

impl Counter {
    pub fn decode(tag: &Tag, row: &Row) -> Result<Self, Failure> {
        let both = row.int(1).zip(row.int(2));
        let (max_id, step) =
            both.ok_or_else(|| damaged(tag, "max_id or step is not an integer"))?;
        Ok(Self { max_id, step })
    }
}

impl TagMeta {
    /// From the columns tag, floor, stamp and options.
    pub fn decode(tag: &Tag, row: &Row) -> Result<Self, Failure> {
        let both = row.unsigned(1).zip(row.unsigned(2));
        let (floor, revision) =
            both.ok_or_else(|| damaged(tag, "its floor or stamp in idgen_tag is negative"))?;
        // The parser's own message might quote a scramble key.
        let options = row.text(3).and_then(|json| serde_json::from_str(json).ok());
        let options =
            options.ok_or_else(|| damaged(tag, "its options in idgen_tag cannot be read"))?;
        Ok(Self {
            floor,
            revision: Revision(revision),
            options,
        })
    }
}

/// The tag in a row's first column.
pub fn name(row: &Row) -> Result<&str, Failure> {
    row.text(0).ok_or_else(|| {
        Failure::Rejected("a tag in the store is not UTF-8 text; rename its row".into())
    })
}

pub fn bigint(number: u64) -> Result<i64, Failure> {
    number
        .try_into()
        .map_err(|_| Failure::Rejected(format!("{number} is more than the store can hold")))
}

fn damaged(tag: &Tag, why: &str) -> Failure {
    Failure::Rejected(format!(
        "the row of the tag {:?} is damaged ({why}); correct it in the store",
        tag.as_str()
    ))
}
