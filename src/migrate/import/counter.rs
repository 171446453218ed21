//! What an import does to one tag's row.
//!
//! While a source serves beside the store, each tag that both may issue notes its `lowest_id`. The
//! gap has held as long as the source's counter is below that. The note rises only while the tag
//! has reserved nothing, so no repeat of the import, `SET` or raise can hide a gap that broke.

use std::num::NonZeroU64;
use std::sync::Arc;

use crate::migrate::parents::Parent;
use crate::migrate::placeholder::{self, is_placeholder};
use crate::migrate::raiser::{Outcome, Overlap, Raise};
use crate::model::{Invalid, Options, Revision, Tag, TagKind, TagRow, require};
use crate::segment::{Settings, edit};
use crate::store::StoreMeta;

/// A counter as an import found it in its source.
pub struct Counter<'a> {
    /// The name of the source.
    pub source: &'a str,
    /// The last ID that the source has issued or reserved.
    pub last: u64,
    /// Where a gapless counter began.
    pub floor: u64,
    pub gap: u64,
    /// Only another idgen store knows these.
    pub options: Option<Options>,
    /// The formatted tag, if this is a period.
    pub parent: Option<Arc<Parent>>,
    pub action: Action,
}

/// What the import is to do with a counter. One that it does not take gets a placeholder.
pub enum Action {
    Take,
    Skip,
    Refuse(Invalid),
}

impl Raise for Counter<'_> {
    fn apply(
        &self,
        tag: &Tag,
        slot: &mut Option<TagRow>,
        meta: &StoreMeta,
        settings: &Settings,
    ) -> Result<Outcome, Invalid> {
        let outcome = match &self.action {
            Action::Take => self.take(tag, slot, meta, settings),
            Action::Skip => Ok(Outcome::Skipped),
            Action::Refuse(why) => Err(why.clone()),
        };
        if slot.is_none() && !tag.is_period() {
            let kind = self.options.as_ref().map(|options| &options.form);
            *slot = placeholder::new(kind.unwrap_or(&TagKind::Plain), self.last, settings);
        }
        outcome
    }
}

