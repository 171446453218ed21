//! One recent survey of the tags in memory, shared by all who ask. However often they do, surveys
//! take a small, fixed share of the node's time, and none when nobody asks.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::segment::{Segments, TagStats};

const BUSIEST: usize = 10;

/// The pause after a survey. That for each tag is some hundred times what visiting it takes.
const REST: Duration = Duration::from_secs(1);
const REST_PER_TAG: Duration = Duration::from_micros(10);

/// A survey that takes longer is left for the next request.
const PATIENCE: Duration = Duration::from_millis(40);

pub struct Surveyor {
    segments: Arc<Segments>,
    latest: watch::Sender<TagStats>,
    /// Held through a survey and the rest after it.
    turn: Arc<Semaphore>,
}

impl Surveyor {
    pub fn new(segments: Arc<Segments>) -> Self {
        Self {
            segments,
            latest: watch::Sender::default(),
            turn: Semaphore::new(1).into(),
        }
    }

    pub async fn recent(&self) -> TagStats {
        let mut surveys = self.latest.subscribe();
        if let Ok(turn) = self.turn.clone().try_acquire_owned() {
            let (segments, latest) = (self.segments.clone(), self.latest.clone());
            tokio::spawn(async move {
                latest.send_replace(segments.survey(BUSIEST).await);
                sleep(REST + REST_PER_TAG * segments.tags_in_memory() as u32).await;
                drop(turn);
            });
            let _ = timeout(PATIENCE, surveys.changed()).await;
        }
        surveys.borrow().clone()
    }
}
