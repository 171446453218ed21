//! Recent statistics of the tags in memory, shared by all who see the same tags. However often they
//! ask, gathering those takes a small, fixed share of the node's time, and none when nobody asks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::issue::Issuer;
use crate::segment::TagStats;

/// How many tags each ranking has.
const PLACES: usize = 10;

/// The pause after a refresh. Its part for each tag is some hundred times what visiting one takes.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_PER_TAG: Duration = Duration::from_micros(10);

/// A refresh that takes longer than this is left for the next request to see.
const LONGEST_WAIT: Duration = Duration::from_millis(40);

/// The latest [`TagStats`] for each user who has asked. `None` stands for all who see every tag.
#[derive(Default)]
pub struct TagStatsCache(Mutex<HashMap<Option<String>, Entry>>);

#[derive(Clone)]
struct Entry {
    latest: watch::Sender<TagStats>,
    /// Its one permit is held through a refresh and the pause after it.
    refreshing: Arc<Semaphore>,
}

impl TagStatsCache {
    /// Refreshes the statistics of the issuer's user, if they are due.
    pub async fn recent(&self, issuer: &Issuer) -> TagStats {
        let user = issuer.user();
        let key = (!user.has_every_tag()).then(|| user.name().to_owned());
        let Entry { latest, refreshing } = self.0.lock().entry(key).or_default().clone();
        let mut stats = latest.subscribe();
        if let Ok(permit) = refreshing.try_acquire_owned() {
            let issuer = issuer.clone();
            tokio::spawn(async move {
                let surveyed = issuer.survey(PLACES).await;
                let pause = PAUSE + PAUSE_PER_TAG * surveyed.visited as u32;
                latest.send_replace(surveyed);
                sleep(pause).await;
                drop(permit);
            });
            let _ = timeout(LONGEST_WAIT, stats.changed()).await;
        }
        stats.borrow().clone()
    }
}

impl Default for Entry {
    fn default() -> Self {
        Self {
            latest: watch::Sender::default(),
            refreshing: Semaphore::new(1).into(),
        }
    }
}
