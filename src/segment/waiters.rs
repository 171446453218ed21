//! The requests that wait for one tag's lease.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use super::{Counters, DrawRequest, SegmentError};

/// A queue in order of arrival. It is nearly always empty, and then takes only one word.
#[derive(Default)]
pub struct Waiters(Option<Box<Queue>>);

#[derive(Default)]
struct Queue(VecDeque<Waiter>);

/// A request, and where its IDs go.
pub struct Waiter {
    pub request: DrawRequest,
    pub answer: oneshot::Sender<Result<Counters, SegmentError>>,
}

impl Waiters {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |queue| queue.0.len())
    }

    pub fn requests(&self) -> impl Iterator<Item = DrawRequest> {
        let waiters = self.0.iter().flat_map(|queue| &queue.0);
        waiters.map(|waiter| waiter.request)
    }

    pub fn push(&mut self, waiter: Waiter) {
        self.0.get_or_insert_default().0.push_back(waiter);
    }

    pub fn take_all(&mut self) -> VecDeque<Waiter> {
        self.0.take().map(|queue| queue.0).unwrap_or_default()
    }

    /// The first request, unless its client no longer waits.
    pub fn first_if_awaited(&self) -> Option<DrawRequest> {
        let first = self.0.as_ref()?.0.front()?;
        (!first.answer.is_closed()).then_some(first.request)
    }

    /// Ends the wait of the first request. If its client has just gone, any IDs are skipped.
    pub fn answer_first(&mut self, answer: Result<Counters, SegmentError>) {
        if let Some(first) = self.remove_first() {
            let _ = first.answer.send(answer);
        }
    }

    pub fn remove_first(&mut self) -> Option<Waiter> {
        let first = self.0.as_mut()?.0.pop_front()?;
        self.free_if_empty();
        Some(first)
    }

    /// Removes the requests whose clients no longer wait.
    pub fn remove_abandoned(&mut self) {
        if let Some(queue) = &mut self.0 {
            queue.0.retain(|waiter| !waiter.answer.is_closed());
        }
        self.free_if_empty();
    }

    fn free_if_empty(&mut self) {
        if self.len() == 0 {
            self.0 = None;
        }
    }
}
