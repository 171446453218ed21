//! The tags in memory, in shards, so that a request takes one short lock that few others want.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::quality::FixedState;
use hashbrown::HashTable;
use parking_lot::Mutex;

use super::state::TagState;
use crate::model::Tag;

const SHARDS: usize = 256;
const CACHE_LINE: usize = 64;

/// Aligned so that two cores working on neighbouring shards share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<HashTable<Box<TagState>>>);

/// The tags in memory, by name.
pub struct Registry {
    shards: Box<[Shard; SHARDS]>,
    hasher: FixedState,
    len: AtomicUsize,
}

impl Registry {
    pub fn new(seed: u64) -> Self {
        let shards = Box::new(std::array::from_fn(|_| Shard::default()));
        Self {
            shards,
            hasher: FixedState::with_seed(seed),
            len: AtomicUsize::new(0),
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn with<T>(&self, name: &[u8], visit: impl FnOnce(&mut TagState) -> T) -> Option<T> {
        let hash = self.hasher.hash_one(name);
        self.shard(hash)
            .lock()
            .find_mut(hash, named(name))
            .map(|state| visit(state))
    }

    /// Has the processor fetch what is probably the tag's state, and does not wait for it.
    pub fn prefetch(&self, name: &[u8]) {
        let hash = self.hasher.hash_one(name);
        if let Some(state) = self.shard(hash).lock().iter_hash(hash).next() {
            for offset in (0..size_of::<TagState>() + CACHE_LINE).step_by(CACHE_LINE) {
                branches::prefetch_read_data::<_, 0>(
                    (&raw const **state).wrapping_byte_add(offset),
                );
            }
        }
    }

    pub fn with_or_insert<T>(
        &self,
        tag: &Tag,
        new: impl FnOnce() -> TagState,
        visit: impl FnOnce(&mut TagState) -> T,
    ) -> T {
        let hash = self.hasher.hash_one(tag.as_bytes());
        let mut shard = self.shard(hash).lock();
        let entry = shard.entry(hash, named(tag.as_bytes()), |state| {
            self.hasher.hash_one(state.tag().as_bytes())
        });
        let inserted = entry.or_insert_with(|| {
            self.len.fetch_add(1, Ordering::Relaxed);
            new().into()
        });
        visit(inserted.into_mut())
    }

    pub fn remove_if(
        &self,
        tag: &Tag,
        condition: impl FnOnce(&TagState) -> bool,
    ) -> Option<Box<TagState>> {
        let hash = self.hasher.hash_one(tag.as_bytes());
        let mut shard = self.shard(hash).lock();
        let entry = shard
            .find_entry(hash, named(tag.as_bytes()))
            .ok()
            .filter(|entry| condition(entry.get()))?;
        self.len.fetch_sub(1, Ordering::Relaxed);
        Some(entry.remove().0)
    }

    /// Visits every tag, and lets other tasks run as it goes.
    pub async fn for_each(&self, mut visit: impl FnMut(&TagState)) {
        const VISITS_PER_YIELD: usize = 2048;
        let mut visits = 0;
        for shard in self.shards.iter() {
            for state in shard.0.lock().iter() {
                visit(state);
                visits += 1;
            }
            if visits >= VISITS_PER_YIELD {
                visits = 0;
                tokio::task::yield_now().await;
            }
        }
    }

    /// The tags that pass `filter`, longest unused first.
    pub async fn by_age(&self, filter: impl Fn(&TagState) -> bool) -> Vec<Tag> {
        let mut by_second = std::collections::BTreeMap::<_, Vec<Tag>>::new();
        self.for_each(|state| {
            if filter(state) {
                by_second
                    .entry(state.usage().latest())
                    .or_default()
                    .push(state.tag().clone());
            }
        })
        .await;
        by_second.into_values().flatten().collect()
    }

    /// The table uses a hash's lowest and highest bits, which leaves the middle ones.
    fn shard(&self, hash: u64) -> &Mutex<HashTable<Box<TagState>>> {
        &self.shards[(hash >> 32) as usize % SHARDS].0
    }
}

fn named(name: &[u8]) -> impl Fn(&Box<TagState>) -> bool {
    move |state| state.tag().as_bytes() == name
}
