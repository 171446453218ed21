//! The load under which the faults strike. It is light, so that tests can run side by side.

use std::collections::BTreeMap;
use std::thread;

use crate::rig::{Ask, Job, Load, Order, Record, Tally};

/// Separate clients, so that a strict tag's waits hide nothing about the others.
pub fn jobs() -> [Job; 3] {
    let tags = [
        Ask::new("INCR order").times(32),
        Ask::new("IDGEN.SEG order 20"),
        Ask::new("INCRBY order 5"),
        Ask::new("INCR order").times(3).in_multi(),
    ];
    [
        Job::new("tags", 100, tags),
        Job::new(
            "layouts",
            100,
            [
                Ask::new("IDGEN.SNOW standard").times(32),
                Ask::new("IDGEN.SNOW js 20"),
            ],
        ),
        Job::new(
            "strict",
            150,
            [Ask::new("INCR invoice").times(4).order(Order::RealTime)],
        ),
    ]
}

/// Waits until every client is served again, and returns what each job saw since the last fault.
#[track_caller]
pub fn recover(load: &Load, fault: impl std::fmt::Debug) -> BTreeMap<&'static str, Tally> {
    let (resumed, tallies) = (load.flows(), load.take_tallies());
    let mut text = format!(
        "{}: {fault:?}: all served {resumed:.1?} later",
        thread::current().name().unwrap()
    );
    for (job, tally) in &tallies {
        text += &format!("\n    {job}: {tally}");
    }
    println!(
        "{text}\n    strict IDs skipped so far: {}",
        load.record().missing("invoice")
    );
    tallies
}

/// Ends the load, and fails if an ID was repeated or out of order.
#[track_caller]
pub fn verify(load: Load) -> Record {
    let record = load.stop();
    assert_eq!(record.violations, [""; 0]);
    assert!(record.ids > 1000, "only {} IDs were checked", record.ids);
    record
}

#[track_caller]
pub fn assert_clean(tally: &Tally) {
    assert!(tally.ids > 0 && tally.is_clean(), "{tally:?}");
}
