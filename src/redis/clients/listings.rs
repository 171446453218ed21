//! Bounds the memory of the replies to `CLIENT LIST` that wait for their clients to read them.
//!
//! Such a reply begins with its length, so it has to be made whole before any of it is sent.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Client, Order};
use crate::issue::Written;
use crate::resp::Replies;

const MAX_UNREAD_BYTES: usize = 64 << 20;

/// The listings that are being sent, oldest first.
#[derive(Default)]
pub struct Listings(Mutex<VecDeque<Weak<Listing>>>);

/// One reply on its way.
pub struct Listing {
    reader: Arc<Client>,
    /// `None` once its reader has been told to close.
    unsent: Mutex<Option<VecDeque<u8>>>,
    bytes: usize,
}

impl Listings {
    /// Past the limit, the clients of the oldest listings are closed. Refusing the newest would
    /// keep an operator from finding them.
    pub fn hold(&self, reader: Arc<Client>, text: String) -> Arc<Listing> {
        let mut listings = self.0.lock();
        listings.retain(|listing| listing.strong_count() > 0);
        let earlier: Vec<_> = listings.iter().filter_map(Weak::upgrade).collect();
        let mut total = text.len();
        for listing in earlier.iter().rev() {
            total += listing.bytes;
            if total > MAX_UNREAD_BYTES {
                listing.give_up();
            }
        }
        let listing = Arc::new(Listing {
            reader,
            bytes: text.len(),
            unsent: Mutex::new(Some(text.into_bytes().into())),
        });
        listings.push_back(Arc::downgrade(&listing));
        listing
    }
}

impl Listing {
    pub fn write_slice(&self, out: &mut Replies) -> Written {
        let Some(unsent) = &mut *self.unsent.lock() else {
            return Written::Part;
        };
        if unsent.len() == self.bytes {
            out.begin_text(self.bytes);
        }
        let slice = unsent.drain(..unsent.len().min(Replies::BATCH_BYTES));
        out.bytes.extend(slice);
        if !unsent.is_empty() {
            return Written::Part;
        }
        out.end_text();
        Written::All
    }

    fn give_up(&self) {
        if self.unsent.lock().take().is_some() {
            tracing::warn!(
                client = self.reader.address,
                "closing a connection that does not read its CLIENT LIST"
            );
            self.reader.orders.give(Order::Kill);
        }
    }
}
