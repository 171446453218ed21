//! Numbering the keys of gapless tags.

use super::{Error, Id, IdKind, Issuer, MaybeReady};
use crate::model::{DocumentTime, Key, Tag};

impl Issuer {
    /// The ID that a key has in a gapless tag. A new key gets the next one, in the period of `at`
    /// or else of the present. The key has its place in the queue when this returns.
    pub fn number(
        &self,
        tag: &[u8],
        key: &[u8],
        at: Option<DocumentTime>,
    ) -> Result<MaybeReady<Id>, Error> {
        self.check_draw(tag)?;
        let (tag, key) = (Tag::parse(tag)?, Key::parse(key)?);
        let pending = self.node().segments.queue_key(tag, key, at)?;
        Ok(self.queued(1, |mut issuer| async move {
            let numbered = issuer.node().segments.number_of(pending).await?;
            issuer.count_issued(IdKind::Segment, numbered.is_new.into());
            Ok(if numbered.is_formatted {
                Id::Text(numbered.row.id.into())
            } else {
                Id::Integer(numbered.row.number)
            })
        }))
    }
}
