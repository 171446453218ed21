//! Recent statistics of the tags in memory, shared by all who ask. However often they do,
//! gathering them takes a small, fixed share of the node's time, and none when nobody asks.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::segment::{Segments, TagStats};

const BUSIEST: usize = 10;

/// The pause after a refresh. Its part for each tag is some hundred times what visiting one takes.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_PER_TAG: Duration = Duration::from_micros(10);

/// A refresh that takes longer than this is left for the next request to see.
const LONGEST_WAIT: Duration = Duration::from_millis(40);

/// The latest [`TagStats`], which a request refreshes if they are due.
pub struct TagStatsCache {
    segments: Arc<Segments>,
    latest: watch::Sender<TagStats>,
    /// Its one permit is held through a refresh and the pause after it.
    refreshing: Arc<Semaphore>,
}

impl TagStatsCache {
    pub fn new(segments: Arc<Segments>) -> Self {
        Self {
            segments,
            latest: watch::Sender::default(),
            refreshing: Semaphore::new(1).into(),
        }
    }

    pub async fn recent(&self) -> TagStats {
        let mut stats = self.latest.subscribe();
        if let Ok(permit) = self.refreshing.clone().try_acquire_owned() {
            let (segments, latest) = (self.segments.clone(), self.latest.clone());
            tokio::spawn(async move {
                latest.send_replace(segments.survey(BUSIEST).await);
                sleep(PAUSE + PAUSE_PER_TAG * segments.tags_in_memory() as u32).await;
                drop(permit);
            });
            let _ = timeout(LONGEST_WAIT, stats.changed()).await;
        }
        stats.borrow().clone()
    }
}
