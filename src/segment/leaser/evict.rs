//! Drops tags from memory, and gives back what they had not issued.

use super::Leaser;
use crate::segment::Segments;
use crate::segment::batch::{self, Batch};
use crate::segment::state::TagState;

impl Leaser {
    /// Past the limit, picks the tags unused for longest, and some to spare so that it is seldom.
    pub(super) async fn choose_evictions(&mut self) {
        let Segments {
            registry, settings, ..
        } = &*self.segments;
        if self.to_evict.is_empty() && registry.len() > settings.max_tags {
            self.to_evict = registry.by_age(TagState::is_idle).await;
            self.to_evict
                .truncate(registry.len() - settings.max_tags + settings.max_tags / 16);
        }
    }

    pub(super) fn evict(&mut self, batch: &mut Batch, condition: fn(&TagState) -> bool) {
        for tag in self
            .to_evict
            .split_off(self.to_evict.len().saturating_sub(batch::MAX_TAGS))
        {
            if let Some(mut state) = self.segments.registry.remove_if(&tag, condition) {
                self.guard.witness_mut().forget_tags();
                batch.give_back(&mut state, &self.segments.settings);
            }
        }
    }
}
