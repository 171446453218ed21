//! Clients that write much and read late, or never.

use std::io::ErrorKind;
use std::thread;
use std::time::Instant;

use crate::limits::{MIB, capped};
use crate::support::{Idgen, PATIENCE, Request, assert_increasing, eventually};

/// Batches of `order`, with a `PING` after each. Adjacent batches may take their IDs together, and
/// `GET` could not show their progress.
fn batches(size: usize, count: usize) -> String {
    format!("IDGEN.SEG order {size}\r\nPING\r\n").repeat(count)
}

#[test]
fn a_million_commands_may_be_written_before_any_is_read() {
    let server = capped("");
    let mut client = server.client();
    // Long replies, so that they cannot all hide in the sockets' buffers.
    let floor = 10_u64.pow(18);
    client.call(format!("SET order {floor}")).ok();
    let ids = client.ids("INCR order", 1_000_000);
    assert!(ids.into_iter().eq(floor + 1..=floor + 1_000_000));
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let server = capped("");
    let (mut deaf, mut bystander) = (server.client(), server.client());
    let command = "IDGEN.SEG order 100".encode();
    let mebibyte = command.repeat(MIB / command.len());
    let (began, mut ids) = (Instant::now(), Vec::new());
    let error = loop {
        match deaf.try_send(&mebibyte) {
            Ok(()) => ids.push(bystander.call("INCR order").id()),
            Err(error) => break error,
        }
        assert!(began.elapsed() < PATIENCE, "the client is never cut off");
    };
    assert!(
        [ErrorKind::ConnectionReset, ErrorKind::BrokenPipe].contains(&error.kind()),
        "{error}"
    );
    assert!(ids.len() >= 127, "cut off after only {} MiB", ids.len());
    assert_increasing(&ids);
    assert!(server.peak_rss_mib() < 512, "{} MiB", server.peak_rss_mib());
    eventually("the memory is returned", || server.rss_mib() < 100);
}

#[test]
fn replies_are_made_only_as_fast_as_they_are_read() {
    // A gigabyte of replies each, if they were made at once.
    let batches = batches(100_000, 1000);
    for script in [batches.clone(), format!("MULTI\r\n{batches}EXEC\r\n")] {
        let server = capped("");
        let (mut deaf, mut bystander) = (server.client(), server.client());
        let mut last = bystander.call("INCR order");
        deaf.send(script);
        eventually("the batches begin", || bystander.call("GET order").id() > 1);
        let mut unchanged = 0;
        eventually("the batches pause", || {
            let now = bystander.call("GET order");
            unchanged = if now == last { unchanged + 1 } else { 0 };
            last = now;
            unchanged == 10
        });
        assert!(last.id() < 10_000_000, "{last} IDs were issued");
        assert!(server.peak_rss_mib() < 100, "{} MiB", server.peak_rss_mib());
    }
}

#[test]
fn a_busy_connection_does_not_starve_another_on_its_thread() {
    let server = Idgen::new().flags("--threads 1").start();
    let (mut busy, mut bystander) = (server.client(), server.client());
    busy.call("INCR order").id();
    busy.send(batches(1000, 1000));
    let reader =
        thread::spawn(move || (0..2000).for_each(|_| drop(busy.try_read_bytes().unwrap())));
    let mut seen = Vec::new();
    while !reader.is_finished() {
        seen.push(bystander.call("GET order").id());
    }
    reader.join().unwrap();
    assert!(
        seen.iter().any(|last| (2..1_000_000).contains(last)),
        "no turn before the pipeline ended"
    );
}
