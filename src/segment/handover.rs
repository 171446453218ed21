//! Passes tags from one node to another, so that their IDs keep rising.
//!
//! A new lease is above every ID issued so far. So it is enough that the old node has stopped
//! issuing, and that the new one issues nothing that it leased before then.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Segments;
use super::state::{Role, TagState};
use crate::clock::Monotonic;
use crate::model::Tag;

/// Requests wait at the new node meanwhile, so this is shorter than their deadline.
const LONGEST_HANDOVER: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(5);

/// Tells whether a key, as a client names it, is among those that move.
pub trait Moves: Fn(&[u8]) -> bool {}

impl<F: Fn(&[u8]) -> bool> Moves for F {}

impl Segments {
    /// Makes these tags issue only IDs that are leased from now on.
    pub async fn take_over(&self, moves: impl Moves) {
        self.empty_buffers(&moves).await;
    }

    /// For tags that get no more requests here. Lets the waiting ones be answered, and gives back
    /// what is left, so that the next node goes on without a gap.
    pub async fn hand_over(&self, moves: impl Moves) {
        let answered = async {
            // A request that has just been let in needs a moment to reach its tag's queue.
            sleep(PAUSE).await;
            while !self.moving(&moves, TagState::has_waiters).await.is_empty() {
                sleep(PAUSE).await;
            }
        };
        let began = Monotonic::now();
        let _ = timeout(LONGEST_HANDOVER, answered).await;

        let mut busy = self.empty_buffers(&moves).await;
        let is_busy = |tag: &Tag| {
            let is_idle = self.registry.with(tag.as_bytes(), |state| state.is_idle());
            is_idle == Some(false)
        };
        while began.elapsed() < LONGEST_HANDOVER {
            busy.retain(is_busy);
            if busy.is_empty() && self.inbox.lock().give_backs.is_empty() {
                return;
            }
            sleep(PAUSE).await;
        }
    }

    /// Returns the tags that still have a lease on its way.
    async fn empty_buffers(&self, moves: &impl Moves) -> Vec<Tag> {
        let mut busy = Vec::new();
        for tag in self.moving(moves, |_| true).await {
            self.registry.with(tag.as_bytes(), |state| {
                self.give_back(&tag, state.hand_over());
                if !state.is_idle() {
                    busy.push(tag.clone());
                }
            });
            tokio::task::coop::consume_budget().await;
        }
        busy
    }

    /// The tags and periods in memory that move, and pass `filter`. A strict tag is in order on
    /// any node, and is left out.
    async fn moving(&self, moves: &impl Moves, filter: fn(&TagState) -> bool) -> Vec<Tag> {
        let mut tags = Vec::new();
        let note = |state: &TagState| {
            let is_strict = state.row().is_some_and(|row| row.options.strict);
            if filter(state) && !is_strict && self.keys_of(state).any(moves) {
                tags.push(state.tag().clone());
            }
        };
        self.registry.for_each(note).await;
        tags
    }

    /// The keys by which clients may reach a row. Any part before a colon may be a hash's.
    fn keys_of<'a>(&self, state: &'a TagState) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let name = match state.role() {
            Role::Period { counter, .. } => counter.tag().as_bytes(),
            Role::Counter | Role::Formatted(_) => state.tag().as_bytes(),
        };
        let searched = if self.has_hash_fields() { name } else { &[] };
        let hashes = memchr::memchr_iter(b':', searched).map(|colon| &name[..colon]);
        std::iter::once(name).chain(hashes)
    }
}
