//! IDs as replies.

use crate::issue::{Id, IdWriter, Written};
use crate::model::Run;
use crate::redis::pending::WriteReply;
use crate::resp::{Replies, Value};

impl IdWriter for Replies {
    #[inline]
    fn write_integer(&mut self, id: u64) {
        self.integer(id);
    }

    #[inline]
    fn write_text(&mut self, pieces: &[&str]) {
        self.bulk_of(pieces);
    }

    #[inline]
    fn write_each(&mut self, run: Run, suffix_bytes: usize, write: impl Fn(&mut Self, u64)) {
        if run.stride == 1 && run.count > 1 {
            self.count_up(run.first, run.count, suffix_bytes, write);
        } else {
            run.ids().for_each(|number| write(self, number));
        }
    }
}

impl From<Id> for Value {
    fn from(id: Id) -> Self {
        match id {
            Id::Integer(number) => number.into(),
            Id::Text(text) => text.into(),
        }
    }
}

/// One array of the `length` replies that `write_items` writes.
#[inline]
pub fn array(length: u64, mut write_items: impl WriteReply) -> impl WriteReply {
    let mut header = Some(length as usize);
    move |out: &mut Replies| -> Written {
        if let Some(length) = header.take() {
            out.array(length);
        }
        write_items(out)
    }
}
