//! One queue of transactions for each caller, so that a slow caller delays others by only a turn.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::request::Request;
use crate::segment::Segments;

/// A source of transactions that must take effect in order, such as a connection.
#[derive(Clone, Default)]
pub struct Caller(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    requests: VecDeque<Request>,
    /// Whether the caller is in the leaser's inbox, or in the batch that it is committing.
    is_listed: bool,
}

impl Caller {
    pub(super) fn push(&self, request: Request, segments: &Segments) {
        let mut queue = self.0.lock();
        queue.requests.push_back(request);
        if !std::mem::replace(&mut queue.is_listed, true) {
            drop(queue);
            segments.inbox.lock().callers.push_back(self.clone());
            segments.inbox_filled.notify_one();
        }
    }

    /// The first request whose client still waits.
    pub(super) fn pop(&self) -> Option<Request> {
        let mut queue = self.0.lock();
        while let Some(request) = queue.requests.pop_front() {
            if !request.is_abandoned() {
                return Some(request);
            }
        }
        None
    }

    /// Puts back what a turn has left. Returns the caller if it needs another turn.
    pub(super) fn end_turn(self, unfinished: Vec<Request>) -> Option<Self> {
        let mut queue = self.0.lock();
        for request in unfinished.into_iter().rev() {
            queue.requests.push_front(request);
        }
        if queue.requests.is_empty() {
            *queue = Queue::default();
            return None;
        }
        drop(queue);
        Some(self)
    }
}
