//! The exhausted tag that stands in for a counter which an import could not take.
//!
//! An absent tag would start at 1 when its callers arrive. A placeholder gives them an error, until
//! a later import puts the counter in its place. It is a tag whose `START`, `MAX` and floor are one
//! number, so it needs nothing new in the store, and has never issued an ID.

use crate::model::{Options, TagKind, TagRow};
use crate::segment::{Settings, edit};

/// A placeholder for a counter of this kind, which has reached `last`. If someone raises its `MAX`
/// by hand, it continues above every ID of that counter. Leaf's table has no `MAX`, and so no
/// placeholders.
pub fn new(kind: &TagKind, last: u64, settings: &Settings) -> Option<TagRow> {
    let permitted = |row: &TagRow| settings.permit(&row.options).is_ok();
    let row = match kind {
        TagKind::Scrambled(scramble) => Some(at(kind.clone(), last))
            .filter(permitted)
            .unwrap_or_else(|| at(TagKind::Plain, 10u64.pow(scramble.digits()))),
        TagKind::Plain | TagKind::Formatted(_) => at(TagKind::Plain, last),
    };
    Some(row).filter(permitted)
}

pub fn is_placeholder(row: &TagRow) -> bool {
    [row.options.start, row.options.max, row.max_id] == [row.floor; 3]
}

/// The placeholder that is `ids` above this one.
pub fn raised(row: &TagRow, ids: u64) -> TagRow {
    TagRow {
        revision: row.revision,
        ..at(row.options.form.clone(), row.floor.saturating_add(ids))
    }
}

fn at(form: TagKind, last: u64) -> TagRow {
    let options = Options {
        form,
        ..Options::default()
    };
    let last = last.clamp(1, options.last_id());
    let options = Options {
        start: last,
        max: last,
        ..options
    };
    edit::create_above(options, last, 0)
}
