//! Judges a run by what its clients asked and were told. It uses nothing of the product.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::keys::KeyHistory;
use crate::serial::{self, Transaction};

/// Orders the events that clients see.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Moment(u64);

#[derive(Debug, Default, PartialEq)]
pub struct History {
    pub replies: Vec<Reply>,
    /// The tag and number of each `SET` that succeeded, which its client may use as an ID.
    pub numbers_set: Vec<(String, u64)>,
    pub transactions: Vec<Transaction>,
    pub keys: KeyHistory,
    rulings: Vec<Ruling>,
    /// How many of the first rulings are the options that tags are born with.
    declared: usize,
    /// From here on every node has read the store, so none is excused for having been silent.
    all_heard: Option<Moment>,
    now: Moment,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// The tag or the layout.
    pub name: String,
    /// Where IDs must not repeat: a tag, a period of one, or a layout's shape.
    pub series: String,
    pub process: usize,
    pub order: Order,
    pub asked: Moment,
    pub answered: Moment,
    pub ids: Vec<u64>,
}

/// What one process promises about the order of its IDs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Rising,
    /// Only under one worker ID, as the process may have switched.
    RisingUnder(u64),
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Floor(u64),
    Max(u64),
    Strict(bool),
}

/// A change to a tag. Unless it was confirmed, it may take effect at any time after it was asked
/// for.
#[derive(Debug, PartialEq)]
pub struct Ruling {
    /// The tag, or the series of one of its periods.
    name: String,
    rule: Rule,
    asked: Moment,
    confirmed: Option<Moment>,
    /// When the store may have lost it for good.
    void_from: Option<Moment>,
    /// The processes that were not live, and so were not waited for.
    silent: Vec<usize>,
}

impl Ruling {
    pub fn new(name: &str, rule: Rule, asked: Moment) -> Self {
        Self {
            name: name.into(),
            rule,
            asked,
            confirmed: None,
            void_from: None,
            silent: Vec::new(),
        }
    }

    fn loosens(&self, other: &Self) -> bool {
        self.name == other.name
            && match (self.rule, other.rule) {
                (Rule::Max(this), Rule::Max(other)) => this > other,
                (Rule::Strict(this), Rule::Strict(_)) => !this,
                _ => false,
            }
    }
}

impl History {
    pub fn moment(&mut self) -> Moment {
        self.now.0 += 1;
        self.now
    }

    /// The options that a tag is born with.
    pub fn declare(&mut self, name: &str, start: u64, max: u64, strict: bool) {
        let (rules, asked) = (
            [Rule::Floor(start - 1), Rule::Max(max), Rule::Strict(strict)],
            self.moment(),
        );
        let entered = self.propose(rules.map(|rule| Ruling::new(name, rule, asked)));
        self.declared = entered.end;
        self.confirm(entered, Vec::new());
    }

    pub fn propose(&mut self, rulings: impl IntoIterator<Item = Ruling>) -> Range<usize> {
        let first = self.rulings.len();
        self.rulings.extend(rulings);
        first..self.rulings.len()
    }

    pub fn confirm(&mut self, proposed: Range<usize>, silent: Vec<usize>) {
        let now = self.moment();
        for ruling in &mut self.rulings[proposed] {
            (ruling.confirmed, ruling.silent) = (Some(now), silent.clone());
        }
    }

    /// After a raise, the operator repeats the changes that the store may have lost. Until then,
    /// each change so far counts as one whose outcome is unknown, but for tags' first options.
    pub fn forget_changes(&mut self) {
        let now = self.moment();
        for ruling in &mut self.rulings[self.declared..] {
            ruling.void_from.get_or_insert(now);
        }
    }

    pub fn excuse_nobody(&mut self) {
        self.all_heard = Some(self.moment());
    }

    pub fn check(&self) -> Result<(), String> {
        let mut by_series = BTreeMap::<_, Vec<_>>::new();
        for reply in &self.replies {
            by_series.entry(&reply.series).or_default().push(reply);
        }
        for replies in by_series.values() {
            check_unique(replies)?;
            check_order(replies)?;
            replies
                .iter()
                .try_for_each(|reply| self.check_rules(reply, replies))?;
        }
        self.check_numbers_set()?;
        self.keys.check()?;
        serial::check(&self.transactions)
    }

    fn check_numbers_set(&self) -> Result<(), String> {
        let mut seen = BTreeSet::new();
        for (name, number) in self.numbers_set.iter().filter(|(_, number)| *number > 0) {
            if !seen.insert((name, number)) {
                return Err(format!("{name} was set to {number} twice"));
            }
            let has_it = |reply: &&Reply| reply.series == *name && reply.ids.contains(number);
            if let Some(reply) = self.replies.iter().find(has_it) {
                return Err(format!("{number} was both set and issued: {reply:?}"));
            }
        }
        Ok(())
    }

