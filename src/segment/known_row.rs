//! A tag's row as a node keeps it. A node holds up to a million, so equal parts are shared.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use crate::model::{Options, Revision, TagRow};

thread_local! {
    /// Tags are loaded in order, and neighbours mostly fall under the same rule.
    static LATEST: RefCell<Option<Arc<Terms>>> = const { RefCell::new(None) };
}

/// A [`TagRow`] as last read.
pub struct KnownRow {
    pub max_id: u64,
    terms: Arc<Terms>,
}

/// The part of a row that a lease does not change.
pub struct Terms {
    pub floor: u64,
    pub revision: Revision,
    pub options: Options,
}

impl KnownRow {
    pub fn new(row: TagRow) -> Self {
        let max_id = row.max_id;
        let terms = LATEST.with_borrow_mut(|latest| match latest {
            Some(terms) if terms.are_those_of(&row) => terms.clone(),
            _ => {
                let terms = Terms {
                    floor: row.floor,
                    revision: row.revision,
                    options: row.options,
                };
                latest.insert(terms.into()).clone()
            }
        });
        Self { max_id, terms }
    }

    pub fn to_row(&self) -> TagRow {
        TagRow {
            max_id: self.max_id,
            floor: self.floor,
            revision: self.revision,
            options: self.options.clone(),
        }
    }
}

impl Terms {
    fn are_those_of(&self, row: &TagRow) -> bool {
        (self.floor, self.revision, &self.options) == (row.floor, row.revision, &row.options)
    }
}

impl Deref for KnownRow {
    type Target = Terms;

    #[inline]
    fn deref(&self) -> &Terms {
        &self.terms
    }
}
