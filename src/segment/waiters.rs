//! The requests that wait for one tag's lease.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use super::request::Answer;
use super::{Counters, DrawRequest};

/// A queue in order of arrival. It is nearly always empty, and then takes only one word.
#[derive(Default)]
pub struct Waiters(Option<Box<Queue>>);

#[derive(Default)]
struct Queue(VecDeque<(DrawRequest, oneshot::Sender<Answer<Counters>>)>);

impl Waiters {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |queue| queue.0.len())
    }

    pub fn requests(&self) -> impl Iterator<Item = DrawRequest> {
        let waiters = self.0.iter().flat_map(|queue| &queue.0);
        waiters.map(|(request, _)| *request)
    }

    pub fn push(&mut self, request: DrawRequest) -> oneshot::Receiver<Answer<Counters>> {
        let (sender, receiver) = oneshot::channel();
        let queue = self.0.get_or_insert_default();
        queue.0.push_back((request, sender));
        receiver
    }

    /// The first request, unless its client no longer waits.
    pub fn first_if_awaited(&self) -> Option<DrawRequest> {
        let (request, sender) = self.0.as_ref()?.0.front()?;
        (!sender.is_closed()).then_some(*request)
    }

    /// Ends the wait of the first request. If its client has just gone, any IDs are skipped.
    pub fn answer_first(&mut self, answer: Answer<Counters>) {
        if let Some(sender) = self.remove_first() {
            let _ = sender.send(answer);
        }
    }

    pub fn remove_first(&mut self) -> Option<oneshot::Sender<Answer<Counters>>> {
        let (_, sender) = self.0.as_mut()?.0.pop_front()?;
        self.free_if_empty();
        Some(sender)
    }

    /// Removes the requests whose clients no longer wait.
    pub fn remove_abandoned(&mut self) {
        if let Some(queue) = &mut self.0 {
            queue.0.retain(|(_, sender)| !sender.is_closed());
        }
        self.free_if_empty();
    }

    fn free_if_empty(&mut self) {
        if self.len() == 0 {
            self.0 = None;
        }
    }
}
