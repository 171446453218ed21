//! Drops tags from memory, and gives back what they had not issued.

use super::Leaser;
use crate::segment::Segments;
use crate::segment::batch::{self, Batch};
use crate::segment::inbox::take_some;
use crate::segment::state::{Role, TagState};
use crate::segment::step::{Uptime, WINDOW_SECONDS};

/// How many IDs a tag has issued lately, as a number of binary digits.
type Activity = usize;

const BUSIEST: Activity = u64::BITS as usize;

impl Leaser {
    /// Adds the give-backs of some tags to the batch, if there are too many in memory.
    pub(super) async fn evict_excess(&mut self, batch: &mut Batch, excess: usize) {
        if self.to_evict.is_empty() && excess > 0 {
            // Some to spare, so that this is seldom.
            let count = excess + self.segments.settings.max_tags / 16;
            self.choose_evictions(count).await;
        }
        // First leases, changes and transactions can each bring a commit's worth of tags.
        let most = excess.clamp(self.segments.pace.rows(), 3 * batch::MAX_TAGS);
        self.evict(batch, most);
    }

    /// Empties memory, and queues the give-backs. Those in the queue already lie above what was
    /// buffered, and so stay first.
    pub(super) fn evict_all(&mut self) {
        let mut give_backs = Vec::new();
        self.segments.registry.drain(|mut state| {
            self.guard.witness_mut().forget_tags();
            if let Some(unissued) = state.surrender() {
                give_backs.push((state.tag().clone(), unissued));
            }
        });
        // This sort is the quicker one for tags that came into memory in order, as many do.
        give_backs.sort_by(|(one, _), (other, _)| one.cmp(other));
        for (tag, unissued) in give_backs {
            self.segments.give_back(&tag, Some(unissued));
        }
    }

    /// How many more tags are in memory than may be. Those that wait for their first lease do not
    /// count, or a flood of them would push out all the others.
    pub(super) fn excess_tags(&self) -> usize {
        let Segments {
            registry, settings, ..
        } = &*self.segments;
        let inbox = self.segments.inbox.lock();
        let allowed = settings.max_tags + inbox.first_leases.len();
        registry.len().saturating_sub(allowed)
    }

    /// Picks the tags unused for longest, among the less busy half. Age alone would not do: in a
    /// flood, every new tag is younger than a tag that is used once a second.
    async fn choose_evictions(&mut self, count: usize) {
        let (registry, now) = (&self.segments.registry, self.segments.uptime());
        let mut counts = [0; BUSIEST + 1];
        let count_if_idle = |state: &TagState| {
            counts[activity(state, now)] += usize::from(state.is_idle());
        };
        registry.for_each(count_if_idle).await;
        let median = median(&counts);
        let may_go = |state: &TagState| state.is_idle() && activity(state, now) <= median;
        let mut chosen = registry.by_age(may_go).await;
        chosen.truncate(count);
        chosen.shrink_to_fit();
        chosen.sort_unstable();
        self.to_evict = chosen.into();
    }

    fn evict(&mut self, batch: &mut Batch, most: usize) {
        let tags = take_some(&mut self.to_evict, most);
        let hashes = tags.iter().map(|tag| self.segments.hash(tag.as_bytes()));
        self.segments.prefetch(&hashes.collect::<Vec<_>>());
        for tag in tags {
            if let Some(mut state) = self.segments.registry.remove_if(&tag, TagState::is_idle) {
                self.guard.witness_mut().forget_tags();
                batch.give_back(&mut state, &self.segments.settings);
            }
        }
    }
}

fn activity(state: &TagState, now: Uptime) -> Activity {
    let usage = state.usage();
    match state.role() {
        // Its periods count its IDs.
        Role::Formatted(_) if now.0 < usage.latest().0 + WINDOW_SECONDS => BUSIEST,
        _ => BUSIEST - usage.recent(now).leading_zeros() as usize,
    }
}

/// `counts` has the number of tags of each activity.
fn median(counts: &[usize]) -> Activity {
    let half = counts.iter().sum::<usize>().div_ceil(2);
    let mut so_far = 0;
    for (activity, count) in counts.iter().enumerate() {
        so_far += count;
        if so_far >= half {
            return activity;
        }
    }
    BUSIEST
}
