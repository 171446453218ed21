//! Finding the user's tags: by the start of their names, and by how they are used.

use super::{Error, Issuer, TagInfo};
use crate::model::Tag;
use crate::segment::TagStats;
use crate::store::Position;

const ROWS_PER_READ: usize = 500;
const MAX_READS: usize = 10;

/// The first tags that begin with a prefix.
pub struct Matches {
    pub tags: Vec<TagInfo>,
    /// Whether there may be others.
    pub more: bool,
    /// Why the store could not be searched. The tags are then those in this node's memory.
    pub store_error: Option<Error>,
}

impl Issuer {
    /// Sums up the user's tags in memory, and ranks the first `places` of them.
    pub async fn survey(&self, places: usize) -> TagStats {
        let segments = &self.node().segments;
        segments
            .survey(places, |tag| self.sees(tag.as_bytes()))
            .await
    }

    /// Up to `limit` tags that begin with `prefix`. The store's index finds them as quickly among
    /// a million tags as among ten.
    pub async fn search(&self, prefix: &Tag, limit: usize) -> Matches {
        // One more than the limit tells whether there are more.
        let mut found = match self.search_store(prefix, limit + 1).await {
            Ok(found) => found,
            Err(error) => Matches {
                tags: self.search_memory(prefix, limit + 1).await,
                more: false,
                store_error: Some(error),
            },
        };
        found.more |= found.tags.len() > limit;
        found.tags.truncate(limit);
        found
    }

    async fn search_store(&self, prefix: &Tag, limit: usize) -> Result<Matches, Error> {
        let segments = &self.node().segments;
        // The scan begins after the prefix, which may be a tag too.
        let mut names = vec![prefix.clone()];
        let (mut from, mut more) = (Position::After(prefix.clone()), true);
        for _ in 0..MAX_READS {
            let page = segments.scan(&from, ROWS_PER_READ).await?;
            let last = page.get(ROWS_PER_READ - 1).cloned();
            names.extend(page);
            names.retain(|name| self.is_match(name, prefix));
            match last {
                Some(last) if may_sort_among_matches(&last, prefix) => from = Position::After(last),
                _ => more = false,
            }
            if !more || names.len() > limit {
                break;
            }
        }
        names.truncate(limit + 1);
        let rows = segments.read_rows(&names).await?;
        let tags = names.into_iter().zip(rows);
        Ok(Matches {
            tags: tags
                .filter_map(|(tag, row)| Some(self.describe_stored(tag, row?)))
                .collect(),
            more,
            store_error: None,
        })
    }

    async fn search_memory(&self, prefix: &Tag, limit: usize) -> Vec<TagInfo> {
        let is_match = |name: &Tag| self.is_match(name, prefix);
        let names = self.node().segments.first_in_memory(limit, is_match).await;
        let names = names.into_iter();
        names
            .filter_map(|name| self.tag_info_in_memory(name))
            .collect()
    }

    fn is_match(&self, name: &Tag, prefix: &Tag) -> bool {
        name.as_str().starts_with(prefix.as_str()) && self.sees(name.as_bytes())
    }
}

/// A table that idgen did not create may sort without regard to letter case or punctuation. Other
/// names then lie between those that begin with the prefix.
fn may_sort_among_matches(name: &Tag, prefix: &Tag) -> bool {
    let is_punctuation = |character: char| !character.is_alphanumeric();
    let letters = |tag: &Tag| tag.as_str().to_lowercase().replace(is_punctuation, "");
    letters(name).starts_with(&letters(prefix))
}
