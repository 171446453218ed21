//! What the tests and benchmarks share: the real binary, a raw client, and real peers.

mod api;
mod authority;
mod client;
mod clock;
pub mod cluster;
mod http;
mod idgen;
mod log;
mod port;
mod process;
mod proxy;
mod redis;
mod reply;
mod server;
pub mod services;

use std::fmt::{Debug, Display};
use std::thread;
use std::time::{Duration, Instant};

pub use api::ApiClient;
pub use authority::{Authority, Identity};
pub use client::{Client, Request};
pub use clock::FakeClock;
pub use http::Response;
pub use idgen::{Idgen, Outcome, clear_settings};
pub use log::Log;
pub use port::Port;
pub use process::Process;
pub use proxy::Proxy;
pub use redis::Redis;
pub use reply::Reply;
pub use rustix::process::{Resource, Signal};
pub use server::Server;

/// How long to wait for something that must happen. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls for a state that no event announces.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_has(text: impl Display, part: &str) {
    assert!(
        text.to_string().contains(part),
        "{part:?} is missing from: {text}"
    );
}

#[track_caller]
pub fn assert_lacks(text: impl Display, part: &str) {
    assert!(
        !text.to_string().contains(part),
        "{part:?} shows in: {text}"
    );
}

#[track_caller]
pub fn assert_increasing<T: Ord + Debug>(ids: &[T]) {
    assert!(ids.len() > 1, "too few IDs to compare");
    if let Some(at) = ids.windows(2).position(|pair| pair[0] >= pair[1]) {
        panic!(
            "{:?} is followed by {:?}, at {at} of {}",
            ids[at],
            ids[at + 1],
            ids.len()
        );
    }
}

#[track_caller]
pub fn assert_distinct<T: Ord + Debug>(ids: &[T]) {
    let mut sorted: Vec<_> = ids.iter().collect();
    sorted.sort();
    assert_increasing(&sorted);
}
