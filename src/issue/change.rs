//! Creating tags, raising them, and altering their options.

use super::{Change, Error, Issuer, MaybeReady, Presence};
use crate::model::{Format, Options, Scramble, Tag, TagKind};

/// The options that a caller gives for a new tag. Those left out take their defaults.
pub struct NewTag {
    pub kind: TagKind,
    pub start: Option<u64>,
    pub step: Option<u32>,
    pub max: Option<u64>,
    pub strict: bool,
}

/// Whether a change's condition held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    Yes,
    No,
}

/// The kind of tag that these options ask for. A scrambled one gets a new key.
pub fn tag_kind(
    scramble_digits: Option<u32>,
    format: Option<&str>,
    zone: Option<&str>,
) -> Result<TagKind, Error> {
    match (scramble_digits, format, zone) {
        (None, None, None) => Ok(TagKind::Plain),
        (Some(digits), None, None) => {
            let scramble = Scramble::new(digits, rand::random())?;
            Ok(TagKind::Scrambled(scramble.into()))
        }
        (None, Some(pattern), zone) => {
            let format = Format::new(pattern, zone.unwrap_or("UTC"))?;
            Ok(TagKind::Formatted(format.into()))
        }
        (Some(_), Some(_), _) => Err(Error::request("a tag takes SCRAMBLE or FORMAT, not both")),
        (_, None, Some(_)) => Err(Error::request("TZ needs FORMAT")),
    }
}

impl Issuer {
    /// Creates a tag, unless it exists with the same options.
    pub fn create(&self, tag: &[u8], new: NewTag) -> Result<MaybeReady<Applied>, Error> {
        let default = Options::default();
        let options = Options {
            start: new.start.unwrap_or(default.start),
            step: new.step.unwrap_or(default.step),
            max: new.max.unwrap_or(default.max),
            strict: new.strict,
            form: new.kind,
            ..default
        };
        options.validate()?;
        self.change(tag, Change::Create(options))
    }

    /// Stores a change, and is done once every live node follows it.
    #[inline]
    pub fn change(&self, tag: &[u8], change: Change) -> Result<MaybeReady<Applied>, Error> {
        // Some clients send this before every draw, so it must cost no store call.
        if let Change::Set { only_if, .. } = change
            && only_if == Some(Presence::Absent)
            && self.node().segments.exists_in_memory(tag)
        {
            return Ok(MaybeReady::Ready(Applied::No));
        }
        let tag = Tag::parse(tag)?;
        Ok(self.pending(|issuer| async move {
            if issuer.node().change(tag, change).await? {
                Ok(Applied::Yes)
            } else {
                Ok(Applied::No)
            }
        }))
    }
}
