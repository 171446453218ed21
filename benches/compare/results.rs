//! Runs a scenario's rounds, and judges them.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::figure::{Figure, Sample, median};
use crate::scenario::{Goal, Scenario};
use crate::{Bench, work};

/// The samples of every round of one scenario.
pub struct Results {
    pub scenario: Scenario,
    /// By side, then by round.
    samples: Vec<Vec<Sample>>,
}

/// One figure of a scenario, against its goal.
pub struct Verdict {
    pub title: String,
    pub figure: Figure,
    pub goal: Goal,
    pub value: f64,
    /// The other sides' labels and values, best first.
    pub others: Vec<(String, f64)>,
    /// The median over the rounds of idgen's figure divided by the best other side's.
    pub ratio: Option<f64>,
}

impl Results {
    /// The sides take turns within each round, so that a slow spell of the machine hits them alike.
    pub fn measure(bench: &Bench, scenario: Scenario) -> Result<Self> {
        let length = Duration::from_secs_f64(bench.options.seconds * scenario.length);
        let sides = &scenario.sides;
        let prepare = sides
            .iter()
            .map(|side| work::prepare(bench, side, length).context(side.label.clone()));
        let mut rounds = prepare.collect::<Result<Vec<_>>>()?;
        let mut samples = vec![Vec::new(); sides.len()];
        for round in 0..scenario.max_rounds.min(bench.options.rounds.into()) {
            for at in (0..sides.len()).map(|turn| (round + turn) % sides.len()) {
                samples[at].push(rounds[at](length).context(sides[at].label.clone())?);
            }
        }
        drop(rounds);
        Ok(Self { scenario, samples })
    }

    pub fn median(&self, side: usize, figure: Figure) -> Option<f64> {
        median(
            self.samples[side]
                .iter()
                .filter_map(|sample| sample.get(&figure).copied()),
        )
    }

    pub fn verdicts(&self) -> Vec<Verdict> {
        let goals = &self.scenario.goals[..];
        let goals = if goals.is_empty() {
            &[(Figure::Rate, Goal::Shown)]
        } else {
            goals
        };
        goals
            .iter()
            .map(|&(figure, goal)| self.verdict(figure, goal))
            .collect()
    }

    fn verdict(&self, figure: Figure, goal: Goal) -> Verdict {
        let Scenario { name, sides, .. } = &self.scenario;
        let value = |side| {
            self.median(side, figure)
                .expect("the scenario's work measures this figure")
        };
        let mut others: Vec<_> = (1..sides.len()).collect();
        others.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
        if figure == Figure::Rate {
            others.reverse();
        }
        let ratio = others.first().and_then(|&best| {
            let rounds = self.samples[0].iter().zip(&self.samples[best]);
            median(rounds.map(|(ours, theirs)| ours[&figure] / theirs[&figure]))
        });
        Verdict {
            title: if figure == Figure::Rate {
                (*name).into()
            } else {
                format!("{name}: {}", figure.name())
            },
            figure,
            goal,
            value: value(0),
            others: others
                .iter()
                .map(|&side| (sides[side].label.clone(), value(side)))
                .collect(),
            ratio,
        }
    }
}

impl Verdict {
    pub fn held(&self) -> Option<bool> {
        match self.goal {
            Goal::Times(least) => Some(self.ratio? >= least),
            Goal::AtMostTimes(most) => Some(self.ratio? <= most),
            Goal::AtLeast(least) => Some(self.value >= least),
            Goal::Under(bound) => Some(self.value < bound),
            Goal::Shown => None,
        }
    }
}
