//! What an import or a raise does to one tag's row. No row ever comes out lower.

use crate::model::{Invalid, Options, Tag, TagKind, TagRow, require};
use crate::segment::{Settings, edit};
use crate::store::StoreMeta;

pub enum Lift {
    /// Past the last ID of a source, and a gap. Only another idgen store knows options.
    Past {
        last: u64,
        gap: u64,
        options: Option<Options>,
    },
    /// By a margin, from wherever the counter is.
    By(u64),
}

impl Lift {
    /// The row as it should be, but for its stamp.
    pub fn apply(
        &self,
        tag: &Tag,
        old: Option<&TagRow>,
        meta: &StoreMeta,
        settings: &Settings,
    ) -> Result<TagRow, Invalid> {
        let (floor, options) = match (self, old) {
            (
                &Self::Past {
                    last,
                    gap,
                    ref options,
                },
                _,
            ) => {
                let floor = last.saturating_add(gap);
                require!(
                    floor <= Options::MAX_ID,
                    "{last} plus the gap is past the last 63-bit ID; lower --gap"
                );
                (floor, options.as_ref())
            }
            (Self::By(margin), Some(old)) => (
                old.max_id.saturating_add(*margin).min(Options::MAX_ID),
                None,
            ),
            (Self::By(_), None) => return Err(Invalid("its row was deleted meanwhile".into())),
        };
        let Some(old) = old else {
            let options = options
                .cloned()
                .unwrap_or_else(|| settings.options_for(tag));
            settings.permit(&options)?;
            return Ok(edit::create_above(options, floor, meta.margin_for(tag)));
        };
        if let Self::Past { .. } = self {
            check_fit(&old.options, options)?;
        }
        let mut row = old.clone();
        row.raise(floor);
        Ok(row)
    }

    /// The first ID that both the source and the row may have issued.
    pub fn overlap(&self, old: &TagRow, meta: &StoreMeta) -> Option<u64> {
        let Self::Past { last, .. } = *self else {
            return None;
        };
        let began = old.floor.max(old.options.start - 1);
        (last > began && old.max_id > began.saturating_add(meta.margin)).then_some(began + 1)
    }
}

/// `START` and `STEP` may differ, since no caller relies on them once the counter is running.
fn check_fit(ours: &Options, theirs: Option<&Options>) -> Result<(), Invalid> {
    let Some(theirs) = theirs else {
        require!(
            ours.form == TagKind::Plain,
            "the tag is {} here, so a plain counter cannot raise it",
            ours.form.name()
        );
        return Ok(());
    };
    require!(
        ours.form == theirs.form,
        "the tag exists here with another form or scramble key ({ours}; the source has {theirs}); import into a \
         store without it"
    );
    require!(
        (ours.max, ours.strict) == (theirs.max, theirs.strict),
        "the tag has other options here ({ours}; the source has {theirs}); match them with IDGEN.ALTER"
    );
    Ok(())
}
