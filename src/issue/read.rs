//! Reading and listing tags. Nothing here takes an ID or creates a tag.
//!
//! A read that is pending already has its place in the queue for the store.

use std::slice;

use super::{Error, Issuer, MaybeReady};
use crate::model::{DocumentTime, Glob, Options, RangeUse, Tag, TagRow};
use crate::segment::{Render, SegmentError, TagStatus};
use crate::store::Position;

/// The most rows that one page reads from the store.
const LONGEST_PAGE: usize = 5000;

/// A tag's options and bounds, and what this node holds of it.
pub struct TagInfo {
    pub tag: Tag,
    pub options: Options,
    pub floor: u64,
    /// `None` unless the store was read.
    pub max_id: Option<u64>,
    /// As this node last read it, unless the store was read.
    pub range: RangeUse,
    /// `None` if the tag is not in this node's memory.
    pub here: Option<TagStatus>,
}

/// The matching tags among some consecutive rows of the store.
pub struct TagPage {
    pub tags: Vec<Tag>,
    /// How many rows were read, whether they matched or not.
    pub rows: usize,
    /// The last of those rows, if more follow it.
    pub more_after: Option<Tag>,
}

impl TagInfo {
    /// How many IDs this node will lease next.
    pub fn next_lease(&self) -> u64 {
        match &self.here {
            Some(status) => status.step,
            None if self.options.strict => 0,
            None => self.options.step.into(),
        }
    }
}

impl Issuer {
    /// The usual case of [`Self::current`], and much the quickest: a plain tag that is in memory.
    #[inline]
    pub fn try_current(&self, tag: &[u8]) -> Option<u64> {
        match self.node().segments.current_in_memory(tag)? {
            (number, Render::Plain) if self.sees(tag) => Some(number),
            _ => None,
        }
    }

    /// The last ID that this node issued, or else the store's bound; `None` for an unknown tag.
    #[inline]
    pub fn current(&self, tag: &[u8]) -> Result<MaybeReady<Option<String>>, Error> {
        self.check_tag(tag)?;
        if let Some((counter, render)) = self.node().segments.current_in_memory(tag) {
            return Ok(MaybeReady::Ready(Some(render.text(counter))));
        }
        let values = self.node().segments.current(&[Tag::parse(tag)?]);
        Ok(self.queued(1, |_| async move { Ok(values.await?.remove(0)) }))
    }

    /// [`Self::current`] for several tags.
    pub fn current_of_each(&self, tags: &[Tag]) -> Result<MaybeReady<Vec<Option<String>>>, Error> {
        for tag in tags {
            self.check_tag(tag.as_bytes())?;
        }
        let values = self.node().segments.current(tags);
        Ok(self.queued(tags.len(), |_| async move { Ok(values.await?) }))
    }