impl Counter<'_> {
    /// Leaves the slot as it was if the counter is refused.
    fn take(
        &self,
        tag: &Tag,
        slot: &mut Option<TagRow>,
        meta: &StoreMeta,
        settings: &Settings,
    ) -> Result<Outcome, Invalid> {
        let old = slot.as_ref().filter(|row| !is_placeholder(row));
        let mut row = match old {
            Some(old) => {
                check_fit(&old.options, self.options.as_ref())?;
                old.clone()
            }
            None => self.create(tag, slot.as_ref(), settings)?,
        };
        let before = row.max_id;
        if !matches!(row.options.form, TagKind::Formatted(_)) {
            if row.options.gapless {
                // Its source is sealed, so there is nothing to leave a gap for.
                row.raise(self.floor);
                row.max_id = row.max_id.max(self.last);
            } else {
                row.raise(self.last.saturating_add(self.gap));
            }
            if old.is_none() {
                self.add_margins(tag, &mut row, meta);
            }
            self.check_room(before, &row, settings)?;
        }

        let is_plain = row.options.is_plain_counter() && !tag.is_period();
        let overlap = if is_plain && meta.imports.margin_for(tag) > 0 {
            self.note_lowest_id(tag, old, &mut row, meta)
        } else {
            let keyless = old.filter(|old| !old.options.gapless);
            keyless.and_then(|old| self.earlier_overlap(tag, old, meta))
        };
        *slot = Some(row);
        Ok(Outcome::Taken {
            reached: before.max(self.last),
            overlap,
        })
    }

    /// The row of a tag that is absent or a placeholder, before it is raised.
    fn create(
        &self,
        tag: &Tag,
        placeholder: Option<&TagRow>,
        settings: &Settings,
    ) -> Result<TagRow, Invalid> {
        let mut options = match &self.options {
            Some(options) => options.clone(),
            None => settings.options_for(tag),
        };
        options.lowest_id = None;
        settings.permit(&options)?;
        let mut row = TagRow::new(options);
        if let Some(placeholder) = placeholder {
            if placeholder.options.form != TagKind::Plain {
                check_kind(&placeholder.options, &row.options)?;
            }
            // Unless a restore has raised it, it only stands where this counter does.
            if !row.options.gapless || placeholder.floor > self.last.max(1) {
                row.raise(placeholder.floor);
            }
            row.revision = placeholder.revision;
        }
        Ok(row)
    }

    /// A new row may be one that a restore forgot, or that another source will come to issue.
    fn add_margins(&self, tag: &Tag, row: &mut TagRow, meta: &StoreMeta) {
        let name = self.parent.as_ref().map_or(tag, |parent| &parent.tag);
        row.max_id = row.max_id.saturating_add(meta.margin_for(name));
        if self.options.is_none() {
            let others = meta.imports.0.iter();
            let others = others.filter(|import| import.source != self.source && import.takes(tag));
            row.max_id = others.map(|import| import.gap).fold(row.max_id, u64::max);
        }
    }

    /// Refuses to use up a tag that has IDs left in the source. `before` is its earlier `max_id`.
    fn check_room(&self, before: u64, row: &TagRow, settings: &Settings) -> Result<(), Invalid> {
        let options = self
            .parent
            .as_ref()
            .map_or(&row.options, |parent| &parent.options);
        let (last, last_id) = (self.last, options.last_id());
        let has_room = |max_id| edit::remaining(max_id, options, settings.site) > 0;
        require!(
            self.options.is_some() || last <= last_id || !has_room(before),
            "it is at {last}, which is past the tag's MAX of {last_id}; raise that MAX"
        );
        require!(
            row.max_id <= Options::MAX_ID,
            "{last} plus the gap is past the last 63-bit ID; lower --gap"
        );
        require!(
            has_room(row.max_id) || !has_room(before.max(last)),
            "it would skip from {last} to {}, and its last ID is {last_id}; import it apart with a \
             lower --gap, or raise its MAX",
            row.max_id
        );
        Ok(())
    }

    /// Keeps the note that the module's comment describes, and checks the source against it.
    fn note_lowest_id(
        &self,
        tag: &Tag,
        old: Option<&TagRow>,
        row: &mut TagRow,
        meta: &StoreMeta,
    ) -> Option<Overlap> {
        let Some(old) = old else {
            // What a restore forgot may lie anywhere between the floor and `max_id`.
            let unused = if meta.margin_for(tag) > 0 {
                row.floor
            } else {
                row.max_id
            };
            row.options.lowest_id = NonZeroU64::new(unused + 1);
            return None;
        };
        let has_gap_already = old.options.lowest_id.is_some()
            || meta
                .imports
                .0
                .iter()
                .any(|import| import.scanned && import.takes(tag));
        let lowest = lowest_id(old);
        let (lowest, overlap) = if old.max_id < lowest {
            (row.max_id + 1, None)
        } else if has_gap_already {
            let has_broken = self.last >= lowest;
            (lowest, has_broken.then_some(Overlap::PastGap(lowest)))
        } else if old.max_id <= self.last {
            // The source has left behind all that the tag has reserved so far.
            (row.max_id + 1, self.earlier_overlap(tag, old, meta))
        } else {
            (
                lowest.max(self.last + 1),
                self.earlier_overlap(tag, old, meta),
            )
        };
        row.options.lowest_id = NonZeroU64::new(lowest);
        overlap
    }

    /// Whether the source has reached IDs that the tag has reserved since it was last raised. After
    /// an export it has, by design.
    fn earlier_overlap(&self, tag: &Tag, old: &TagRow, meta: &StoreMeta) -> Option<Overlap> {
        let began = old.floor.max(old.options.start - 1);
        let has_reserved = old.max_id > began.saturating_add(meta.margin_for(tag));
        (self.last > began && has_reserved && !meta.exported).then_some(Overlap::Earlier(began + 1))
    }
}

/// The lowest ID that a tag can have issued. Its floor says so only if no change has raised that.
fn lowest_id(row: &TagRow) -> u64 {
    match row.options.lowest_id {
        Some(noted) => noted.get(),
        None if row.revision == Revision(0) => row.options.start.max(row.floor + 1),
        None => row.options.start,
    }
}

/// `START` and `STEP` may differ, since no caller relies on them once the counter is running.
fn check_fit(ours: &Options, theirs: Option<&Options>) -> Result<(), Invalid> {
    let Some(theirs) = theirs else {
        require!(
            ours.is_plain_counter(),
            "the tag is {} here, so a plain counter cannot raise it",
            ours.kind_name()
        );
        return Ok(());
    };
    check_kind(ours, theirs)?;
    require!(
        (ours.max, ours.strict) == (theirs.max, theirs.strict),
        "the tag has other options here ({ours}; the source has {theirs}); match them with \
         IDGEN.ALTER"
    );
    Ok(())
}

fn check_kind(ours: &Options, theirs: &Options) -> Result<(), Invalid> {
    require!(
        ours.form == theirs.form && ours.gapless == theirs.gapless,
        "the tag exists here with another form or scramble key ({ours}; the source has {theirs}); \
         import into a store without it"
    );
    Ok(())
}
