//! The one task that reads rows for requests, so that those that wait together share a round trip.

use std::sync::Arc;

use smallvec::SmallVec;
use tokio::sync::{mpsc, oneshot};

use super::batch::MAX_TAGS;
use super::period::FormattedTag;
use super::{SegmentError, Segments};
use crate::clock::Monotonic;
use crate::model::{DocumentTime, Tag, TagRow};
use crate::store::{DEADLINE, StoreError};

/// One for each tag that was asked for. A formatted tag has its period's `max_id` and floor.
pub type StoredRows = Vec<Option<TagRow>>;

/// The rows that one request waits for.
pub(super) struct ReadRequest {
    tags: SmallVec<[Tag; 1]>,
    /// The time that picks a formatted tag's period, in place of the clock's.
    at: Option<DocumentTime>,
    queued: Monotonic,
    answer: oneshot::Sender<Result<StoredRows, SegmentError>>,
}

/// The task that answers the queued reads, in order.
pub struct Reader {
    pub(super) segments: Arc<Segments>,
    pub(super) requests: mpsc::Receiver<ReadRequest>,
}

impl Segments {
    /// Queues a read of the tags' rows at once, and returns the wait for them.
    pub fn read_rows_at(
        &self,
        tags: &[Tag],
        at: Option<DocumentTime>,
    ) -> impl Future<Output = Result<StoredRows, SegmentError>> + use<> {
        let queued = self.queue_read(tags, at);
        async move { queued?.await.map_err(|_| StoreError::stopped())? }
    }

    fn queue_read(
        &self,
        tags: &[Tag],
        at: Option<DocumentTime>,
    ) -> Result<oneshot::Receiver<Result<StoredRows, SegmentError>>, SegmentError> {
        let (answer, receiver) = oneshot::channel();
        if tags.is_empty() {
            let _ = answer.send(Ok(Vec::new()));
            return Ok(receiver);
        }
        self.health.check()?;
        let request = ReadRequest {
            tags: tags.into(),
            at,
            queued: Monotonic::now(),
            answer,
        };
        match self.reads.try_send(request) {
            Ok(()) => Ok(receiver),
            Err(mpsc::error::TrySendError::Full(_)) => Err(SegmentError::Overloaded),
            Err(mpsc::error::TrySendError::Closed(_)) => Err(StoreError::stopped().into()),
        }
    }
}

impl Reader {
    /// Works until it is dropped.
    pub async fn run(&mut self) {
        while let Some(first) = self.requests.recv().await {
            let batch = self.gather(first);
            self.answer(batch).await;
        }
    }

    /// Takes the requests that still wait, and refuses those that have waited too long.
    fn gather(&mut self, first: ReadRequest) -> Vec<ReadRequest> {
        let (mut batch, mut rows, now) = (Vec::new(), 0, Monotonic::now());
        let mut next = Some(first);
        while let Some(request) = next.take() {
            if now > request.queued + DEADLINE {
                let _ = request.answer.send(Err(self.segments.too_late()));
            } else if !request.answer.is_closed() {
                rows += request.tags.len();
                batch.push(request);
            }
            if rows < MAX_TAGS {
                next = self.requests.try_recv().ok();
            }
        }
        batch
    }

    /// A batch that fails by a fault of its own is halved, until the request at fault is alone.
    async fn answer(&self, batch: Vec<ReadRequest>) {
        let mut parts = vec![batch];
        while let Some(mut part) = parts.pop() {
            match self.read(&part).await {
                Ok(rows) => {
                    let mut rows = rows.into_iter();
                    for request in part {
                        let own = rows.by_ref().take(request.tags.len()).collect();
                        let _ = request.answer.send(Ok(own));
                    }
                }
                Err(error) if part.len() == 1 || is_outage(&error) => {
                    for request in part {
                        let _ = request.answer.send(Err(error.clone()));
                    }
                }
                Err(_) => parts.extend([part.split_off(part.len() / 2), part]),
            }
        }
    }

    async fn read(&self, requests: &[ReadRequest]) -> Result<StoredRows, SegmentError> {
        let (mut tags, mut times) = (Vec::new(), Vec::new());
        for request in requests {
            tags.extend_from_slice(&request.tags);
            times.resize(tags.len(), request.at);
        }
        let mut rows = self.read_stored(&tags).await?;

        let (mut formatted_rows, mut periods) = (Vec::new(), Vec::new());
        for ((tag, at), row) in tags.iter().zip(times).zip(&mut rows) {
            let Some(row) = row else { continue };
            let counter = match (FormattedTag::of(tag, row), at) {
                (Some(formatted), Some(time)) => formatted.counter_of(time)?,
                (Some(formatted), None) => formatted.counter_at(self.segments.clock.wall()),
                (None, Some(_)) => return Err(SegmentError::NoPeriods),
                (None, None) => continue,
            };
            periods.push(counter.name().clone());
            formatted_rows.push(row);
        }
        let periods = self.read_stored(&periods).await?;
        for (row, period) in formatted_rows.into_iter().zip(periods) {
            if let Some(period) = period {
                (row.max_id, row.floor) = (period.max_id, period.floor);
            }
        }
        Ok(rows)
    }

    async fn read_stored(&self, tags: &[Tag]) -> Result<StoredRows, StoreError> {
        if tags.is_empty() {
            return Ok(Vec::new());
        }
        let segments = &self.segments;
        segments.query_store(segments.store.read(tags)).await
    }
}

fn is_outage(error: &SegmentError) -> bool {
    matches!(error, SegmentError::Store(StoreError::Unavailable(_)))
}
