//! Crashes, restarts and a full disk.

use std::{fs, thread};

use crate::database::{FILE, named_store};
use crate::support::{
    Client, Idgen, Reply, Request, Resource, Server, Signal, assert_distinct, assert_increasing,
    eventually,
};

/// Pipelines `command` until the connection breaks, and calls `midway` after `replies` replies.
fn ids_until_cut(
    mut client: Client,
    command: &str,
    replies: usize,
    midway: impl FnOnce(),
) -> Vec<u64> {
    const DEPTH: usize = 100;
    let (batch, mut ids, mut midway) = (command.encode().repeat(DEPTH), Vec::new(), Some(midway));
    // One batch is always on its way, so that the node is never idle.
    let _ = client.try_send(&batch);
    loop {
        let _ = client.try_send(&batch);
        for _ in 0..DEPTH {
            let Ok(reply) = client.try_read() else {
                return ids;
            };
            ids.push(reply.id());
            if ids.len() == replies {
                midway.take().unwrap()();
            }
        }
    }
}

#[test]
fn no_id_repeats_over_25_crashes_in_mid_pipeline() {
    let mut server = Server::start();
    server.client().call("IDGEN.CREATE small STEP 3").ok();
    server.client().call("IDGEN.CREATE strict STRICT").ok();
    let commands = ["INCR order", "INCR small", "INCR strict", "IDGEN.SNOW"];
    let mut issued = commands.map(|_| Vec::new());
    for round in 0..25 {
        let clients = commands.map(|_| server.client());
        thread::scope(|scope| {
            let mut killer = Some(&mut server);
            for (index, (client, ids)) in clients.into_iter().zip(&mut issued).enumerate() {
                let killer = killer.take_if(|_| index == round % commands.len());
                let kill = || killer.into_iter().for_each(Server::kill);
                scope.spawn(move || {
                    ids.extend(ids_until_cut(client, commands[index], 1 + round * 37, kill))
                });
            }
        });
        server.start_again();
    }
    let [tags @ .., snowflakes] = &issued;
    tags.iter().for_each(|ids| assert_increasing(ids));
    assert_distinct(snowflakes);
}

#[test]
fn a_clean_restart_skips_nothing() {
    let mut server = Server::start();
    let mut ids = Vec::new();
    for count in [1, 99, 1, 900, 25_000, 1] {
        ids.extend(server.client().ids("INCR order", count));
        server.restart();
    }
    assert_eq!(ids, Vec::from_iter(1..=26_002));
}

#[test]
fn after_a_clean_shutdown_the_store_is_one_file_that_can_be_moved() {
    let mut server = named_store().start();
    for next in 1..=12 {
        assert_eq!(server.client().call("INCR order").id(), next);
        server.stop();
        let elsewhere = Idgen::new().flag("--store", format!("sqlite://{FILE}"));
        fs::rename(server.idgen.home().join(FILE), elsewhere.home().join(FILE)).unwrap();
        server = elsewhere.start();
    }
}

#[test]
fn a_crash_skips_at_most_twice_the_issued_and_two_steps() {
    let mut server = Server::start();
    for (step, issued) in [(1000, 1), (1000, 150), (10, 9), (10, 5000), (1000, 30_000)] {
        let tag = format!("{step}/{issued}");
        let mut client = server.client();
        client.call(format!("IDGEN.CREATE {tag} STEP {step}")).ok();
        assert_eq!(
            client.ids(["INCR", &tag], issued as usize).last(),
            Some(&issued)
        );
        // The worst moment is just after the next segment has been fetched.
        eventually("the buffer is full", || {
            client.call(["IDGEN.INFO", &tag]).field("buffered").id() >= issued
        });
        server.crash_and_restart();
        let skipped = server.client().call(["INCR", &tag]).id() - issued - 1;
        assert!(skipped <= 2 * issued + 2 * step, "{tag} skipped {skipped}");
    }
}

#[test]
fn a_full_disk_gives_errors_until_there_is_room() {
    let mut server = named_store().start();
    let mut client = server.client();
    client.call("IDGEN.CREATE strict STRICT").ok();
    let mut ids = vec![client.call("INCR order").id()];
    let reserved = client.call("IDGEN.INFO order").field("max_id").id();

    server.limit(Resource::Fsize, Some(0));
    // If each of these waited out its own deadline, the client would give up first.
    let (served, refused): (Vec<_>, Vec<_>) = client
        .pipeline(["INCR order"; 3000])
        .into_iter()
        .partition(|reply| !reply.is_error());
    ids.extend(served.iter().map(Reply::id));
    assert_eq!(ids, Vec::from_iter(1..=reserved));
    let writes = client.pipeline([
        "INCR cold",
        "INCR strict",
        "SET order 9000000",
        "IDGEN.CREATE other",
    ]);
    refused
        .iter()
        .chain(&writes)
        .for_each(|reply| reply.fails("TRYAGAIN", "store"));

    server.limit(Resource::Fsize, None);
    eventually("service resumes", || !client.call("INCR cold").is_error());
    ids.extend(client.ids("INCR order", 3000));
    server.crash_and_restart();
    ids.push(server.client().call("INCR order").id());
    assert_increasing(&ids);
}

#[test]
fn a_shutdown_on_a_full_disk_repeats_nothing() {
    let mut server = Server::start();
    let last = server.client().call("INCRBY order 50").id();
    server.limit(Resource::Fsize, Some(0));
    server.signal(Signal::TERM);
    server.wait();
    server.start_again();
    assert!(server.client().call("INCR order").id() > last);
}
