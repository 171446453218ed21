//! Three nodes under load are replaced one at a time, by this build and then by the released one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use testkit::cluster::{Ask, Job, Load, Order};
use testkit::{Server, assert_distinct};

use crate::store::{Kind, Store};

on_every_store!(
    #[ignore = "needs the released build; see tests/upgrade/run"]
    an_upgrade_and_a_roll_back_show_no_error_and_no_repeat
);

fn an_upgrade_and_a_roll_back_show_no_error_and_no_repeat(kind: Kind) {
    let store = Store::empty(kind);
    let (released, this) = (store.released_build(), store.this_build());
    released.run("init").success();
    let mut nodes = [(); 3].map(|()| released.spawn());
    nodes.iter().for_each(Server::wait_until_listening);
    let mut client = nodes[0].client();
    client.call("IDGEN.CREATE strict STRICT").ok();
    client.call("IDGEN.CREATE scrambled SCRAMBLE 12").ok();
    client.call("IDGEN.CREATE dated FORMAT D-{yyyy}-{n:9}").ok();

    let mut load = Load::default();
    let jobs = jobs();
    for node in &nodes {
        load.add(node.address(), &jobs);
    }
    load.flows();

    let builds = [&this, &this, &this, &released, &released, &released];
    for (step, build) in builds.into_iter().enumerate() {
        let node = &mut nodes[step % 3];
        node.stop();
        node.idgen = build.clone();
        node.start_again();
        load.flows();
        assert_no_errors(&load, &format!("restart {step}"));

        for (at, node) in nodes.iter().enumerate() {
            change_tags(node, &nodes, (step * 3 + at + 1) as u64);
        }
        released.run("check").success();
        this.run("check").success();
        load.flows();
        assert_no_errors(&load, &format!("changes {step}"));
        assert_eq!(store.format(), "1");
    }

    let record = load.stop();
    assert_eq!(record.violations, [""; 0]);
    println!("{} IDs, and none twice", record.ids);
}

/// The pace leaves room for four stores at once on a small machine.
fn jobs() -> Vec<Job> {
    let tags = [
        Ask::new("INCR order").times(32),
        Ask::new("INCRBY order 500"),
        Ask::new("IDGEN.SEG scrambled 20").order(Order::Any),
        Ask::new("IDGEN.SEG dated 20"),
    ];
    let snowflakes = [
        Ask::new("IDGEN.SNOW standard").times(32),
        Ask::new("IDGEN.SNOW js 20"),
    ];
    let strict = [Ask::new("INCR strict").times(4).order(Order::RealTime)];
    // Each name comes three times, so that the nodes race to create it.
    let asked = AtomicU64::new(0);
    let new_tag = move || {
        let number = asked.fetch_add(1, Ordering::Relaxed) / 3;
        vec![Ask::new(format!("INCR new:{number}"))]
    };
    vec![
        Job::new("tags", 100, tags),
        Job::new("snowflakes", 100, snowflakes),
        Job::new("strict", 150, strict),
        Job {
            pipeline: Arc::new(new_tag),
            ..Job::new("new tags", 500, [])
        },
    ]
}

/// What `writer` changes, every node must follow at once, whichever build each of them runs.
fn change_tags(writer: &Server, nodes: &[Server], round: u64) {
    let mut client = writer.client();
    let floor = round * 1_000_000_000;
    client.call(format!("SET order {floor}")).ok();
    for node in nodes {
        let id = node.client().call("INCR order").id();
        assert!(id > floor, "round {round}: {id} is not above {floor}");
    }

    let tag = format!("round:{round}");
    client
        .call(format!("IDGEN.CREATE {tag} SCRAMBLE 9 MAX 900000"))
        .ok();
    let draw = |node: &Server| node.client().call(format!("INCR {tag}")).id();
    let mut ids: Vec<_> = nodes.iter().map(draw).collect();
    client.call(format!("IDGEN.ALTER {tag} STRICT")).ok();
    let mut counters = Vec::new();
    for node in nodes {
        let id = draw(node);
        let decoded = client.call(format!("IDGEN.DECODE {id} TAG {tag}"));
        counters.push(decoded.field("counter").id());
        ids.push(id);
    }
    assert_distinct(&ids);
    assert_eq!(counters, [0, 1, 2].map(|later| counters[0] + later));
}

/// A client of a node that restarts has to connect again, but is never answered with an error.
fn assert_no_errors(load: &Load, stage: &str) {
    for (job, tally) in load.take_tallies() {
        println!("{stage}, {job}: {tally}");
        assert!(
            tally.ids > 0 && tally.errors.is_empty(),
            "{stage}, {job}: {tally:?}"
        );
    }
}
