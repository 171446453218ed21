//! The one verdict on a node's wall clock, which snowflakes, dates and UUIDs all follow.
//!
//! Every live node votes with its clock, and so does the database server. Clocks within 30 seconds
//! of each other form a group. A clock is wrong if another group is larger than its own, or is as
//! large and has more members that are serving. So a node that starts, or whose clock jumps, yields
//! to one other clock, while a node that is serving yields only when it is outnumbered.
//!
//! The verdict keeps wrong times out of IDs. Uniqueness never depends on it.

use super::{Now, UnixMs};

const TOLERANCE_MS: i64 = 30_000;

/// A clock that has stepped further than this is judged afresh.
const JUMP_MS: i64 = 1_000;

/// What another node's clock, or the database server's, says.
#[derive(Clone, Copy, Debug)]
pub struct Vote {
    pub clock: Now,
    /// Whether IDs are being made by that clock. A database's always counts as serving.
    pub serving: bool,
}

/// The verdict that this node's clock is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the clock is {:+.1} s from the other nodes' clocks or the database's; correct whichever is \
     wrong",
    *.ahead_ms as f64 / 1000.0
)]
pub struct Disagreement {
    /// How far it is ahead of the group that outvoted it.
    pub ahead_ms: i64,
}

impl Disagreement {
    /// What the other clocks said when this one said `wall`.
    pub(super) fn correct(self, wall: UnixMs) -> UnixMs {
        UnixMs(wall.0.saturating_sub(self.ahead_ms))
    }
}

/// The latest votes, and what they made of this node's clock.
#[derive(Debug, Default)]
pub struct ClockCheck {
    /// From the earliest clock to the latest.
    votes: Vec<Vote>,
    judged: Option<Judged>,
}

#[derive(Clone, Copy, Debug)]
struct Judged {
    clock: Now,
    verdict: Result<(), Disagreement>,
}

/// The weight of a group of clocks. Its size counts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Support {
    clocks: usize,
    serving: usize,
}

impl ClockCheck {
    /// Judges the clock by new votes.
    pub fn compare(&mut self, now: Now, mut votes: Vec<Vote>) {
        votes.sort_by_key(|vote| vote.clock.ahead_of(now));
        self.votes = votes;
        self.judge(now).ok();
    }

    /// The verdict on the clock. It is quick, unless the clock has jumped since the last one.
    pub fn check(&mut self, now: Now) -> Result<(), Disagreement> {
        match self.standing_verdict(now) {
            Some(verdict) => verdict,
            None => self.judge(now),
        }
    }

    /// How far the clock is ahead of the group that outvoted it, or else of the serving clocks'
    /// median; 0 without any.
    pub fn offset_ms(&mut self, now: Now) -> i64 {
        if let Err(disagreement) = self.check(now) {
            return disagreement.ahead_ms;
        }
        let serving = self.votes.iter().filter(|vote| vote.serving);
        let offsets: Vec<_> = serving.map(|vote| now.ahead_of(vote.clock)).collect();
        if offsets.is_empty() {
            return 0;
        }
        // The nearer of the middle two, since their mean would be nobody's time.
        let (lower, upper) = (offsets[(offsets.len() - 1) / 2], offsets[offsets.len() / 2]);
        std::cmp::min_by_key(lower, upper, |offset| offset.unsigned_abs())
    }

    fn standing_verdict(&self, now: Now) -> Option<Result<(), Disagreement>> {
        let judged = self.judged?;
        let jumped = now.ahead_of(judged.clock).saturating_abs() > JUMP_MS;
        (!jumped).then_some(judged.verdict)
    }

    fn judge(&mut self, now: Now) -> Result<(), Disagreement> {
        let was_serving = self.standing_verdict(now) == Some(Ok(()));
        let (allies, rivals): (Vec<Vote>, Vec<Vote>) =
            self.votes.iter().partition(|vote| agree(vote.clock, now));
        let mut own = support(&allies, now);
        own.clocks += 1;
        own.serving += usize::from(was_serving);
        let strongest = rivals
            .iter()
            .map(|rival| (support(&rivals, rival.clock), rival.clock))
            .max_by_key(|(support, _)| *support);
        let verdict = match strongest {
            Some((support, clock)) if support > own => Err(Disagreement {
                ahead_ms: now.ahead_of(clock),
            }),
            _ => Ok(()),
        };
        self.judged = Some(Judged {
            clock: now,
            verdict,
        });
        verdict
    }
}

fn agree(one: Now, other: Now) -> bool {
    one.ahead_of(other).saturating_abs() <= TOLERANCE_MS
}

/// The weight of those votes that agree with `clock`.
fn support(votes: &[Vote], clock: Now) -> Support {
    let group = votes.iter().filter(|vote| agree(vote.clock, clock));
    Support {
        clocks: group.clone().count(),
        serving: group.filter(|vote| vote.serving).count(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::clock::Monotonic;

    fn at(ms: i64) -> Now {
        static MOMENT: LazyLock<Monotonic> = LazyLock::new(Monotonic::now);
        Now {
            wall: UnixMs(ms),
            monotonic: *MOMENT,
        }
    }

    fn votes(serving: &[i64], waiting: &[i64]) -> Vec<Vote> {
        let vote = |ms, serving| Vote {
            clock: at(ms),
            serving,
        };
        let serving = serving.iter().map(|&ms| vote(ms, true));
        serving
            .chain(waiting.iter().map(|&ms| vote(ms, false)))
            .collect()
    }

    fn ahead(ahead_ms: i64) -> Result<(), Disagreement> {
        Err(Disagreement { ahead_ms })
    }

    #[test]
    fn a_starting_node_yields_to_a_larger_group_or_an_equal_one_that_serves() {
        let cases: [(&[i64], &[i64], _); 9] = [
            (&[], &[], Ok(())),
            (&[30_000], &[], Ok(())),
            (&[30_001], &[], ahead(-30_001)),
            (&[-50_000, 0, -40_000], &[], ahead(40_000)),
            (&[900_000, 5], &[], Ok(())),
            (&[-900_000, 5], &[], Ok(())),
            (&[900_000], &[5], Ok(())),
            (&[], &[900_000], Ok(())),
            (&[], &[900_000, 900_000], ahead(-900_000)),
        ];
        for (serving, waiting, expected) in cases {
            let mut check = ClockCheck::default();
            check.compare(at(0), votes(serving, waiting));
            assert_eq!(check.check(at(0)), expected, "{serving:?} {waiting:?}");
        }
    }

    #[test]
    fn a_serving_node_yields_only_when_it_is_outnumbered() {
        let mut check = ClockCheck::default();
        check.compare(at(0), vec![]);
        check.compare(at(0), votes(&[-90_000, 90_000], &[]));
        assert_eq!(check.check(at(0)), Ok(()));
        check.compare(at(0), votes(&[], &[-90_000, -90_000]));
        assert_eq!(check.check(at(0)), ahead(90_000));
    }

    #[test]
    fn a_jump_either_way_is_judged_at_once_and_so_is_the_jump_back() {
        let mut check = ClockCheck::default();
        check.compare(at(0), votes(&[0], &[]));
        assert_eq!(
            [500_000, 0, -500_000, 20_000].map(|ms| check.check(at(ms))),
            [ahead(500_000), Ok(()), ahead(-500_000), Ok(())]
        );
        assert_eq!(check.offset_ms(at(20_000)), 20_000);
    }
}
