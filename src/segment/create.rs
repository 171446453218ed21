//! Whether a node may create a row, and where the row begins. Every row that a node creates comes
//! from here.
//!
//! 1. Nothing is created that an unfinished import may still bring.
//! 2. A new row begins above the IDs that may have been issued under its name, before a restore or
//!    by an import's source. These margins add up, since a tag that a restore forgot may itself
//!    have begun above an earlier one.
//! 3. A row outlasts its margin, so none is created that a margin alone uses up.
//! 4. A scrambled tag's key follows from its name, so a forgotten tag gets the same key again.

use std::num::NonZeroU64;

use super::period::PeriodCounter;
use super::{SegmentError, edit};
use crate::model::{Invalid, Options, Tag, TagKind, TagRow, Token, require};
use crate::store::StoreMeta;

pub fn tag(
    name: &Tag,
    options: Options,
    floor: u64,
    meta: &StoreMeta,
) -> Result<TagRow, SegmentError> {
    edit::check_not_exported(name, &options, meta)?;
    if let Some(import) = meta.imports.unfinished_for(name) {
        return Err(SegmentError::Importing(import.refusal()));
    }
    let mut row = after_restore(name, options, floor, meta.margin_for(name))?;
    let gap = meta.imports.margin_for(name);
    // The systems that serve beside idgen have only plain counters.
    if gap > 0 && row.options.is_plain_counter() {
        row.max_id = row.max_id.saturating_add(gap);
        require!(
            row.max_id < row.options.last_id(),
            "tag '{name}' would have no IDs above the gap of {gap} that an import leaves to its \
             source; end that with `idgen import SOURCE --finish`, or give the tag a higher MAX"
        );
        row.options.lowest_id = NonZeroU64::new(row.max_id + 1);
    }
    Ok(row)
}

/// As [`tag`], for any kind of tag. It may give the store its secret or a new format, so the
/// meta must be locked.
pub fn keyed_tag(
    name: &Tag,
    options: Options,
    meta: &mut StoreMeta,
) -> Result<TagRow, SegmentError> {
    let mut row = tag(name, options, 0, meta)?;
    meta.has_new_options |= row.options.needs_format_2();
    if let TagKind::Scrambled(scramble) = &mut row.options.form {
        let secret = meta.secret.get_or_insert_with(Token::fresh);
        *scramble = scramble.with_key(secret.derive(name.as_bytes())).into();
    }
    Ok(row)
}

pub fn period(
    counter: &PeriodCounter,
    floor: u64,
    meta: &StoreMeta,
) -> Result<TagRow, SegmentError> {
    // Only another idgen store has periods, and an import of one takes them all.
    if let Some(import) = meta.imports.unfinished_for_workers() {
        return Err(SegmentError::Importing(import.refusal()));
    }
    let margin = margin_for_period(counter, meta);
    Ok(TagRow {
        options: counter.options().of_period(),
        ..after_restore(counter.tag(), counter.options().clone(), floor, margin)?
    })
}

/// Writes back a row that a node remembers. `period` is its counter, if the row is a period's.
///
/// A row that the store lacks is created no lower than a new one would be. A raise has passed over
/// it, and other nodes may have leased beyond what this one remembers.
pub fn restore(
    name: &Tag,
    period: Option<&PeriodCounter>,
    slot: &mut Option<TagRow>,
    remembered: &TagRow,
    meta: &StoreMeta,
) {
    if slot.is_none() {
        let (options, margin) = match period {
            Some(period) => (period.options(), margin_for_period(period, meta)),
            None => (&remembered.options, meta.margin_for(name)),
        };
        let new = edit::create_above(options.clone(), remembered.floor, margin);
        *slot = Some(TagRow {
            max_id: new.max_id,
            ..remembered.clone()
        });
    }
    edit::restore(slot, remembered);
}

/// A margin that has ended still holds for the periods that began before then.
fn margin_for_period(counter: &PeriodCounter, meta: &StoreMeta) -> u64 {
    let name = counter.tag();
    let mut margin = meta.margin_for(name);
    for ended in &meta.ended_margins {
        if counter.may_have_begun_by(ended.at) {
            margin = margin.saturating_add(ended.margin.for_tag(name));
        }
    }
    margin
}

fn after_restore(name: &Tag, options: Options, floor: u64, margin: u64) -> Result<TagRow, Invalid> {
    let remedy = match options.form {
        TagKind::Formatted(_) => "",
        _ => ", or run `idgen raise --end`",
    };
    let row = edit::create_above(options, floor, margin);
    require!(
        margin == 0 || row.max_id < row.options.last_id(),
        "tag '{name}' would have no IDs above the margin of {margin} that follows a restore; give \
         it a smaller one with `idgen raise --new-tags PATTERN=N`{remedy}"
    );
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::UnixMs;
    use crate::model::Format;
    use crate::segment::period::FormattedTag;

    #[test]
    fn after_a_restore_new_tags_begin_above_the_margin() {
        let meta = StoreMeta {
            margin: 500,
            ..StoreMeta::default()
        };
        let first = |start, floor| {
            let options = Options {
                start,
                ..Options::default()
            };
            tag(&Tag::stored("a"), options, floor, &meta).map(|row| row.max_id + 1)
        };
        assert_eq!((first(11, 0), first(1, 70)), (Ok(511), Ok(571)));
    }

    #[test]
    fn an_old_period_that_is_written_back_late_begins_above_the_ended_margin() {
        let mut meta = StoreMeta::default();
        meta.add_margin(&500.into());
        meta.end_margins(UnixMs(1_800_000_000_000));
        let row = TagRow::new(Options {
            form: TagKind::Formatted(Format::new("{yyyy}-{n}", "UTC").unwrap().into()),
            ..Options::default()
        });
        let formatted = FormattedTag::of(&Tag::stored("a"), &row).unwrap();
        let counter = formatted.counter_at(UnixMs(0));
        let (mut slot, remembered) = (None, TagRow::new(Options::default()));
        restore(
            counter.name(),
            Some(&counter),
            &mut slot,
            &remembered,
            &meta,
        );
        assert_eq!(slot.unwrap().max_id, 500);
    }
}
