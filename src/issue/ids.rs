//! IDs on their way to a caller. They take their final form only as they are written, a slice at a
//! time, so a large batch needs little memory and does not hold up other callers.

use std::sync::Arc;

use smallvec::SmallVec;
use uuid::fmt::Hyphenated;

use super::{Error, UuidVersion};
use crate::model::{Layout, Run, Runs};
use crate::node::Node;
use crate::segment::{Counters, Render};

/// How many IDs of each kind are one slice, which is about 100 µs of work.
const SLICE: u64 = 4096;
const SCRAMBLED_SLICE: u64 = 1024;
const UUID_SLICE: u64 = 1024;

/// One finished ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Id {
    Integer(u64),
    Text(String),
}

/// Takes finished IDs, in order.
pub trait IdWriter: Sized {
    fn write_integer(&mut self, id: u64);

    /// The ID is all the pieces, joined.
    fn write_text(&mut self, pieces: &[&str]);

    /// Calls `write` for each number of the run.
    ///
    /// Each call writes one ID that ends with the number's digits and then `_suffix_bytes` more
    /// bytes. Knowing that, a writer may copy an ID from its neighbour instead.
    #[inline]
    fn write_each(&mut self, run: Run, _suffix_bytes: usize, write: impl Fn(&mut Self, u64)) {
        for number in run.ids() {
            write(self, number);
        }
    }

    #[inline]
    fn write_integers(&mut self, ids: Run) {
        self.write_each(ids, 0, Self::write_integer);
    }
}

/// Whether a write came to the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    All,
    Part,
}

/// IDs from a tag or a layout, which are the caller's alone.
pub struct Ids {
    runs: Runs,
    render: Render,
    /// Plain numbers go as text, because JavaScript would round them.
    wide: bool,
    shortfall: Option<Error>,
}

/// UUIDs that are yet to be made.
pub struct UuidBatch {
    pub(super) node: Arc<Node>,
    pub(super) version: UuidVersion,
    pub(super) left: u64,
}

impl Ids {
    #[inline]
    pub(super) fn of_tag(counters: Counters) -> Self {
        Self {
            runs: counters.runs,
            render: counters.render,
            wide: false,
            shortfall: counters.shortfall.map(|error| Error::from(*error)),
        }
    }

    #[inline]
    pub(super) fn of_layout(runs: Runs, layout: &Layout) -> Self {
        Self {
            runs,
            render: Render::Plain,
            wide: layout.bits() > Layout::JS_BITS,
            shortfall: None,
        }
    }

    /// How many have not been written yet.
    #[inline]
    pub fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum()
    }

    /// Why a request that had to wait got only some of its IDs.
    pub fn shortfall(&self) -> Option<&Error> {
        self.shortfall.as_ref()
    }

    /// Whether these are plain, scrambled or formatted IDs.
    pub fn render(&self) -> &Render {
        &self.render
    }

    /// Leaves only the last ID of a consecutive block, which stands for the whole.
    #[inline]
    pub fn keep_last(&mut self) {
        let block = &mut self.runs[0];
        block.split_to(block.count - 1);
    }

    #[inline]
    pub fn write_slice(&mut self, out: &mut impl IdWriter) -> Written {
        let mut left = match self.render {
            Render::Scrambled(_) => SCRAMBLED_SLICE,
            Render::Plain | Render::Formatted(_) => SLICE,
        };
        for run in self.runs.iter_mut().filter(|run| run.count > 0) {
            let slice = run.split_to(left);
            match &self.render {
                Render::Plain if self.wide => out.write_each(slice, 0, |out, id| {
                    out.write_text(&[itoa::Buffer::new().format(id)]);
                }),
                Render::Plain => out.write_integers(slice),
                Render::Scrambled(scramble) => {
                    let mut ids: SmallVec<[u64; 128]> = slice.ids().collect();
                    scramble.permute(&mut ids);
                    for id in ids {
                        out.write_integer(id);
                    }
                }
                Render::Formatted(period) => {
                    out.write_each(slice, period.suffix().len(), |out, counter| {
                        out.write_text(&period.pieces(itoa::Buffer::new().format(counter)));
                    });
                }
            }
            left -= slice.count;
            if run.count > 0 {
                return Written::Part;
            }
        }
        Written::All
    }

    /// All the IDs at once, for a caller that asked for few.
    pub fn into_vec(mut self) -> Vec<Id> {
        let mut ids = Vec::new();
        loop {
            if self.write_slice(&mut ids) == Written::All {
                return ids;
            }
        }
    }
}

impl UuidBatch {
    #[inline]
    pub fn write_slice(&mut self, out: &mut impl IdWriter) -> Written {
        let count = self.left.min(UUID_SLICE);
        let mut text = [0; Hyphenated::LENGTH];
        self.node.uuids.make(self.version, count, |uuid| {
            out.write_text(&[uuid.hyphenated().encode_lower(&mut text)]);
        });
        self.left -= count;
        if self.left == 0 {
            Written::All
        } else {
            Written::Part
        }
    }
}

impl IdWriter for Vec<Id> {
    fn write_integer(&mut self, id: u64) {
        self.push(Id::Integer(id));
    }

    fn write_text(&mut self, pieces: &[&str]) {
        self.push(Id::Text(pieces.concat()));
    }
}