    fn check_rules(&self, reply: &Reply, series: &[&Reply]) -> Result<(), String> {
        let (first, last) = (reply.ids[0], reply.ids[reply.ids.len() - 1]);
        for ruling in self
            .rulings
            .iter()
            .filter(|ruling| ruling.name == reply.name || ruling.name == reply.series)
        {
            let kept = match ruling.rule {
                Rule::Floor(floor) => first > floor,
                Rule::Max(max) => last <= max,
                Rule::Strict(strict) => {
                    !strict || series.iter().all(|earlier| !overtakes(earlier, reply))
                }
            };
            if !kept && reply.order != Order::None && self.binds(ruling, reply) {
                return Err(format!(
                    "a confirmed rule was broken: {ruling:?} by {reply:?}"
                ));
            }
        }
        Ok(())
    }

    fn binds(&self, ruling: &Ruling, reply: &Reply) -> bool {
        let before = |moment: Option<Moment>, later| moment.is_some_and(|moment| moment < later);
        let may_undo = |other: &Ruling| {
            other.loosens(ruling)
                && other.asked < reply.answered
                && !before(other.confirmed, ruling.asked)
        };
        before(ruling.confirmed, reply.asked)
            && !before(ruling.void_from, reply.answered)
            && (!ruling.silent.contains(&reply.process) || before(self.all_heard, reply.asked))
            && !self.rulings.iter().any(may_undo)
    }
}

fn check_unique(replies: &[&Reply]) -> Result<(), String> {
    let mut ids: Vec<_> = replies.iter().flat_map(|reply| &reply.ids).collect();
    ids.sort();
    let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1]) else {
        return Ok(());
    };
    let culprits: Vec<_> = replies
        .iter()
        .filter(|reply| reply.ids.contains(pair[0]))
        .collect();
    Err(format!("{} was issued twice: {culprits:?}", pair[0]))
}

fn check_order(replies: &[&Reply]) -> Result<(), String> {
    for reply in replies.iter().filter(|reply| reply.order != Order::None) {
        let lane = (reply.process, reply.order, &reply.name);
        let ahead = replies.iter().find(|other| {
            overtakes(other, reply) && (other.process, other.order, &other.name) == lane
        });
        if ahead.is_some() || !reply.ids.is_sorted() {
            return Err(format!(
                "a node's IDs went backwards: {reply:?} after {ahead:?}"
            ));
        }
    }
    Ok(())
}

/// Whether `earlier` was over before `later` began, and still has the higher ID.
fn overtakes(earlier: &Reply, later: &Reply) -> bool {
    earlier.answered.0 < later.asked.0 && earlier.ids[earlier.ids.len() - 1] > later.ids[0]
}

#[test]
fn the_checker_notices_each_kind_of_violation() {
    let verdict = |strict, replies: &[(usize, u64)]| {
        let mut history = History::default();
        history.declare("t", 10, 20, strict);
        for &(process, id) in replies {
            let (name, series, asked, answered) =
                ("t".into(), "t".into(), history.moment(), history.moment());
            history.replies.push(Reply {
                name,
                series,
                process,
                order: Order::Rising,
                asked,
                answered,
                ids: vec![id],
            });
        }
        history.check().err().unwrap_or_default()
    };
    assert_eq!(verdict(false, &[(0, 20), (1, 10)]), "");
    assert!(verdict(false, &[(0, 11), (1, 11)]).contains("twice"));
    assert!(verdict(false, &[(0, 12), (0, 11)]).contains("backwards"));
    assert!(verdict(false, &[(0, 9)]).contains("Floor(9)"));
    assert!(verdict(false, &[(0, 21)]).contains("Max(20)"));
    assert!(verdict(true, &[(0, 20), (1, 10)]).contains("Strict(true)"));
}

#[test]
fn the_checker_notices_a_number_that_set_gave_away_twice() {
    let verdict = |numbers: &[u64]| {
        let mut history = History::default();
        history.replies.push(Reply {
            name: "t".into(),
            series: "t".into(),
            process: 0,
            order: Order::Rising,
            asked: Moment(1),
            answered: Moment(2),
            ids: vec![7],
        });
        history.numbers_set = numbers.iter().map(|&number| ("t".into(), number)).collect();
        history.check().err().unwrap_or_default()
    };
    assert_eq!(verdict(&[0, 0, 5, 8]), "");
    assert!(verdict(&[5, 5]).contains("twice"));
    assert!(verdict(&[7]).contains("both set and issued"));
}
