//! Creating tags, raising them, and altering their options.

use super::{Change, Error, Issuer, MaybeReady, Presence, Step};
use crate::model::{Format, OptionsPatch, Scramble, Tag, TagKind};

/// Whether a change's condition held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    Yes,
    No,
}

/// The kind of tag that these options ask for. A scrambled one gets its key when it is stored.
pub fn tag_kind(
    scramble_digits: Option<u32>,
    format: Option<&str>,
    zone: Option<&str>,
    year_start: Option<&str>,
) -> Result<TagKind, Error> {
    if year_start.is_some() && format.is_none() {
        return Err(Error::request("YEARSTART needs FORMAT"));
    }
    match (scramble_digits, format, zone) {
        (None, None, None) => Ok(TagKind::Plain),
        (Some(digits), None, None) => {
            let scramble = Scramble::new(digits, rand::random())?;
            Ok(TagKind::Scrambled(scramble.into()))
        }
        (None, Some(pattern), zone) => {
            let format = Format::with_year_start(pattern, zone.unwrap_or("UTC"), year_start)?;
            Ok(TagKind::Formatted(format.into()))
        }
        (Some(_), Some(_), _) => Err(Error::request("a tag takes SCRAMBLE or FORMAT, not both")),
        (_, None, Some(_)) => Err(Error::request("TZ needs FORMAT")),
    }
}

impl Issuer {
    /// Creates a tag, unless it exists with the same options. Those not given take their defaults.
    pub fn create(
        &self,
        tag: &[u8],
        kind: TagKind,
        given: OptionsPatch,
    ) -> Result<MaybeReady<Applied>, Error> {
        let options = given.for_new_tag(kind);
        options.validate()?;
        if options.needs_format_2() {
            self.check_tag(tag)?;
            self.check_no_old_node()?;
        }
        let step = match given.step {
            Some(_) => Step::Given,
            None => Step::Default,
        };
        self.change(tag, Change::Create(options, step))
    }

    fn check_no_old_node(&self) -> Result<(), Error> {
        let mut reports = self.node().nodes().into_iter().map(|peer| peer.report);
        match reports.find(|report| report.format < 2) {
            Some(old) => Err(Error::request(format_args!(
                "this tag needs a store of format 2, which would stop the older idgen at {} on {}; \
                 upgrade or stop every such node first",
                old.address, old.host
            ))),
            None => Ok(()),
        }
    }

    /// Queues a change at once, and is done once every live node follows it.
    #[inline]
    pub fn change(&self, tag: &[u8], change: Change) -> Result<MaybeReady<Applied>, Error> {
        self.check_tag(tag)?;
        // Some clients send this before every draw, so it must cost no store call.
        if let Change::Set { only_if, .. } = change
            && only_if == Some(Presence::Absent)
            && self.node().segments.exists_in_memory(tag)
        {
            return Ok(MaybeReady::Ready(Applied::No));
        }
        let tag = Tag::parse(tag)?;
        let is_set = matches!(change, Change::Set { .. });
        let begun = self.node().begin_change(&self.actor, tag, change)?;
        Ok(self.queued(1, |issuer| async move {
            match issuer.node().finish_change(begun).await {
                Ok(true) => Ok(Applied::Yes),
                Ok(false) => Ok(Applied::No),
                Err(error) if is_set => Err(Error::from(error).of_set()),
                Err(error) => Err(error.into()),
            }
        }))
    }
}
