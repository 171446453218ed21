//! The checks that the other tests rest on can fail.

use crate::rig::{Ask, Job, Load, Order, Record, Run};
use crate::support::{Server, assert_has};

#[test]
fn the_record_finds_every_overlap_and_nothing_else() {
    for (first, last) in (1..12).flat_map(|first| (first..12).map(move |last| (first, last))) {
        let mut record = Record::default();
        for (first, last) in [(4, 4), (8, 9), (3, 3), (first, last)] {
            record.add("a", Run { first, last });
        }
        let overlaps = [3, 4, 8, 9].iter().any(|id| (first..=last).contains(id));
        assert_eq!(
            record.violations.len(),
            usize::from(overlaps),
            "{first} to {last}"
        );
        assert_eq!(record.runs() == 1, (first, last) == (5, 7));
    }
}

#[test]
fn the_record_finds_a_key_with_two_numbers_and_a_number_with_two_keys() {
    let mut record = Record::default();
    for (key, first) in [("a", 1), ("a", 1), ("b", 3), ("b", 4), ("c", 1)] {
        record.add_numbered("t", key, Run { first, last: first });
    }
    let violations = ["t gave b both 3 and 4", "t repeated the ID 1"];
    assert_eq!(record.violations, violations);
    assert_eq!(record.missing("t"), 1);
}

#[test]
fn the_load_catches_nodes_that_share_no_store() {
    let (nodes, mut load) = ([Server::start(), Server::start()], Load::default());
    nodes[0].client().call("SET strict 1000000").ok();
    let asks = [
        Ask::new("INCR order"),
        Ask::new("INCR strict").order(Order::RealTime),
    ];
    for node in &nodes {
        load.add(node.address(), &[Job::new("both", 100, asks.clone())]);
        load.flows();
    }
    let violations = load.stop().violations.join("\n");
    assert_has(&violations, "order repeated the ID 1");
    assert_has(&violations, "gave 1 after 10000");
}
