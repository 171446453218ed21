//! Cluster clients beside the others, in the runs whose nodes have a cluster port.

use tokio::time::{Instant, sleep};

use crate::rig::{Cluster, ms, secs};

/// Errors are no violation while faults go on, so they are dropped.
pub fn start_client(cluster: &Cluster) {
    let mut client = cluster.routed_client();
    cluster.spawn(async move {
        for _ in 0..40 {
            for name in ["plain", "altered"] {
                let _ = client.draw(name, &format!("INCR {name}")).await;
                sleep(ms(400)).await;
            }
        }
    });
}

/// Once the faults have ended, the nodes agree, and one of them serves each slot.
pub async fn map_settles(cluster: &Cluster) {
    let deadline = Instant::now() + secs(10);
    let servers = || {
        cluster
            .processes()
            .into_iter()
            .filter(|it| it.serves("plain"))
    };
    while !cluster.agrees_on_slots() || servers().count() != 1 {
        assert!(Instant::now() < deadline, "the map does not settle");
        sleep(ms(200)).await;
    }
    let mut client = cluster.routed_client();
    client.draw("plain", "INCR plain").await.unwrap();
}
