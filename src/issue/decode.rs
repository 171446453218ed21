//! From IDs to what they hold, and from times to IDs.

use super::{Error, Id, Ids, Issuer};
use crate::model::{Decoded, Invalid, Layout, Run, Tag, TagKind, TimeSpan};
use crate::segment::SegmentError;

impl Issuer {
    /// The layout named, or the default one.
    #[inline]
    pub fn layout(&self, name: Option<&[u8]>) -> Result<&Layout, Error> {
        let catalog = self.node().snowflakes.catalog();
        match name {
            Some(name) => Ok(catalog.find(name)?),
            None => Ok(catalog.default_layout()),
        }
    }

    /// What gives the parts of snowflakes and UUIDs. With no layout named, it guesses one from each
    /// ID. It reads the clock once, so it is for one moment's requests.
    #[inline]
    pub fn decoder<'a>(
        &'a self,
        layout: Option<&'a [u8]>,
    ) -> impl Fn(&[u8]) -> Result<Decoded<'a>, Invalid> {
        let (catalog, now) = (self.node().snowflakes.catalog(), self.node().clock.wall());
        move |id| catalog.decode(id, layout, now)
    }

    /// The counter behind an ID of a scrambled tag.
    pub async fn unscramble(&self, tag: Tag, id: u64) -> Result<u64, Error> {
        self.check_tag(tag.as_bytes())?;
        let segments = &self.node().segments;
        let row = match segments.row_in_memory(&tag) {
            Some(row) => Some(row),
            None => segments.read_row(&tag).await?,
        };
        let Some(row) = row else {
            return Err(SegmentError::Unknown(tag).into());
        };
        let TagKind::Scrambled(scramble) = &row.options.form else {
            return Err(Error::request(format_args!("tag '{tag}' is not scrambled")));
        };
        scramble.counter(id).ok_or_else(|| {
            let digits = scramble.digits();
            Error::request(format_args!("the IDs of tag '{tag}' have {digits} digits"))
        })
    }

    /// The lowest and the highest ID of a span of time, in the form in which they are issued. They
    /// are snowflakes, unless `name` stands for version 7 UUIDs and for no layout.
    pub fn range(&self, name: Option<&[u8]>, span: TimeSpan) -> Result<Vec<Id>, Error> {
        let layout = self.layout(name);
        if layout.is_err() && name.is_some_and(names_uuids) {
            let bounds = span.uuid_bounds()?;
            return Ok(bounds.map(|uuid| Id::Text(uuid.to_string())).into());
        }
        let layout = layout?;
        let ends = layout.range(span.first, span.last)?.map(|id| Run {
            first: id,
            count: 1,
            stride: 0,
        });
        Ok(Ids::of_layout(ends.into_iter().collect(), layout).into_vec())
    }
}

/// A request for such a UUID calls it `V7`, and its decoding shows the layout `uuid`.
fn names_uuids(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"V7") || name.eq_ignore_ascii_case(b"uuid")
}
