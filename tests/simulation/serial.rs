//! Judges whether transactions can have run one at a time. It uses nothing of the product.
//!
//! A tag's value never falls, so what two transactions saw of it says which can have come first.
//! Other requests, and transactions whose answers were lost, may raise it in between.

use crate::checker::Moment;

/// A transaction whose client was told that it had committed.
#[derive(Clone, Debug, PartialEq)]
pub struct Transaction {
    pub asked: Moment,
    pub answered: Moment,
    pub uses: Vec<Use>,
}

/// The value at which a transaction found a tag, and at which it left it. Absent counts as 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub tag: String,
    pub found: u64,
    pub left: u64,
}

impl Transaction {
    fn can_precede(&self, other: &Self) -> bool {
        let fits = |ours: &Use| {
            let mut theirs = other.uses.iter().filter(|theirs| theirs.tag == ours.tag);
            theirs.all(|theirs| ours.left <= theirs.found)
        };
        self.asked < other.answered && self.uses.iter().all(fits)
    }
}

/// Builds a serial order, by taking any transaction that can precede all the rest.
pub fn check(transactions: &[Transaction]) -> Result<(), String> {
    let mut rest: Vec<_> = transactions.iter().collect();
    while !rest.is_empty() {
        let can_be_next = |&index: &usize| {
            let mut others = (0..rest.len()).filter(|other| *other != index);
            others.all(|other| rest[index].can_precede(rest[other]))
        };
        let Some(next) = (0..rest.len()).find(can_be_next) else {
            rest.truncate(6);
            return Err(format!("no serial order goes on with any of {rest:?}"));
        };
        rest.remove(next);
    }
    Ok(())
}

#[test]
fn the_checker_notices_each_kind_of_anomaly() {
    type Uses<'a> = &'a [(&'a str, u64, u64)];
    let uses = |uses: Uses| {
        let convert = |&(tag, found, left): &(&str, _, _)| Use {
            tag: tag.into(),
            found,
            left,
        };
        uses.iter().map(convert).collect()
    };
    let mut history = crate::checker::History::default();
    let moments = [(); 4].map(|()| history.moment());
    let during = |asked: usize, answered: usize, used: Uses| Transaction {
        asked: moments[asked],
        answered: moments[answered],
        uses: uses(used),
    };
    let together = |all: &[Uses]| {
        let all: Vec<_> = all.iter().map(|used| during(0, 3, used)).collect();
        check(&all).is_ok()
    };
    assert!(together(&[
        &[("a", 7, 8), ("b", 1, 1)],
        &[("a", 1, 2), ("b", 0, 1)],
        &[("a", 2, 2)]
    ]));

    let lost_update: [Uses; 2] = [&[("a", 1, 2)], &[("a", 1, 3)]];
    let dirty_read: [Uses; 2] = [&[("a", 1, 3)], &[("a", 2, 2)]];
    let half_seen: [Uses; 2] = [&[("a", 1, 2), ("b", 1, 2)], &[("a", 2, 2), ("b", 1, 1)]];
    let write_skew: [Uses; 2] = [&[("a", 0, 1), ("b", 0, 0)], &[("a", 0, 0), ("b", 0, 1)]];
    for anomaly in [lost_update, dirty_read, half_seen, write_skew] {
        assert!(!together(&anomaly), "{anomaly:?}");
    }
    let circle: [Uses; 3] = [
        &[("a", 0, 1), ("b", 0, 0)],
        &[("b", 0, 1), ("c", 0, 0)],
        &[("c", 0, 1), ("a", 0, 0)],
    ];
    assert!(together(&circle[..2]) && !together(&circle));
    let stale_read = [during(0, 1, &[("a", 1, 2)]), during(2, 3, &[("a", 1, 1)])];
    assert!(check(&stale_read).is_err());
}
