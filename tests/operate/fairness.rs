//! Clients that want more snowflakes than a layout has.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Server, assert_distinct, assert_increasing};

#[test]
fn large_batches_do_not_starve_a_client_that_takes_one_id_at_a_time() {
    let server = Server::start();
    let is_over = AtomicBool::new(false);
    let take_batches = || {
        let (mut client, mut ids) = (server.client(), Vec::new());
        while !is_over.load(Ordering::Relaxed) {
            let reply = client.call("IDGEN.SNOW js 100000");
            // Together they want more than the layout has, so some are refused.
            if !reply.is_error() {
                ids.extend(reply.ids());
            }
        }
        ids
    };
    let (singles, batches) = thread::scope(|scope| {
        let batches = [(); 3].map(|()| scope.spawn(take_batches));
        let (mut client, mut singles) = (server.client(), Vec::new());
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(3) {
            thread::sleep(Duration::from_millis(20));
            singles.push(client.call("IDGEN.SNOW js"));
        }
        is_over.store(true, Ordering::Relaxed);
        (singles, batches.map(|ids| ids.join().unwrap()).concat())
    });
    let singles: Vec<_> = singles.iter().map(|reply| reply.id()).collect();
    assert_increasing(&singles);
    assert!(singles.len() > 8, "about one ID a tick: {singles:?}");
    assert!(!batches.is_empty());
    assert_distinct(&[singles, batches].concat());
}