    /// How many of these tags exist. One that is named twice counts twice.
    pub fn count_existing<'a>(
        &self,
        tags: impl Iterator<Item = &'a [u8]>,
    ) -> Result<MaybeReady<u64>, Error> {
        let mut in_memory = 0;
        let mut others = Vec::new();
        for tag in tags {
            self.check_tag(tag)?;
            if self.node().segments.exists_in_memory(tag) {
                in_memory += 1;
            } else {
                others.push(Tag::parse(tag)?);
            }
        }
        if others.is_empty() {
            return Ok(MaybeReady::Ready(in_memory));
        }
        let rows = self.node().segments.read_rows(&others);
        Ok(self.queued(others.len(), |_| async move {
            Ok(in_memory + rows.await?.iter().flatten().count() as u64)
        }))
    }

    /// Falls back on memory, since what the node holds matters most while the store is down.
    pub fn tag_info(&self, tag: Tag) -> Result<MaybeReady<TagInfo>, Error> {
        self.check_tag(tag.as_bytes())?;
        let rows = self.node().segments.read_rows(slice::from_ref(&tag));
        Ok(self.queued(1, |issuer| async move {
            match rows.await.map(|mut rows| rows.remove(0)) {
                Ok(Some(row)) => Ok(issuer.describe_stored(tag, row)),
                Ok(None) => Err(SegmentError::Unknown(tag).into()),
                Err(error) => issuer.tag_info_in_memory(tag).ok_or_else(|| error.into()),
            }
        }))
    }

    /// As [`Self::tag_info`], for the period of a formatted tag that a document's time is in.
    pub fn period_info(&self, tag: Tag, at: DocumentTime) -> Result<MaybeReady<TagInfo>, Error> {
        self.check_tag(tag.as_bytes())?;
        let segments = &self.node().segments;
        let rows = segments.read_rows_at(slice::from_ref(&tag), Some(at));
        Ok(self.queued(1, |issuer| async move {
            let Some(row) = rows.await?.remove(0) else {
                return Err(SegmentError::Unknown(tag).into());
            };
            Ok(TagInfo {
                here: issuer.node().segments.status_at(&tag, Some(at)),
                ..issuer.describe_stored(tag, row)
            })
        }))
    }

    /// `None` also if the tag is not the user's.
    pub fn tag_info_in_memory(&self, tag: Tag) -> Option<TagInfo> {
        self.check_tag(tag.as_bytes()).ok()?;
        let row = self.node().segments.row_in_memory(&tag)?;
        let info = self.describe_stored(tag, row);
        Some(TagInfo {
            max_id: None,
            // The row of a formatted tag does not hold the counter of its period.
            range: info.here.as_ref().map_or(info.range, |here| here.range),
            ..info
        })
    }

    /// Reads up to `rows` rows of the store, which must be at least 1.
    pub async fn scan(
        &self,
        from: &Position,
        rows: usize,
        pattern: &Glob,
    ) -> Result<TagPage, Error> {
        let limit = rows.min(LONGEST_PAGE);
        // One more than asked for shows whether any follow.
        let mut tags = self.node().segments.scan(from, limit + 1).await?;
        let mut more_after = None;
        if tags.len() > limit {
            tags.truncate(limit);
            more_after = tags.last().cloned();
        }
        let rows = tags.len();
        tags.retain(|tag| !tag.is_period() && pattern.matches(tag.as_bytes()));
        tags.retain(|tag| self.sees(tag.as_bytes()));
        Ok(TagPage {
            tags,
            rows,
            more_after,
        })
    }

    pub async fn tags_matching(&self, pattern: &Glob) -> Result<Vec<Tag>, Error> {
        if let Some(name) = pattern.only_match() {
            return self.tag_named(&name).await;
        }
        let mut tags = Vec::new();
        let mut from = Position::Offset(0);
        loop {
            let page = self.scan(&from, LONGEST_PAGE, pattern).await?;
            tags.extend(page.tags);
            match page.more_after {
                Some(last) => from = Position::After(last),
                None => return Ok(tags),
            }
        }
    }

    /// A list that has the tag, if it exists and is the user's.
    async fn tag_named(&self, name: &[u8]) -> Result<Vec<Tag>, Error> {
        let mut tags = Vec::from_iter(Tag::parse(name));
        tags.retain(|tag| self.sees(tag.as_bytes()));
        let rows = self.node().segments.read_rows(&tags).await?;
        tags.truncate(rows.iter().flatten().count());
        Ok(tags)
    }

    /// How many of the store's tags are the user's.
    pub async fn count_tags(&self) -> Result<u64, Error> {
        if self.user().has_every_tag() {
            return Ok(self.node().segments.count().await?);
        }
        self.count_kept(|_| {}).await
    }

    /// Reads the names of all the user's tags, and counts those that `keep` leaves in each page.
    pub async fn count_kept(&self, keep: impl Fn(&mut Vec<Tag>)) -> Result<u64, Error> {
        let (mut count, mut from, all) = (0, Position::Offset(0), Glob::new(b"*"));
        loop {
            let mut page = self.scan(&from, LONGEST_PAGE, &all).await?;
            keep(&mut page.tags);
            count += page.tags.len() as u64;
            match page.more_after {
                Some(last) => from = Position::After(last),
                None => return Ok(count),
            }
        }
    }

    /// `None` unless they are all the user's.
    pub fn tags_in_memory(&self) -> Option<usize> {
        let count = self.node().segments.tags_in_memory();
        self.user().has_every_tag().then_some(count)
    }

    pub(super) fn describe_stored(&self, tag: Tag, row: TagRow) -> TagInfo {
        TagInfo {
            here: self.node().segments.status(&tag),
            range: self.node().segments.range_use(&row.options, row.max_id),
            tag,
            options: row.options,
            floor: row.floor,
            max_id: Some(row.max_id),
        }
    }
}
