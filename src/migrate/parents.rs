//! Finds the formatted tag that a period belongs to.

use std::collections::HashMap;
use std::sync::Arc;

use super::pages::{Page, Pages};
use crate::model::{Options, Period, Tag, TagKind};
use crate::store::{Store, StoreError};

/// A formatted tag. Its periods count by its options, and have its margin.
pub struct Parent {
    pub tag: Tag,
    pub options: Options,
}

/// The formatted tags of a store. A period's name has only a hash of its parent's, so they are
/// all read, once a period is met.
#[derive(Default)]
pub struct Parents {
    by_prefix: Option<HashMap<String, Arc<Parent>>>,
}

impl Parents {
    /// Makes ready to find the parents of the periods on this page of the store.
    pub async fn load_for(&mut self, page: &Page, store: &dyn Store) -> Result<(), StoreError> {
        if self.by_prefix.is_some() || !page.iter().any(|(tag, _)| tag.is_period()) {
            return Ok(());
        }
        let (mut by_prefix, mut pages) = (HashMap::new(), Pages::of(store));
        while let Some(page) = pages.next().await? {
            for (tag, row) in page {
                if let TagKind::Formatted(_) = row.options.form {
                    let prefix = prefix(&tag.period(&Period::default())).to_string();
                    let options = row.options;
                    by_prefix.insert(prefix, Arc::new(Parent { tag, options }));
                }
            }
        }
        self.by_prefix = Some(by_prefix);
        Ok(())
    }

    /// `None` for a tag that is no period, and for a period whose parent was deleted.
    pub fn of(&self, tag: &Tag) -> Option<Arc<Parent>> {
        if !tag.is_period() {
            return None;
        }
        self.by_prefix.as_ref()?.get(prefix(tag)).cloned()
    }
}

/// The digits of a period's date, from its name. A tag that is no period has none.
pub fn period_digits(tag: &Tag) -> &str {
    match tag.as_str().split_once(':') {
        Some((_, digits)) if tag.is_period() => digits,
        _ => "",
    }
}

/// The part of a period's name that all periods of one tag share.
fn prefix(period: &Tag) -> &str {
    let name = period.as_str();
    name.split_once(':').map_or(name, |(prefix, _)| prefix)
}
