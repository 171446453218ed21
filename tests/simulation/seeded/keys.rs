//! Clients of gapless tags, which send new keys and old ones to any node.

use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::time::sleep;

use super::pick;
use crate::rig::{Cluster, ms, tag};

const TAGS: [(&str, Option<&str>); 2] = [("gapless", None), ("dated", Some("F-{yyyy}-{n}"))];

/// Never returns. Half of the runs have no keys, so that their commits hide no other fault.
pub async fn run(cluster: &Cluster, mut rng: SmallRng) {
    if rng.random() {
        return std::future::pending().await;
    }
    for newest in 0u32.. {
        sleep(ms(rng.random_range(1..300))).await;
        let mut serving = cluster.processes();
        serving.retain(|process| process.is_serving());
        for _ in 0..rng.random_range(0..=serving.len()) {
            let (process, (name, format)) = (pick(&mut rng, &serving), pick(&mut rng, &TAGS));
            let age = pick(&mut rng, &[0, 0, 0, 1, 2, 5, 30]);
            let key = format!("k{}", newest.saturating_sub(age));
            let date = format.and(pick(&mut rng, &[None, None, Some("2026-12-31")]));
            let exists = cluster.store.lock().data().rows.contains_key(&tag(name));
            let has_no_key = rng.random_ratio(1, 10);
            cluster.spawn(async move {
                if !exists {
                    let _ = process.create_gapless(name, format).await;
                } else if has_no_key {
                    process.take(name, 1).await.unwrap_err();
                } else {
                    let _ = process.number_at(name, &key, date).await;
                }
            });
        }
    }
}
