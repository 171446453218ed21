//! The tags in memory, in shards, so that a request takes one short lock that few others want.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};

use branches::prefetch_read_data;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::state::TagState;
use crate::model::Tag;

/// With more, a pipeline over a thousand tags finds few of their indexes in the cache. With
/// fewer, each index would double its size just before the default limit of a million tags.
const SHARDS: usize = 36;
const CACHE_LINE: usize = 64;

/// Aligned so that two cores working on neighbouring shards share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<Tags>);

/// The states lie side by side, since a hash table's spare room would double their memory.
#[derive(Default)]
struct Tags {
    states: Vec<TagState>,
    /// Positions in `states`.
    index: HashTable<u32>,
}

/// What a [`Registry`] finds a tag by.
#[derive(Clone, Copy)]
pub struct TagHash(u64);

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
        let Tags { states, index } = &mut *self.shard(hash).lock();
        let position = *index.find(hash, named(name, states))?;
        Some(visit(&mut states[position as usize]))
    }

    #[inline]
    pub fn hash(&self, name: &[u8]) -> TagHash {
        TagHash(self.hasher.hash_one(name))
    }

    /// Has the processor fetch what are probably the tags' states, and does not wait for them.
    pub fn prefetch(&self, hashes: &[TagHash]) {
        for position in self.addresses(hashes, |_, position| position) {
            prefetch_read_data::<_, 0>(position);
        }
        let state_at = |states: &[TagState], position: &u32| -> *const TagState {
            states.as_ptr().wrapping_add(*position as usize)
        };
        for state in self.addresses(hashes, state_at) {
            for offset in [0, CACHE_LINE, size_of::<TagState>() - 1] {
                prefetch_read_data::<_, 0>(state.wrapping_byte_add(offset));
            }
        }
    }

    /// They are all found before any is fetched, since fetches with a lock between them would not
    /// overlap.
    #[inline]
    fn addresses<T>(
        &self,
        hashes: &[TagHash],
        address: impl Fn(&[TagState], &u32) -> *const T,
    ) -> SmallVec<[*const T; 32]> {
        let mut addresses = SmallVec::new();
        for &TagHash(hash) in hashes {
            let Tags { states, index } = &*self.shard(hash).lock();
            if let Some(position) = index.iter_hash(hash).next() {
                addresses.push(address(states, position));
            }
        }
        addresses
    }

    pub fn with_or_insert<T>(
        &self,
        tag: &Tag,
        new: impl FnOnce() -> TagState,
        visit: impl FnOnce(&mut TagState) -> T,
    ) -> T {
        let hash = self.hasher.hash_one(tag.as_bytes());
        let Tags { states, index } = &mut *self.shard(hash).lock();
        let rehash = |position: &u32| self.hash_of(&states[*position as usize]);
        let entry = index.entry(hash, named(tag.as_bytes(), states), rehash);
        let position = *entry.or_insert(states.len() as u32).get() as usize;
        if position == states.len() {
            self.len.fetch_add(1, Ordering::Relaxed);
            states.push(new());
        }
        visit(&mut states[position])
    }

    pub fn remove_if(
        &self,
        tag: &Tag,
        condition: impl FnOnce(&TagState) -> bool,
    ) -> Option<TagState> {
        let hash = self.hasher.hash_one(tag.as_bytes());
        let Tags { states, index } = &mut *self.shard(hash).lock();
        let entry = index.find_entry(hash, named(tag.as_bytes(), states)).ok()?;
        let position = *entry.get();
        if !condition(&states[position as usize]) {
            return None;
        }
        entry.remove();
        self.len.fetch_sub(1, Ordering::Relaxed);
        let removed = states.swap_remove(position as usize);
        if let Some(moved) = states.get(position as usize) {
            let was_last = |old: &u32| *old as usize == states.len();
            let entry = index.find_mut(self.hash_of(moved), was_last);
            *entry.expect("every state is in the index") = position;
        }
        Some(removed)
    }

    /// Removes every tag, and passes it to `take`.
    pub fn drain(&self, mut take: impl FnMut(TagState)) {
        for shard in self.shards.iter() {
            let Tags { states, .. } = std::mem::take(&mut *shard.0.lock());
            self.len.fetch_sub(states.len(), Ordering::Relaxed);
            states.into_iter().for_each(&mut take);
        }
    }

    /// Visits every tag, and lets other tasks run as it goes.
    pub async fn for_each(&self, mut visit: impl FnMut(&TagState)) {
        const VISITS_PER_YIELD: usize = 2048;
        let mut visits = 0;
        for shard in self.shards.iter() {
            for state in &shard.0.lock().states {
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

    fn hash_of(&self, state: &TagState) -> u64 {
        self.hasher.hash_one(state.tag().as_bytes())
    }

    /// The table uses a hash's lowest and highest bits, which leaves the middle ones.
    #[inline]
    fn shard(&self, hash: u64) -> &Mutex<Tags> {
        let middle = u64::from((hash >> 24) as u32);
        &self.shards[((middle * SHARDS as u64) >> 32) as usize].0
    }
}

#[inline]
fn named(name: &[u8], states: &[TagState]) -> impl Fn(&u32) -> bool {
    move |position| states[*position as usize].tag().as_bytes() == name
}
